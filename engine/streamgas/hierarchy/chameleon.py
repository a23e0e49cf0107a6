"""CHAMELEON (Karypis, Han and Kumar, 1999): cut a neighbour graph small, then merge what fits."""

from typing import Any

import numpy as np

from streamgas.hierarchy.distances import nearest_neighbours
from streamgas.hierarchy.graph_cuts import Graph
from streamgas.hierarchy.joins import Join, tree_from_joins
from streamgas.settings import ModelSettings

_GRAPHLETS = 64
_GRAPHLET_NODES = 6
_SHARE = 0.01
_MASS_POWER = 0.5
_DIST_POWER = 1


class Clusters:
    """Groups of a graph's nodes, the edges between the groups, and each one's own bisector."""

    def __init__(self, graph: Graph, mass: np.ndarray, labels: np.ndarray, seed: int) -> None:
        count = labels.max() + 1
        self._graph, self._seed, self.labels = graph, seed, labels.copy()
        self.mass = np.bincount(labels, mass)
        pairs = labels[graph.sources] * count + labels[graph.targets]
        self.link_weight = np.bincount(pairs, graph.weights, count**2).reshape(count, count)
        self.link_edges = np.bincount(pairs, minlength=count**2).reshape(count, count)
        self.cut_weight, self.cut_mean = np.zeros(count), np.zeros(count)
        for cluster in range(count):
            self._bisect(cluster)

    def linked_pairs(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(np.triu(self.link_edges, 1))

    def interconnectivity(self, a: Any, b: Any) -> Any:
        """The weight of the edges between two clusters, over their bisectors' mean weight."""
        return _over(self.link_weight[a, b], (self.cut_weight[a] + self.cut_weight[b]) / 2)

    def closeness(self, a: Any, b: Any) -> Any:
        """The mean of those edges, over the size-weighted mean of the bisectors' mean edges."""
        inner = self.mass[a] * self.cut_mean[a] + self.mass[b] * self.cut_mean[b]
        between = self.link_weight[a, b] / self.link_edges[a, b]
        return _over(between, inner / (self.mass[a] + self.mass[b]))

    def merge(self, kept: int, gone: int) -> None:
        self.labels[self.labels == gone] = kept
        for table in (
            self.mass,
            self.link_weight,
            self.link_weight.T,
            self.link_edges,
            self.link_edges.T,
        ):
            table[kept] += table[gone]
            table[gone] = 0
        self._bisect(kept)

    def _bisect(self, cluster: int) -> None:
        _, weight, edges = self._graph.within(self.labels == cluster).bisect(self._seed)
        self.cut_weight[cluster], self.cut_mean[cluster] = weight, weight / max(edges, 1)


def _over(between: Any, inner: Any) -> Any:
    """A single node has no bisector to compare with, so two of them score as a perfect fit."""
    return between / np.where(inner > 0, inner, between)


def chameleon(
    points: Any, weights: np.ndarray, settings: ModelSettings
) -> tuple[np.ndarray, int | None]:
    """Return the tree, and the number of clusters at which the thresholds stop the merging."""
    graph = neighbour_graph(points, weights, settings)
    labels = graphlets(graph, max(_GRAPHLET_NODES, graph.size // _GRAPHLETS), settings.random_state)
    clusters = Clusters(graph, weights, labels, settings.random_state)
    leaf = np.unique(labels, return_index=True)[1]
    joins = []
    light = _SHARE * weights.sum()
    while len((pairs := clusters.linked_pairs())[0]):
        a, b = pairs
        scores = (
            clusters.interconnectivity(a, b) * clusters.closeness(a, b) ** settings.chameleon_alpha
        )
        small = np.minimum(clusters.mass[a], clusters.mass[b]) < light
        best = np.argmax(scores * small) if small.any() else np.argmax(scores)
        joins.append(Join(leaf[a[best]], leaf[b[best]], len(joins) + 1))
        clusters.merge(a[best], b[best])
    rest = np.unique(clusters.labels)
    joins += [Join(leaf[rest[0]], leaf[r], 1e4) for r in rest[1:]]
    joins += [Join(leaf[g], i, 0) for i, g in enumerate(labels) if leaf[g] != i]
    return tree_from_joins(joins), None


def neighbour_graph(points: Any, weights: np.ndarray, settings: ModelSettings) -> Graph:
    """Join each node to its k nearest. An edge is heavy where its ends are heavy and close."""
    count = len(points)
    k = min(settings.chameleon_neighbours, count - 1)
    neighbours, distances = nearest_neighbours(points, k, settings.metric, settings.p)
    ends = np.repeat(np.arange(count), k), neighbours.ravel()
    keys, first = np.unique(
        np.r_[ends[0] * count + ends[1], ends[1] * count + ends[0]], return_index=True
    )
    sources, targets = np.divmod(keys, count)
    lengths = distances.ravel()[first % distances.size]
    unit = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    strength = (weights[sources] * weights[targets]) ** _MASS_POWER / (
        0.1 + lengths / unit
    ) ** _DIST_POWER
    return Graph(count, sources, targets, strength)


def graphlets(graph: Graph, most_nodes: int, seed: int) -> np.ndarray:
    """Bisect until every part is small, and return each node's connected part."""
    labels, pending = np.zeros(graph.size, np.int64), [(np.arange(graph.size), graph)]
    while pending:
        members, part = pending.pop()
        if len(members) <= most_nodes:
            labels[members] = members[0]
            continue
        side = part.bisect(seed).side
        pending += [(members[half], part.within(half)) for half in (side, ~side)]
    kept = labels[graph.sources] == labels[graph.targets]
    pieces = Graph(graph.size, graph.sources[kept], graph.targets[kept], graph.weights[kept])
    return pieces.components().astype(np.int64)
