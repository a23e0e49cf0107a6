"""The `auto` linkage: merging nodes by the density of the sampled points between them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from streamgas.settings import ModelSettings


class DensityTree(NamedTuple):
    reach: np.ndarray
    leaves: np.ndarray
    tree: np.ndarray
    count: int


def density_tree(
    points: np.ndarray,
    owner: np.ndarray,
    nodes: np.ndarray,
    before: np.ndarray,
    settings: ModelSettings,
) -> DensityTree:
    """Merge nodes in rising order of how far the density dips between their peaks."""
    k = min(max(5, int(np.sqrt(len(points)) / 2)), len(points))
    radius = cKDTree(points).query(nodes, [k])[0][:, 0] + 1e-6
    near = min(8, len(nodes))
    gaps, others = cKDTree(nodes).query(nodes, list(range(1, near + 1)))
    ends = np.repeat(np.arange(len(nodes)), near)
    others = others.ravel()
    level = np.maximum(np.maximum(radius[ends], radius[others]), gaps.ravel())
    parent, peak = list(range(len(nodes))), radius.copy()
    size = np.bincount(owner)

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = node = parent[parent[node]]
        return node

    merges = []
    links = [(level[e], ends[e], others[e]) for e in np.argsort(level)]
    links += [(1e9, 0, node) for node in range(len(nodes))]
    for height, a, b in links:
        left, right = root(a), root(b)
        if left != right:
            dip = np.log(height / max(peak[left], peak[right]))
            merges.append((dip if min(size[left], size[right]) >= k else 0.0, a, b))
            parent[right], peak[left] = left, min(peak[left], peak[right])
            size[left] += size[right]
    parent, name, leaves = list(range(len(nodes))), list(range(len(nodes))), [1] * len(nodes)
    tree = np.empty((len(merges), 4))
    for row, (dip, a, b) in enumerate(sorted(merges)):
        left, right = root(a), root(b)
        leaves[left] += leaves[right]
        tree[row] = *sorted((name[left], name[right])), dip, leaves[left]
        parent[right], name[left] = left, len(nodes) + row
    count = 1 + int((tree[:, 2] > 3 / np.sqrt(k)).sum())
    return DensityTree(1.5 * radius, np.arange(len(nodes)), tree, count)
