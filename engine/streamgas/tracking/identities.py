"""The lasting ids of one level's clusters, and all that is remembered of them."""

from typing import Any, NamedTuple

import numpy as np

from streamgas.clustering.graph import NOISE, ClusterGraph
from streamgas.tracking.activity import Activity, measure_activity
from streamgas.tracking.arrivals import Arrivals
from streamgas.tracking.events import lineage_events, move_events
from streamgas.tracking.history import ClusterHistory, remember
from streamgas.tracking.matching import Overlap, assign_ids, match_clusters
from streamgas.tracking.profiles import Profiles
from streamgas.tracking.records import Event
from streamgas.tracking.sleepers import Sleepers


class Identities(NamedTuple):
    """The clusters of one level that are alive, by id, and those that sleep."""

    history: dict[int, ClusterHistory]
    sleepers: Sleepers = Sleepers()


class Identified(NamedTuple):
    """One level of a graph once its ids are known. Lists have an entry for each row of profiles."""

    identities: Identities
    profiles: Profiles
    activity: Activity
    ids: list[int]
    id_of_node: np.ndarray
    events: list[Event]
    next_id: int


def identify(
    known: Identities,
    overlap: Overlap | None,
    graph: ClusterGraph,
    profiles: Profiles,
    arrivals: Arrivals,
    seen: int,
    next_id: int,
) -> Identified:
    """Give ids to the clusters at the graph's level, which are numbered from 0.

    `seen` is the number of points so far, and `next_id` the lowest id that has never been used.
    """
    if overlap is not None and not known.history and len(overlap.old.leaves):
        overlap = None  # the last graph was stored before it had this level
    lineage = match_clusters(overlap, known.history, known.sleepers, graph, profiles)
    ids, next_id = assign_ids(lineage, profiles, next_id)
    woken = list(lineage.returned.values())
    past = known.history | known.sleepers.histories(woken)
    activity = measure_activity(arrivals, profiles, lineage, ids, past)
    born_at = [past[id_].born_at if id_ in past else seen for id_ in ids]
    history = remember(known.history, ids, born_at, profiles, activity[:4], graph.space)
    events = lineage_events(lineage, ids, list(known.history))
    events += move_events(known.history, history, graph.space)
    sleepers = known.sleepers
    if overlap is not None:
        died = {e["from"][0]: past[e["from"][0]] for e in events if e["type"] == "died"}
        sleepers = sleepers.updated(woken, died, overlap.old.revised(level=graph.level))
    id_of_node = np.array([*ids, NOISE])[graph.clusters]
    identities = Identities(history, sleepers)
    return Identified(identities, profiles, activity, ids, id_of_node, events, next_id)


def stored_fields(identities: Identities) -> dict[str, Any]:
    """Return the identities as JSON values and arrays, by name."""
    records = [[id_, *past] for id_, past in identities.history.items()]
    sleepers = identities.sleepers._asdict()
    return {"records": records} | {f"sleepers.{name}": v for name, v in sleepers.items()}


def restored_identities(fields: dict[str, Any], graph: ClusterGraph) -> Identities:
    """Read what `stored_fields` gave. Fields that are missing stand for nothing remembered."""
    history = {int(id_): ClusterHistory(*past) for id_, *past in fields.get("records", ())}
    sleepers = {
        name: fields[key] for name in Sleepers._fields if (key := f"sleepers.{name}") in fields
    }
    if history and set(graph.clusters.tolist()) - {NOISE} != history.keys():
        raise ValueError("its clusters are not those of its graph")
    return Identities(history, Sleepers.restored(sleepers, graph.space))
