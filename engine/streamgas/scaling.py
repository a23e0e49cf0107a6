"""Choosing a frame from points."""

from dataclasses import replace

import numpy as np

from streamgas.frame import Frame
from streamgas.settings import UNSCALED_METRICS, ModelSettings

_MOST_POINTS = 2048
_LINEAR = 1e8  # a knee so far out that it only guards against overflow
_KNEE = 4.0  # spreads from the median, past which a column is read on a log scale
_SQUASHED = 0.5  # clusters 1.65 times as long as wide
_WILD = 10.0  # times the spread of the middle 96%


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
    if not settings.scales_itself:
        widest = float(spread.max())
        return Frame(settings.metric, centre, linear * widest, linear, widest)
    return Frame(settings.metric, centre, _KNEE * spread, np.full(len(centre), _KNEE), unit)


def refine_frame(frame: Frame, placed: np.ndarray, labels: np.ndarray) -> Frame:
    """Stretch the columns to make the clusters round, if they are all squashed the same way.

    A column along which clusters lie far apart has a wide spread, and so was shrunk too much.
    """
    sizes = np.bincount(labels + 1)[1:]
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    parts = np.split(placed[order], np.cumsum(sizes)[:-1])
    spreads = np.array([part.std(axis=0) for part in parts], np.float64)
    varies = np.average(spreads, axis=0, weights=sizes) > 1e-4
    if len(parts) < 2 or varies.sum() < 2:
        return frame
    shapes = np.log(spreads[:, varies] + 1e-3)
    shapes -= np.median(shapes, axis=1, keepdims=True)
    common = np.average(shapes, axis=0, weights=sizes)
    dissent = np.sqrt(np.average((shapes - common) ** 2, axis=0, weights=sizes))
    common[np.abs(common) < 1.5 * dissent] = 0
    if np.ptp(common) < _SQUASHED:
        return frame
    stretch = np.ones(len(varies))
    stretch[varies] = np.exp(-common)
    return replace(frame, gain=frame.gain * stretch)


def _robust_spread(columns: np.ndarray) -> np.ndarray:
    """Return each sorted column's standard deviation, with wild values pulled in."""
    count = columns.shape[1]
    cut = count // 50 + (count >= 10)
    inner = columns[:, cut : count - cut]
    bound = np.where(inner[:, :1] < inner[:, -1:], _WILD * inner.std(axis=1, keepdims=True), np.inf)
    return np.clip(columns - columns[:, [count // 2]], -bound, bound).std(axis=1)
