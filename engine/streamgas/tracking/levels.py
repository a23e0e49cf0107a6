"""The described clusters of each level. A level is described only when someone asks for it."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from streamgas.clustering.graph import ClusterGraph
from streamgas.clustering.linkage import Clustering
from streamgas.settings import LEVELS
from streamgas.tracking.descriptions import describe_clusters
from streamgas.tracking.identities import Identified
from streamgas.tracking.labels.labeller import Labeller, Wording
from streamgas.tracking.records import Cluster


class Levels(Mapping[str, list[Cluster]]):
    """Maps `coarse`, `main` and `fine` to their clusters, the largest first.

    `wordings` holds each level's last labels, and is brought up to date as levels are described.
    """

    def __init__(
        self,
        graph: ClusterGraph,
        clustering: Clustering,
        identified: Mapping[str, Identified],
        names: Mapping[int, str],
        labeller: Labeller,
        wordings: dict[str, dict[int, Wording]],
    ) -> None:
        self._labeller, self._wordings = labeller, wordings
        self._graph, self._clustering = graph, clustering
        self._identified, self._names = identified, names
        self._described: dict[str, list[Cluster]] = {}

    def __getitem__(self, level: str) -> list[Cluster]:
        if level not in self._described:
            self._described[level] = self._describe(level, self._identified[level])
        return self._described[level]

    def __iter__(self) -> Iterator[str]:
        return iter(LEVELS)

    def __len__(self) -> int:
        return len(LEVELS)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _describe(self, level: str, found: Identified) -> list[Cluster]:
        profiles, ids, seen = found.profiles, found.ids, self._clustering.snapshot.points_seen
        ages = [seen - found.identities.history[id_].born_at for id_ in ids]
        graph = self._graph.revised(level=level)
        clusters = describe_clusters(graph, self._clustering, profiles, ids, ages)
        parents = [None] * len(ids)
        if place := LEVELS.index(level):
            parents = graph.levels[LEVELS[place - 1]][profiles.nodes[profiles.starts[:-1]]].tolist()
        records = found.activity.records()
        for cluster, row in zip(clusters, profiles.largest_first(), strict=True):
            cast(dict[str, Any], cluster).update(records[row], parent=parents[row])
            if cluster["id"] in self._names:
                cluster["name"] = self._names[cluster["id"]]
        by_id, last = {each["id"]: each for each in clusters}, self._wordings.get(level, {})
        self._wordings[level] = self._labeller.describe(profiles, [by_id[i] for i in ids], last)
        return clusters
