"""Choosing the best few entries of each cluster."""

from itertools import pairwise

import numpy as np


def best_of_each(
    clusters: np.ndarray, scores: np.ndarray, count: int, most: int
) -> list[list[int]]:
    """Return, for each of `count` clusters, the indices of its `most` best entries, best first.

    Entries of other clusters than 0 to `count` - 1 are passed over, and ties keep their order.

    >>> best_of_each(np.array([1, 1, -1, 1]), np.array([0.2, 0.9, 1.0, 0.5]), 2, 2)
    [[], [1, 3]]
    """
    order = np.lexsort((-scores, clusters))
    starts = np.searchsorted(clusters[order], np.arange(count + 1)).tolist()
    return [order[start : min(start + most, stop)].tolist() for start, stop in pairwise(starts)]
