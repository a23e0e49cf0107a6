"""The interface that every linkage has, and what passes in and out of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from streamgas.clustering.dendrogram import Dendrogram
from streamgas.clustering.graph import ClusterGraph, no_nodes
from streamgas.clustering.novelty import Familiar
from streamgas.gas.snapshot import Snapshot
from streamgas.settings import ModelSettings
from streamgas.spaces import Points, Space

Current = TypeVar("Current")  # what a linkage chooses from a snapshot, in its own form


class PreviousClustering(NamedTuple):
    """The last update's result, from which a linkage may go on."""

    graph: ClusterGraph | None = None
    points_seen: int = 0
    memory: Mapping[str, np.ndarray] = {}  # only the linkage reads it


class Members(NamedTuple):
    """Points that stand for a graph's nodes, from which the clusters' radii are measured."""

    points: Points  # in the user's units
    node: np.ndarray  # each one's index in the graph

    @classmethod
    def of_nodes(cls, nodes: Points) -> "Members":
        """Let each node stand for itself."""
        return cls(nodes, np.arange(len(nodes)))

    def weights(self, mass: np.ndarray) -> np.ndarray:
        """Return each point's equal part of its node's `mass`."""
        return mass[self.node] / np.bincount(self.node)[self.node]


@dataclass(frozen=True, kw_only=True)
class Clustering:
    """What a linkage found: the current nodes, and a dendrogram over them that is not yet cut."""

    snapshot: Snapshot  # only the current nodes, with their current mass
    space: Space  # the one that they were compared in
    nodes: Points  # in the user's units
    reach: np.ndarray  # points farther than this from their node are noise
    leaves: np.ndarray  # the nodes in the dendrogram: all but the background noise
    dendrogram: Dendrogram
    members: Members
    overlapping: np.ndarray = field(default_factory=no_nodes)  # see `ClusterGraph`
    recent: Points = ()  # the latest points, in the user's units, if the gas keeps them
    familiar: Familiar = field(default_factory=Familiar)
    least_points: int = 1  # that a new cluster needs
    fit_error: float = 0.0  # the mean distance from a point to its node
    drift: float = 0.0
    memory_points: int = 0  # how far back the clustering reaches
    memory: Mapping[str, np.ndarray] = field(default_factory=dict)  # for the next update

    def cut(self, settings: ModelSettings, features: Sequence[str] | None = None) -> ClusterGraph:
        """Return the graph, cut where `settings` or else the linkage say.

        Its clusters are numbered from 0. `features` names the columns.
        """
        uncut = ClusterGraph(
            linkage=settings.linkage,
            features=None if features is None else list(features),
            space=self.space,
            node_ids=self.snapshot.node_ids,
            nodes=self.nodes,
            mass=self.snapshot.mass,
            levels={},
            reach=self.reach.astype(np.float64),
            edges=self.snapshot.edges,
            leaves=self.leaves,
            dendrogram=self.dendrogram.tree,
            own_count=self.dendrogram.n_clusters,
            coarse_count=self.dendrogram.n_coarse,
            fine_count=self.dendrogram.n_fine,
            overlapping=self.overlapping,
            familiar=self.familiar,
        )
        return uncut.cut_at(settings)


class Linkage(ABC, Generic[Current]):
    """A way to group the nodes of a gas. One is made for each update."""

    def __init__(self, settings: ModelSettings, previous: PreviousClustering) -> None:
        self.settings, self.previous = settings, previous

    @abstractmethod
    def select_current(self, snapshot: Snapshot) -> Current:
        """Choose what in the snapshot still describes the stream."""

    @abstractmethod
    def fit_space(self, current: Current) -> Space:
        """Return the space, with its scale, in which the current nodes are to be compared."""

    @abstractmethod
    def link(self, current: Current, space: Space) -> Clustering:
        """Build the dendrogram over the current nodes, comparing them in `space`."""


class WholeSnapshotLinkage(Linkage[Snapshot]):
    """A linkage for which all of a snapshot is current, and whose points have no scale."""

    def select_current(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def fit_space(self, current: Snapshot) -> Space:
        return current.space
