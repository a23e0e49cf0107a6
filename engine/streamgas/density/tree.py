"""The dendrogram of the `auto` linkage.

A height tells how surely two sides are apart: under 0.5 they were merged, from 0.5 to 1 they
touch and were held apart, and past 1 they are plainly apart and join by distance.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import expit

from streamgas.density.merging import Meeting
from streamgas.grouping import by_label

_PLAINLY_APART = 6.0  # log odds
_UNJUDGED = -12.0


def components(merges: list[Meeting], count: int) -> np.ndarray:
    ends = np.array([merge[:2] for merge in merges], np.int64).reshape(-1, 2).T
    links = coo_array((np.ones(len(merges)), tuple(ends)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def grow_tree(
    merges: list[Meeting],
    borders: list[Meeting],
    group: np.ndarray,
    stays: np.ndarray,
    positions: np.ndarray,
    point_count: int,
) -> np.ndarray:
    """Return SciPy's linkage matrix over the nodes that stay."""
    doubtful = [border for border in borders if border.odds < _PLAINLY_APART]
    rows = np.array(merges + doubtful, np.float64).reshape(-1, 4)
    ends, odds = rows[:, :2].astype(np.int64), np.maximum(rows[:, 2], _UNJUDGED)
    # Asked for more clusters than it found, it undoes the large merges before the small.
    heights = expit(odds / np.where(odds > 0, 1, 3))
    heights *= np.where(odds > 0, 1, np.sqrt(rows[:, 3] / point_count))
    kept, place = stays[ends].all(axis=1), np.cumsum(stays) - 1
    far_ends, far_heights = _by_distance(group[stays], positions[stays])
    ends, heights = np.vstack([place[ends[kept]], far_ends]), np.append(heights[kept], far_heights)
    return _linkage_matrix(ends, heights, int(stays.sum()))


def _by_distance(group: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return links that span the groups, by the gaps between their nearest nodes."""
    order, starts = by_label(group)
    starts = np.unique(starts)[:-1]
    parts = np.split(positions[order].astype(np.float64), starts[1:])
    gaps = np.zeros((len(parts), len(parts)))
    for number, start in enumerate(starts[1:], 1):
        nearest = cdist(parts[number], positions[order[:start]]).min(axis=0)
        gaps[number, :number] = np.minimum.reduceat(nearest, starts[:number])
    gaps += np.tri(len(parts), k=-1) * (gaps.max() or 1) * 1e-3  # zero would mean no link
    tree = minimum_spanning_tree(gaps / (gaps.max() or 1)).tocoo()
    ends = order[starts][np.column_stack([tree.row, tree.col])]
    return ends, 1 + tree.data / tree.data.max(initial=1e-9)


def _linkage_matrix(ends: np.ndarray, heights: np.ndarray, count: int) -> np.ndarray:
    """Kruskal's algorithm, with each merge numbered as SciPy does."""
    parent, sizes = list(range(2 * count - 1)), [1] * count
    rows: list[tuple[int, int, float, int]] = []
    order = np.argsort(heights, kind="stable")
    for pair, height in zip(ends[order].tolist(), heights[order].tolist(), strict=True):
        roots = []
        for node in pair:
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            roots.append(node)
        if roots[0] != roots[1]:
            parent[roots[0]] = parent[roots[1]] = len(sizes)
            sizes.append(sizes[roots[0]] + sizes[roots[1]])
            rows.append((min(roots), max(roots), height, sizes[-1]))
    return np.array(rows, np.float64).reshape(-1, 4)
