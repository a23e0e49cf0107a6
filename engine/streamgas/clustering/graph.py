"""The clustered graph: enough to label points, and to cut again elsewhere."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from streamgas.clustering.classical.methods import build_tree
from streamgas.clustering.cuts import cut
from streamgas.clustering.dendrogram import Dendrogram, joins_of, tree_from_joins
from streamgas.errors import SettingsError
from streamgas.gas.sample import sampling_keys
from streamgas.settings import MAX_NODES, ModelSettings
from streamgas.spaces import NearestSearch, Points, Space, space_for
from streamgas.storage import reading

NOISE = -1
_MOST_LINKED = 8192  # nodes; a table of their distances takes 512 MiB
_LABELLED_AT_ONCE = 2**17  # values; the encoded points then stay in the cache
# The published keys, in their order. "frame" holds what the space has fitted.
_PUBLISHED = (
    "schema", "sequence", "metric", "p", "scale", "linkage", "features", "frame", "node_ids",
    "nodes", "mass", "clusters", "reach", "edges", "leaves", "dendrogram", "cut_height",
    "own_count",
)  # fmt: skip
_ARRAYS = {
    "node_ids": (np.int64, -1),
    "mass": (np.float64, -1),
    "clusters": (np.int64, -1),
    "reach": (np.float64, -1),
    "edges": (np.int64, (-1, 2)),
    "leaves": (np.int64, -1),
    "dendrogram": (np.float64, (-1, 4)),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterGraph:
    """The nodes of a gas, with their clusters and the dendrogram that those were cut from.

    It stands alone: a process that receives one can label points with it, or cut it again. It never
    changes, and threads may share it.
    """

    schema: int = 1
    sequence: int = 0
    linkage: str
    features: list[str] | None = None
    space: Space
    node_ids: np.ndarray
    nodes: Points  # a matrix in the user's units, or a list of strings
    mass: np.ndarray
    clusters: np.ndarray  # each node's cluster, or NOISE
    reach: np.ndarray  # points farther than this from their node are noise
    edges: np.ndarray
    leaves: np.ndarray  # the nodes in the dendrogram: all but the background noise
    dendrogram: np.ndarray
    cut_height: float = 0.0
    own_count: int | None = None  # the clusters that the linkage finds by itself, if it has a view

    @property
    def metric(self) -> str:
        """The `metric` setting that the graph was made under."""
        return self.space.metric

    @property
    def p(self) -> float:
        """The `p` setting that the graph was made under."""
        return self.space.p

    @property
    def scale(self) -> str:
        """The `scale` setting that the graph was made under."""
        return self.space.scale

    @cached_property
    def coordinates(self) -> Points:
        """The nodes as the linkages measure them: scaled vectors, or masked strings."""
        return self.space.coordinates(self.nodes) if len(self.nodes) else self.nodes

    def label(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's cluster, or -1, and its outlier score: above 0.5 for noise.

        A point joins the cluster of the nearest node that has one, if it is within its reach.
        """
        points = self.space.check(points)
        labels, scores = np.full(len(points), NOISE), np.ones(len(points))
        if self._members is None:
            return labels, scores
        step = max(_LABELLED_AT_ONCE // (self.space.width or 1) // 8 * 8, 8)
        finder, _, clusters, reach = self._members
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            nearest, distance = finder.nearest(self.space.encode(points[rows]))
            own_reach = reach[nearest]
            scores[rows] = distance / (distance + own_reach)
            labels[rows] = np.where(distance <= own_reach, clusters[nearest], NOISE)
        return labels, scores

    def nearest_member(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest node that has a cluster to each checked point, and the distance."""
        if self._members is None or not len(points):
            return np.zeros(len(points), np.int64), np.full(len(points), np.inf)
        nearest, distance = self._members[0].nearest(self.space.encode(points))
        return self._members[1][nearest], distance

    def label_one(self, point: Any) -> int:
        """Return the cluster that `label` would give one point, at less cost."""
        space, members = self.space, self._members
        if not (members and space.is_plainly_valid(point)):
            return int(self.label([point])[0][0])
        finder, _, clusters, reach = members
        nearest, distance = finder.nearest(space.encode(space.batch_of(point)))
        node = nearest.item()
        return clusters.item(node) if distance.item() <= reach.item(node) else NOISE

    def recut(self, settings: ModelSettings) -> "ClusterGraph":
        """Return the graph with the same nodes clustered by another linkage, count or height.

        The new clusters are numbered from 0. Only a graph that `auto` made can be cut by `auto`;
        for any other, asking for it raises `SettingsError`.
        """
        if settings.linkage != "auto":
            tree, count, *_ = link_nodes(self.space, self.nodes, self.mass, settings)
            leaves, name = np.arange(len(self.nodes)), settings.linkage
            linked = replace(self, linkage=name, leaves=leaves, dendrogram=tree, own_count=count)
            return linked.cut_at(settings)
        if self.linkage != "auto" and len(self.leaves):
            problem = f"auto needs the model's points, and this graph was made by {self.linkage}."
            raise SettingsError([("linkage", problem)])
        return replace(self, linkage="auto").cut_at(settings)

    def cut_at(self, settings: ModelSettings) -> "ClusterGraph":
        """Return the graph with its dendrogram cut, and its clusters numbered from 0.

        The cut is at the height or count in `settings`, or else into the linkage's own count, or
        else across the longest branch. Clusters below `min_cluster_share` become noise.
        """
        clusters = np.full(len(self.mass), NOISE)
        if len(self.leaves) == 0:
            return replace(self, clusters=clusters)
        if settings.distance_threshold is not None:
            labels = cut(self.dendrogram, height=settings.distance_threshold)
        elif wanted := settings.n_clusters or self.own_count:
            labels = cut(self.dendrogram, n_clusters=min(wanted, len(self.leaves)))
        else:
            labels = cut(self.dendrogram)
        shares = np.bincount(labels, self.mass[self.leaves]) / self.mass.sum()
        counts = shares >= (settings.min_cluster_share or 0)
        clusters[self.leaves] = np.where(counts, np.cumsum(counts) - 1, NOISE)[labels]
        heights = np.sort(np.append(self.dendrogram[:, 2], 0))
        around = np.append(heights, 1.1 * heights[-1])[len(heights) - len(shares) :][:2]
        height = (
            around.mean() if settings.distance_threshold is None else settings.distance_threshold
        )
        return replace(self, clusters=clusters, cut_height=float(height))

    def parts(self) -> dict[str, Any]:
        """Return the fields as JSON values and arrays."""
        return {
            name: self.space.to_dict() if name == "frame" else getattr(self, name)
            for name in _PUBLISHED
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the graph as it is published, in plain JSON types."""
        return {n: v.tolist() if isinstance(v, np.ndarray) else v for n, v in self.parts().items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ClusterGraph":
        """Rebuild a graph from `to_dict` or `parts`. Keys that it does not know are passed over."""
        with reading("graph"):
            values = {name: stored[name] for name in _PUBLISHED if name in stored}
            for name, (dtype, shape) in _ARRAYS.items():
                values[name] = np.array(values[name], dtype).reshape(shape)
            space = space_for(values.pop("metric"), values.pop("p"), values.pop("scale"))
            nodes = values["nodes"] = space.check(values["nodes"]) if len(values["nodes"]) else []
            space = space.restored(values.pop("frame"), space.width_of(nodes))
            if "own_count" not in values and values["linkage"] == "auto":  # format version 1
                values["own_count"] = 1 + int(
                    np.sum(values["dendrogram"][:, 2] > values["cut_height"])
                )
            graph = cls(**values, space=space)
            count = len(graph.nodes)
            per_node = (graph.node_ids, graph.mass, graph.clusters, graph.reach)
            if count > MAX_NODES or any(len(column) != count for column in per_node):
                raise ValueError("its parts do not fit together")
            return graph

    def __reduce__(self) -> tuple[Any, ...]:
        return ClusterGraph.from_dict, (self.parts(),)

    @cached_property
    def _members(self) -> tuple[NearestSearch, np.ndarray, np.ndarray, np.ndarray] | None:
        """A search over the nodes that have a cluster, with their indices, clusters and reaches."""
        members = np.flatnonzero(self.clusters != NOISE)
        if len(members) == 0:
            return None
        finder = self.space.finder(self.space.encode(self.space.take(self.nodes, members)))
        return finder, members, self.clusters[members], self.reach[members]


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Return labels that count from 0 in the same order, with NOISE as it is.

    >>> renumbered(np.array([7, -1, 3, 7]))
    array([ 1, -1,  0,  1])
    """
    return np.unique(np.append(labels, NOISE), return_inverse=True)[1][:-1] - 1


def link_nodes(
    space: Space, nodes: Points, mass: np.ndarray, settings: ModelSettings
) -> Dendrogram:
    """Link all the nodes by the classical method that `settings` name.

    Those methods are quadratic. So of very many nodes, some first join their nearest at height 0.
    """
    if not len(nodes):
        return Dendrogram(np.empty((0, 4)))
    if len(nodes) <= _MOST_LINKED:
        return build_tree(space.coordinates(nodes), mass, settings)
    keys = sampling_keys(np.arange(len(mass)), int(settings.random_state))
    kept, heirs = space.thin(space.encode(nodes), mass, keys, _MOST_LINKED)
    tree, count, *_ = link_nodes(
        space, space.take(nodes, kept), np.bincount(heirs, mass, len(kept)), settings
    )
    rest = np.setdiff1d(np.arange(len(mass)), kept)
    beside = np.column_stack([rest, kept[heirs[rest]], np.zeros(len(rest))])
    return Dendrogram(tree_from_joins(np.vstack([beside, joins_of(tree, kept)])), count)
