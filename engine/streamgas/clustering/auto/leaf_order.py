"""The dendrogram of the `auto` linkage, in a form from which nodes can come and go.

The leaves stand in the order in which they would be drawn, each with the height at which it joins
the one before. A height tells how surely two sides are apart: up to 0.25 they are one fine cluster,
up to 0.5 one main cluster, up to 1 they touch and were held apart, up to 2 they are plainly apart,
and above that they are in different coarse clusters.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from streamgas._native.arrays import by_label, components
from streamgas._native.compiling import kernel
from streamgas.clustering.auto.density.partition import MERGED
from streamgas.clustering.auto.density.points import project
from streamgas.clustering.classical.agglomerative import agglomerate
from streamgas.clustering.dendrogram import Dendrogram, joins_of, tree_from_joins
from streamgas.clustering.graph import NOISE, renumbered
from streamgas.neighbours.finder import Finder
from streamgas.spaces import EUCLIDEAN

NO_RANK = -1
FINE, COARSE = 0.25, 2.0  # the heights at which those levels are cut
_MOST_BY_WARD = 4096  # groups; lighter ones join the nearest of these, since Ward is quadratic


def consecutive_joins(rank: np.ndarray, height: np.ndarray, stays: np.ndarray) -> np.ndarray:
    """Return rows of two nodes and a height, which span the leaves that are marked to stay."""
    order = np.flatnonzero(rank != NO_RANK)
    order = order[np.argsort(rank[order], kind="stable")]
    places = np.flatnonzero(stays[order])
    if len(places) < 2:
        return np.empty((0, 3))
    heights = np.maximum.reduceat(height[order[: places[-1] + 1]], places[:-1] + 1)
    return np.column_stack([order[places[:-1]], order[places[1:]], heights])


def tree_over(joins: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """Return the linkage matrix over the marked nodes, from joins that span them."""
    ends = (np.cumsum(is_leaf) - 1)[joins[:, :2].astype(np.int64)]
    return tree_from_joins(np.column_stack([ends, joins[:, 2]]), max(int(is_leaf.sum()), 1))


def groups_below(rank: np.ndarray, height: np.ndarray, limit: float) -> np.ndarray:
    """Return the group that each node is in at a height, or NOISE if it is not in the tree."""
    order = np.argsort(rank, kind="stable")
    groups = np.empty(len(rank), np.int64)
    groups[order] = np.cumsum((height > limit)[order])
    return np.where(rank == NO_RANK, NOISE, groups)


def dendrogram_of(rank: np.ndarray, height: np.ndarray, cluster: np.ndarray) -> Dendrogram:
    """Return the tree over the clustered nodes, with the count at each level."""
    is_leaf = cluster != NOISE
    tree = tree_over(consecutive_joins(rank, height, is_leaf), is_leaf)
    fine, coarse = (1 + int(np.sum(tree[:, 2] > limit)) for limit in (FINE, COARSE))
    count = len(np.unique(cluster[is_leaf]))
    return Dendrogram(tree, count, max(fine, count), coarse if coarse > 1 else None)


def arrange(
    joins: np.ndarray, levels: Sequence[np.ndarray], nodes: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's rank and height in a tree that has the fine, main and coarse `levels`.

    It has those of the joins that agree with them. What they leave apart is linked by Ward's rule,
    on the encoded `nodes` and their `mass`.
    """
    fine, main, coarse = levels
    is_leaf, leaves = main != NOISE, np.flatnonzero(main != NOISE)
    rank, height = np.full(len(main), float(NO_RANK)), np.zeros(len(main))
    if not len(leaves):
        return rank, height
    ends = joins[:, :2].astype(np.int64).T
    apart = sum(np.not_equal(*level[ends]).astype(np.int64) for level in levels)
    agrees = (apart == np.searchsorted([FINE, MERGED], joins[:, 2])) & (joins[:, 2] < 1)
    firsts = leaves[np.unique(fine[leaves], return_index=True)[1]]
    whole = np.column_stack([leaves, firsts[fine[leaves]], np.full(len(leaves), FINE)])
    joins = np.vstack([joins[agrees & is_leaf[ends].all(axis=0)], whole])
    stages = (main, FINE, MERGED), (coarse, 1, COARSE), (0 * main, COARSE, 3)
    for child, (parent, low, high) in zip(levels, stages, strict=True):
        if child[leaves].max() == parent[leaves].max():
            continue
        linked = joins[joins[:, 2] <= high, :2].astype(np.int64)
        group = renumbered(components(linked, len(main))[leaves])
        far = _by_ward(leaves, group, parent[leaves], nodes, mass)
        far[:, 2] = np.interp(far[:, 2], [0, far[:, 2].max(initial=1e-9)], [low + 1e-3, high])
        joins = np.vstack([joins, far])
    rank[is_leaf], height[is_leaf] = _drawing_order(tree_over(joins, is_leaf))
    return rank, height


def centres_of(
    group: np.ndarray, nodes: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean, in the leading axes if the nodes are wide, and its mass."""
    weights = np.bincount(group, mass)
    shares = csr_array((mass / weights[group], (group, np.arange(len(group)))))
    return project((shares @ nodes).astype(np.float32)), weights


def ward_tree(centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the linkage matrix of weighted points by Ward's rule."""
    return agglomerate(EUCLIDEAN.embed(centres), weights, "ward", EUCLIDEAN)


def _by_ward(
    leaves: np.ndarray, group: np.ndarray, parent: np.ndarray, nodes: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """Return joins that span the leaves' groups within each parent: the small and near go first."""
    first = np.unique(group, return_index=True)[1]
    order, starts = by_label(parent[first])
    joins = [np.empty((0, 3))]
    if len(divided := np.flatnonzero(np.diff(starts) > 1)):
        centres, weights = centres_of(group, nodes[leaves], mass[leaves])
    for label in divided.tolist():
        own = order[starts[label] : starts[label + 1]]
        heavy, light = np.split(own[np.argsort(-weights[own], kind="stable")], [_MOST_BY_WARD])
        tree = ward_tree(centres[heavy], weights[heavy])
        joins.append(np.array(joins_of(tree, leaves[first[heavy]])))
        if len(light):
            hosts = heavy[Finder(centres[heavy]).nearest(centres[light])[0]]
            joins.append(np.column_stack([leaves[first[light]], leaves[first[hosts]], 0 * light]))
    return np.vstack(joins)


@kernel
def _drawing_order(tree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    leaves = len(tree) + 1
    start, height_at = np.zeros(2 * leaves - 1, np.int64), np.zeros(leaves)
    for step in range(len(tree) - 1, -1, -1):
        left, right = int(tree[step, 0]), int(tree[step, 1])
        start[left] = start[leaves + step]
        start[right] = start[left] + (1 if left < leaves else int(tree[left - leaves, 3]))
        height_at[start[right]] = tree[step, 2]
    return start[:leaves], height_at[start[:leaves]]
