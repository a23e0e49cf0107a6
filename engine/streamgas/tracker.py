"""The pipeline of an update: from a snapshot to described clusters, with ids that last."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamgas.clustering.graph import ClusterGraph
from streamgas.clustering.linkage import Clustering, PreviousClustering
from streamgas.clustering.selection import linkage_for
from streamgas.gas.snapshot import Snapshot
from streamgas.settings import LEVELS, MAX_NODES, ModelSettings
from streamgas.storage import pack, reading, split_fields, unpack, version_of
from streamgas.tracking.arrivals import Arrivals, Tally
from streamgas.tracking.descriptions import describe_model, measure_validity
from streamgas.tracking.events import described_events
from streamgas.tracking.identities import (
    Identified,
    Identities,
    identify,
    restored_identities,
    stored_fields,
)
from streamgas.tracking.labels.labeller import Labeller, Wording
from streamgas.tracking.levels import Levels
from streamgas.tracking.matching import Overlap
from streamgas.tracking.profiles import Profiles, profile_clusters
from streamgas.tracking.records import Cluster
from streamgas.tracking.update import Update
from streamgas.tracking.warm_up import has_warmed_up

LONGEST_NAME = 200  # characters
# The levels that are not published count their ids from here, so that no two clusters share one.
_OTHER_IDS = 10**9


class Tracker:
    """Clusters snapshots one after another, and carries the clusters' ids from each to the next.

    `sequence` is the number of the last update, and `next_id` the lowest cluster id that has never
    been used. Give them to go on from an earlier run whose clusters are not known.
    """

    def __init__(self, settings: ModelSettings, sequence: int = 0, next_id: int = 0) -> None:
        self.settings = settings
        self.sequence = sequence
        self.next_id = next_id
        self.names: Mapping[int, str] = {}
        self._next_other_id = 0
        self._previous = PreviousClustering()
        self._identities = {level: Identities({}) for level in LEVELS}
        self._tally = Tally()
        self._published: list[Cluster] = []
        self._wordings: dict[str, dict[int, Wording]] = {}  # by level

    @property
    def graph(self) -> ClusterGraph | None:
        """The last update's graph, or None before the first."""
        return self._previous.graph

    @property
    def points_seen(self) -> int:
        """The number of points that had been learned by the last update."""
        return self._previous.points_seen

    def update(self, snapshot: Snapshot, features: Sequence[str] | None = None) -> Update:
        """Cluster a snapshot, and return the clusters with their events since the last update.

        `features` names the points' columns, for the descriptions. The snapshot is not changed.
        """
        settings, seen = self.settings, snapshot.points_seen
        snapshot = snapshot.under(settings)
        linkage = linkage_for(snapshot, settings, self._previous)

        # Choose what is current, scale it, link it and cut the dendrogram.
        current = linkage.select_current(snapshot)
        space = linkage.fit_space(current)
        clustering = linkage.link(current, space)
        graph = clustering.cut(settings, features)
        graph = graph.revised(space=graph.space.under(settings))  # embedding_model may have moved

        # Match ids. Until now, each level's clusters were only numbered from 0.
        arrivals = Arrivals.of(snapshot, self._tally, graph.node_ids)
        found = self._identify(graph, clustering, arrivals)
        published, was_warm = found[settings.level], bool(self.graph and not self.graph.initial)
        sleepers = found["main"].identities.sleepers
        graph = graph.revised(
            sequence=self.sequence + 1,
            levels={level: found[level].id_of_node for level in LEVELS},
            familiar=graph.familiar.including(*sleepers.extents(graph.space), graph.space),
            initial=not was_warm
            and not has_warmed_up(seen, found["main"].activity.points, clustering.least_points),
        )

        # Describe.
        labeller, wordings = Labeller(snapshot, graph, clustering.members), dict(self._wordings)
        levels = Levels(graph, clustering, found, self.names, labeller, wordings)
        clusters = levels[settings.level]
        named = [*self._published, *clusters]
        update = Update(
            sequence=graph.sequence,
            points_seen=seen,
            stream_time=arrivals.now,
            clusters=clusters,
            levels=levels,
            noise_share=published.profiles.noise_share,
            events=described_events(published.events, named, arrivals.now, not was_warm),
            validity=measure_validity(graph),
            model=describe_model(clustering, graph, published.profiles, len(snapshot.mass)),
            graph=graph,
        )

        self.sequence, self.next_id = graph.sequence, published.next_id
        self._next_other_id = max(each.next_id for each in found.values() if each is not published)
        self._identities = {level: found[level].identities for level in LEVELS}
        self._tally, self._published = Tally.of(snapshot), [each.copy() for each in clusters]
        self._previous, self._wordings = (
            PreviousClustering(graph, seen, clustering.memory),
            wordings,
        )
        return update

    def name(self, cluster: int, text: str) -> None:
        """Give a cluster, at any level, the `name` that updates publish. An empty one removes it.

        Raise `ValueError` if no such cluster is alive or asleep, or if the name is too long.
        """
        if not any(
            cluster in k.history or cluster in k.sleepers.ids for k in self._identities.values()
        ):
            raise ValueError(f"There is no cluster {cluster}.")
        if len(text) > LONGEST_NAME:
            raise ValueError(f"A name may have {LONGEST_NAME} characters, not {len(text)}.")
        self.names = {id_: name for id_, name in {**self.names, int(cluster): text}.items() if name}

    def copy(self) -> "Tracker":
        """Return a tracker that goes on from here, while this one stays as it is."""
        return copy.copy(self)  # an update replaces what is remembered, and never edits it

    def to_bytes(self) -> bytes:
        """Return all that the tracker remembers, in the stored format."""
        graph, graph_arrays = split_fields(self.graph.parts() if self.graph else {})
        groups = {level: stored_fields(each) for level, each in self._identities.items()}
        groups |= {"memory": dict(self._previous.memory), "tally": self._tally._asdict()}
        header, arrays = split_fields(
            {f"{group}.{name}": v for group, named in groups.items() for name, v in named.items()}
        )
        header |= {
            "sequence": self.sequence,
            "next_id": self.next_id,
            "next_other_id": self._next_other_id,
            "points_seen": self.points_seen,
            "graph": graph,
            "names": list(self.names.items()),
            "published": self._published,
            "wordings": {level: list(each.items()) for level, each in self._wordings.items()},
        }
        return pack("tracker", header, graph_arrays | arrays)

    @classmethod
    def from_bytes(cls, data: bytes, settings: ModelSettings) -> "Tracker":
        """Resume a stored tracker under `settings`, or raise `ModelFileError`.

        Before format version 3 it had only the main level. In version 1 it had no sleepers, and its
        linkage remembered nothing but the graph.
        """
        header, arrays = unpack(data, "tracker")
        fields = header | arrays

        def under(prefix: str) -> dict[str, Any]:
            return {n.removeprefix(prefix): v for n, v in fields.items() if n.startswith(prefix)}

        with reading("tracker"):
            tracker = cls(settings, int(header["sequence"]), int(header["next_id"]))
            if version_of(data) < 3:
                fields |= {f"sleepers.{n}": v for n, v in header.get("sleepers", {}).items()}
                fields |= {f"main.{name}": value for name, value in fields.items()}
                fields |= {"tally.points_seen": header["points_seen"], "names": (), "published": ()}
            tracker._next_other_id = int(fields.get("next_other_id", 0))
            tracker.names = {int(id_): str(name) for id_, name in fields["names"]}
            tracker._tally, tracker._published = (
                Tally.restored(under("tally.")),
                list(fields["published"]),
            )
            for level, pairs in fields.get("wordings", {}).items():
                tracker._wordings[level] = {int(id_): Wording(*each) for id_, each in pairs}
            if header["graph"]:
                graph = ClusterGraph.from_dict(header["graph"] | arrays)
                seen = int(header["points_seen"])
                tracker._previous = PreviousClustering(graph, seen, under("memory."))
                tracker._identities = {
                    level: restored_identities(under(f"{level}."), graph.revised(level=level))
                    for level in LEVELS
                }
            return tracker

    def _identify(
        self, graph: ClusterGraph, clustering: Clustering, arrivals: Arrivals
    ) -> dict[str, Identified]:
        """Match each level to its own past."""
        overlap = None if self.graph is None else Overlap.of(self.graph, graph)
        snapshot = clustering.snapshot
        # Where it is not known, it is above any that the updates so far could have used.
        other_id = self._next_other_id or _OTHER_IDS + self.sequence * len(LEVELS) * MAX_NODES
        found: dict[str, Identified] = {}
        measured: dict[int, Profiles] = {}  # nested levels with as many clusters are the same
        for level in LEVELS:
            cut = graph.revised(level=level)
            if (count := int(np.max(cut.clusters, initial=0))) not in measured:
                measured[count] = profile_clusters(cut, clustering.members, snapshot.stray_mass)
            known, seen = self._identities[level], snapshot.points_seen
            next_id = self.next_id if level == graph.level else other_id
            found[level] = identify(known, overlap, cut, measured[count], arrivals, seen, next_id)
            if level != graph.level:
                other_id = found[level].next_id
        return found
