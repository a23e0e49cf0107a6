"""The fine level: the parts of each cluster."""

import numpy as np

from streamgas._native.arrays import by_label
from streamgas.clustering.auto.density.knn_graph import KnnGraph
from streamgas.clustering.auto.levels.gaussians import gaussian_parts
from streamgas.clustering.graph import NOISE, renumbered
from streamgas.neighbours.finder import Finder


def part_clusters(graph: KnnGraph, cluster: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return each owner's part within its cluster, starting from those that it was in `before`."""
    parts = np.full(len(cluster), NOISE)
    owners, starts = by_label(cluster)
    rows, row_starts = by_label(cluster[graph.node], len(starts) - 1)
    for label in np.flatnonzero(np.diff(starts)).tolist():
        own = owners[starts[label] : starts[label + 1]]
        points = rows[row_starts[label] : row_starts[label + 1]]
        node, last = np.searchsorted(own, graph.node[points]), renumbered(before[own] + 1)
        parts[own] = gaussian_parts(graph.points[points], graph.weights[points], node, last)
    return parts


def completed(parts: np.ndarray, cluster: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Number the parts of all the clusters. A member without one joins its nearest fellow's."""
    is_member = cluster != NOISE
    parts, known = parts.copy(), np.flatnonzero(is_member & (parts != NOISE))
    if len(known) and len(lacking := np.flatnonzero(is_member & (parts == NOISE))):
        default = np.zeros(cluster.max() + 1, np.int64)
        default[cluster[known]] = parts[known]
        nearest = known[Finder(nodes[known]).nearest(nodes[lacking])[0]]
        is_fellow = cluster[nearest] == cluster[lacking]
        parts[lacking] = np.where(is_fellow, parts[nearest], default[cluster[lacking]])
    return renumbered(np.where(is_member, cluster * (parts.max() + 2) + parts + 1, NOISE))
