"""How much of the sample still describes the present."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import pdtr

from streamgas.gas.finder import Finder
from streamgas.sample import Sample, half_lives
from streamgas.settings import ModelSettings

_SHORTEST_MEMORY = 500  # points
_CELLS = 64
_TOLERANCE = 0.04  # about what the loss of a cluster with 8% of the points gives
_SURPRISE = 4.0  # standard deviations
_STRETCH = 40  # points; short enough to see sources take turns
_LONGEST_PAUSE = 2000  # points, under `auto`
_FADED = 4  # half-lives


class Change(NamedTuple):
    steady_count: int
    drift: float = 0.0  # how unlike the steady points the older ones are, from 0 to 1
    in_turns: bool = False


def find_change(points: np.ndarray, settings: ModelSettings) -> Change:
    """Find how many points, newest first, look alike.

    Ever older bands of the sample are compared with the newest part, over coarse cells.
    """
    count = len(points)
    if count <= _SHORTEST_MEMORY:
        return Change(count)
    if _sources_take_turns(points):
        return Change(count, in_turns=True)
    anchors = np.geomspace(_SHORTEST_MEMORY / 8, count - 1, _CELLS).astype(np.int64)
    cells, _ = Finder(points[anchors], settings.metric, settings.p).nearest(points)
    start = _SHORTEST_MEMORY
    while start < count:
        stop = count if 2 * start > count else start * 3 // 2
        newest = cells[: max(start // 2, _SHORTEST_MEMORY)]
        change, noise = _unlikeness(newest, cells[start:stop])
        if change > max(_TOLERANCE, _SURPRISE * noise):
            return Change(start, _unlikeness(cells[:start], cells[start:])[0])
        start = stop
    return Change(count)


def outlived(
    labels: np.ndarray, sample: Sample, in_turns: bool, settings: ModelSettings
) -> np.ndarray:
    """Mark the old points of clusters that have all but stopped, too clearly to be chance."""
    if settings.half_life == "auto":
        recent = len(labels) // 2 if in_turns else np.count_nonzero(sample.age <= _LONGEST_PAUSE)
    else:
        recent = np.count_nonzero(half_lives(sample.age, sample.lag, settings) <= _FADED)
    sizes, is_outlived = np.bincount(labels + 1), np.zeros(len(labels), np.bool_)
    while 0 < recent < len(labels):
        seen = np.bincount(labels[:recent] + 1, minlength=len(sizes))
        # Set against the rate before, so that the verdict holds as its points dwindle.
        expected = (sizes - seen) * recent / (len(labels) - recent)
        stopped = (seen < expected / 8) & (pdtr(seen, sizes * recent / len(labels)) < 1e-5)
        is_outlived[recent:] |= stopped[labels[recent:] + 1] & (labels[recent:] >= 0)
        recent = recent * 3 // 2 + 1
    return is_outlived


def _sources_take_turns(points: np.ndarray) -> bool:
    """Tell whether the points come in long runs from one place, then another, then back.

    Unlike drift, a turn is abrupt, and leads back to a place that was left before.
    """
    stretches = points[: len(points) // _STRETCH * _STRETCH].reshape(-1, _STRETCH, points.shape[1])
    means = stretches.mean(axis=1)
    radii = np.linalg.norm(stretches[:, ::4] - means[:, None], axis=2).mean(axis=1)
    apart, middle = cdist(means, means), np.arange(2, len(means) - 2)
    pace = np.maximum(apart[middle - 2, middle - 1], apart[middle + 1, middle + 2])
    width = np.minimum(radii[middle - 1], radii[middle + 1])
    is_turn = apart[middle - 1, middle + 1] > np.maximum(6 * pace, width)
    turns = [turn for last, turn in pairwise([-2, *middle[is_turn]]) if turn > last + 1]
    returns = [t for t in turns if apart[t + 1, : t - 1].min() < apart[t - 1, t + 1] / 6]
    return len(returns) >= 3


def _unlikeness(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the two sets' chi-squared per point, less what chance gives, and its deviation."""
    left, right = np.bincount(first, minlength=_CELLS), np.bincount(second, minlength=_CELLS)
    both, total = left + right, len(first) + len(second)
    used, share = both > 0, len(first) / total
    chi_squared = ((left - share * both)[used] ** 2 / both[used]).sum() / (share * (1 - share))
    freedom = used.sum() - 1
    return max(0.0, float(chi_squared - freedom) / total), float(np.sqrt(2 * freedom)) / total
