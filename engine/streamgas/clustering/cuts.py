"""From a dendrogram to flat clusters."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def cut(tree: Any, n_clusters: int | None = None, height: float | None = None) -> np.ndarray:
    """Return each leaf's cluster, numbered from 0 in order of first appearance.

    `n_clusters` gives exactly that many, whatever the ties and inversions. `height` keeps the
    merges at or below it. With neither, the cut crosses the tallest stretch between two merges.

    >>> cut([[0, 1, 1.0, 2], [2, 3, 9.0, 3]])
    array([0, 0, 1])
    """
    tree = _checked(tree)
    leaves = len(tree) + 1
    if n_clusters is not None and height is not None:
        raise ValueError("Give n_clusters or height, not both.")
    if n_clusters is not None:
        whole = isinstance(n_clusters, Integral) and not isinstance(n_clusters, bool)
        if not whole or not 1 <= n_clusters <= leaves:
            raise ValueError(
                f"n_clusters must be a whole number from 1 to {leaves}, the number of leaves, "
                f"not {n_clusters!r}."
            )
        return cut_into(tree, n_clusters)
    if height is not None and not (isinstance(height, Real) and height >= 0):
        raise ValueError(f"height must be a number of at least 0, not {height!r}.")
    levels = _levels(tree)
    return _labels(tree, levels <= (_foot_of_longest_branch(levels) if height is None else height))


def cut_into(tree: np.ndarray, count: int) -> np.ndarray:
    """Do as `cut` does with `n_clusters`, for a tree and a count that are known to be sound."""
    return _labels(tree, np.arange(len(tree)) <= len(tree) - count)


def _checked(tree: Any) -> np.ndarray:
    tree = np.asarray(tree, dtype=np.float64)
    if tree.ndim != 2 or tree.shape[1] != 4:
        raise ValueError(f"A linkage matrix has four columns, but this has the shape {tree.shape}.")
    children, made = tree[:, :2], len(tree) + 1 + np.arange(len(tree))
    each_once = np.array_equal(np.sort(children, axis=None), np.arange(2 * len(tree)))
    if not each_once or (children >= made[:, None]).any() or np.isnan(tree[:, 2]).any():
        raise ValueError(
            "This is no linkage matrix: each row must join two earlier, unused clusters "
            "at a height that is a number."
        )
    return tree


def _levels(tree: np.ndarray) -> np.ndarray:
    """Return the height at which each merge is complete: after an inversion, its child's."""
    leaves = len(tree) + 1
    levels = [-np.inf] * leaves
    for left, right, height, _ in tree.tolist():
        levels.append(max(height, levels[int(left)], levels[int(right)]))
    return np.array(levels[leaves:])


def _foot_of_longest_branch(levels: np.ndarray) -> float:
    steps = np.unique(levels)
    return float(steps[np.diff(steps).argmax()]) if len(steps) > 1 else np.inf


def _labels(tree: np.ndarray, merged: np.ndarray) -> np.ndarray:
    leaves = len(tree) + 1
    root = np.arange(2 * leaves - 1)
    root[tree[merged, :2].astype(np.int64)] = leaves + np.flatnonzero(merged)[:, None]
    for _ in range(leaves.bit_length()):
        root = root[root]
    _, first, labels = np.unique(root[:leaves], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]
