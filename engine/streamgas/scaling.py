"""Choosing a frame from points."""

import numpy as np

from streamgas.frame import Frame
from streamgas.settings import UNSCALED_METRICS, ModelSettings

_MOST_POINTS = 2048
_LINEAR = 1e8  # a knee so far out that it only guards against overflow
_KNEE = 4.0


def fit_frame(points: np.ndarray, settings: ModelSettings) -> Frame:
    """Return the frame for points in the user's units."""
    if settings.metric in UNSCALED_METRICS:
        return Frame.spherical(settings.metric)
    columns = np.sort(points[:: -(-len(points) // _MOST_POINTS)].T.astype(np.float64), axis=1)
    centre = columns[:, columns.shape[1] // 2]
    spread = columns.std(axis=1) if settings.scale == "standard" else _robust_spread(columns)
    varies = spread > 1e-12 * np.abs(centre) + 1e-100
    unit = float(np.exp(np.log(spread[varies]).mean())) if varies.any() else 1.0
    spread = np.where(varies, spread, np.maximum(unit, 1e-6 * np.abs(centre)))
    linear = np.full(len(centre), _LINEAR)
    if settings.scale == "standard":
        return Frame(settings.metric, centre, _LINEAR * spread, linear)
    # A threshold is a distance in the user's units, which scaling would take away.
    if settings.scale == "none" or settings.distance_threshold is not None:
        widest = float(spread.max())
        return Frame(settings.metric, centre, linear * widest, linear, widest)
    return Frame(settings.metric, centre, _KNEE * spread, np.full(len(centre), _KNEE), unit)


def _robust_spread(columns: np.ndarray) -> np.ndarray:
    count = columns.shape[1]
    cut = count // 50
    inner = columns[:, cut : count - cut].std(axis=1)
    return np.where(columns[:, cut] < columns[:, count - cut - 1], inner, columns.std(axis=1))
