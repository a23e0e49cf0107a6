"""Assembling a linkage matrix from joins, each of which names one leaf on either side."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, hot_kernel


class Dendrogram(NamedTuple):
    """What every linkage produces."""

    tree: np.ndarray  # SciPy's linkage matrix
    n_clusters: int | None = None  # how many the method itself finds, if it has a view
    n_fine: int | None = None  # and how many at the fine level, if it sees more there
    n_coarse: int | None = None


class Join(NamedTuple):
    """A merge at some height, named by one leaf on each side of it."""

    left: int
    right: int
    height: float


def tree_from_joins(joins: Sequence[Join] | np.ndarray, leaves: int | None = None) -> np.ndarray:
    """Return the linkage matrix that the joins give, by Kruskal's algorithm.

    The lowest joins go first, and ties keep their given order. A join is passed over if its two
    leaves are together already. Give the number of `leaves` if there may be such joins.

    >>> tree_from_joins([Join(1, 2, 5.0), Join(0, 1, 1.0), Join(0, 2, 7.0)], leaves=3)
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    rows = np.array(joins, dtype=np.float64).reshape(-1, 3)
    leaves = leaves or len(rows) + 1
    tree = np.empty((leaves - 1, 4))
    in_order = rows[np.argsort(rows[:, 2], kind="stable")]
    return tree[: _kruskal(in_order, np.arange(2 * leaves - 1), tree)]


def nested_tree(inside: Sequence[Join], between: Sequence[Join]) -> np.ndarray:
    """Return the tree in which groups are whole before any two merge.

    Heights inside the groups shrink, if they must, to lie below those between groups.
    """
    highest = max((join.height for join in inside), default=0.0)
    ceiling = 0.5 * min((join.height for join in between), default=np.inf)
    shrink = ceiling / highest if highest > ceiling else 1.0
    lowered = [join._replace(height=shrink * join.height) for join in inside]
    return tree_from_joins([*lowered, *between])


def joins_of(tree: np.ndarray, leaves: Iterable[int]) -> list[Join]:
    """Return the joins of a tree whose leaves have other numbers in a larger tree."""
    named, joins = list(leaves), []
    for left, right, height, _ in tree.tolist():
        joins.append(Join(named[int(left)], named[int(right)], height))
        named.append(named[int(left)])
    return joins


@hot_kernel
def _kruskal(joins: np.ndarray, parent: np.ndarray, tree: np.ndarray) -> int:
    """Write a row of `tree` for each join of two clusters, and return how many there were."""
    leaves, step = len(tree) + 1, 0
    for join in range(len(joins)):
        left, right = _root(parent, int(joins[join, 0])), _root(parent, int(joins[join, 1]))
        if left == right:
            continue
        parent[left] = parent[right] = leaves + step
        tree[step, 0], tree[step, 1] = min(left, right), max(left, right)
        tree[step, 2], tree[step, 3] = joins[join, 2], 0
        for cluster in (left, right):
            tree[step, 3] += 1 if cluster < leaves else tree[cluster - leaves, 3]
        step += 1
    return step


@helper
def _root(parent: np.ndarray, cluster: int) -> int:
    while parent[cluster] != cluster:
        parent[cluster] = parent[parent[cluster]]
        cluster = parent[cluster]
    return cluster
