"""Assembling a linkage matrix from joins, each of which names one leaf on either side."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Join(NamedTuple):
    left: int
    right: int
    height: float


def tree_from_joins(joins: Sequence[Join]) -> np.ndarray:
    """Return the linkage matrix of joins that span the leaves. Ties keep their given order."""
    leaves = len(joins) + 1
    parent, sizes, rows = list(range(2 * leaves - 1)), [1] * leaves, []
    for left, right, height in sorted(joins, key=lambda join: join.height):
        sides = sorted((_root(parent, left), _root(parent, right)))
        parent[sides[0]] = parent[sides[1]] = len(sizes)
        sizes.append(sizes[sides[0]] + sizes[sides[1]])
        rows.append((*sides, height, sizes[-1]))
    return np.array(rows, dtype=np.float64).reshape(-1, 4)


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


def _root(parent: list[int], cluster: int) -> int:
    while parent[cluster] != cluster:
        parent[cluster] = parent[parent[cluster]]
        cluster = parent[cluster]
    return cluster
