"""How much of the sample still describes the present."""

import numpy as np

from streamgas.gas.finder import Finder
from streamgas.sample import Sample, half_lives
from streamgas.settings import ModelSettings

_SHORTEST_MEMORY = 500
_CELLS = 64
_TOLERANCE = 0.05
_SURPRISE = 4.0  # standard deviations
_LONGEST_PAUSE = 2000  # points
_FADED = 4  # half-lives
_MISSED_POINTS = 20


def steady_count(points: np.ndarray, settings: ModelSettings) -> tuple[int, float]:
    """Return how many points, newest first, look alike; and how unlike the next are, 0 to 1.

    Ever older bands of the sample are compared with the newest part, over coarse cells.
    """
    count = len(points)
    if count <= _SHORTEST_MEMORY:
        return count, 0.0
    anchors = np.geomspace(_SHORTEST_MEMORY / 8, count - 1, _CELLS).astype(np.int64)
    cells, _ = Finder(points[anchors], settings.metric, settings.p).nearest(points)
    start = _SHORTEST_MEMORY
    while start < count:
        stop = count if 2 * start > count else start * 3 // 2
        change, noise = _unlikeness(cells[: max(start // 2, _SHORTEST_MEMORY)], cells[start:stop])
        if change > max(_TOLERANCE, _SURPRISE * noise):
            return start, _unlikeness(cells[:start], cells[start:])[0]
        start = stop
    return count, 0.0


def in_silent_cluster(labels: np.ndarray, sample: Sample, settings: ModelSettings) -> np.ndarray:
    """Mark the points of clusters that have had none for long, and for too long to be chance."""
    _, newest, cluster, sizes = np.unique(labels, True, True, True)
    if settings.half_life == "auto":
        is_old = sample.age[newest] > _LONGEST_PAUSE
    else:
        is_old = half_lives(sample.age[newest], sample.lag[newest], settings) > _FADED
    return (is_old & (newest * sizes / len(labels) > _MISSED_POINTS))[cluster] & (labels >= 0)


def _unlikeness(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the two sets' chi-squared per point, less what chance gives, and its deviation."""
    left, right = np.bincount(first, minlength=_CELLS), np.bincount(second, minlength=_CELLS)
    both, total = left + right, len(first) + len(second)
    used, share = both > 0, len(first) / total
    chi_squared = ((left - share * both)[used] ** 2 / both[used]).sum() / (share * (1 - share))
    freedom = used.sum() - 1
    return max(0.0, float(chi_squared - freedom) / total), float(np.sqrt(2 * freedom)) / total
