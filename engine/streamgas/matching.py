"""Telling which of today's clusters are which of the last update's."""

from typing import Any, NamedTuple

import numpy as np

from streamgas.graph import NOISE, ClusterGraph

_LEAST_OVERLAP = 0.3  # of a cluster's mass, for another to be its parent or its heir


class Lineage(NamedTuple):
    """Old clusters go by their ids, new ones by their numbers in the new graph."""

    continued: dict[int, int]  # new -> old
    parent: dict[int, int]  # new -> the old cluster that held most of it
    heir: dict[int, int]  # old -> the new cluster that holds most of it


def trace(old: ClusterGraph, new: ClusterGraph, before: np.ndarray) -> Lineage:
    """Match clusters by the mass that they share. `before` labels the new nodes by `old`."""
    after = new.label(old.nodes)[0] if len(old.nodes) else old.clusters
    came_from, went_to = _flows(new, before), _flows(old, after)
    shared = {(fresh, former): mass for fresh, (former, mass) in came_from.items()}
    for former, (fresh, mass) in went_to.items():
        shared[fresh, former] = shared.get((fresh, former), 0) + mass
    continued: dict[int, int] = {}
    taken: set[int] = set()
    for fresh, former in sorted(shared, key=shared.__getitem__, reverse=True):
        if fresh not in continued and former not in taken:
            continued[fresh] = former
            taken.add(former)
    return Lineage(
        continued,
        {fresh: former for fresh, (former, _) in came_from.items()},
        {former: fresh for former, (fresh, _) in went_to.items()},
    )


def events_of(lineage: Lineage, ids: list[int], old_ids: list[int]) -> list[dict[str, Any]]:
    """Return the births, deaths, splits and merges. `ids` gives each new cluster's id."""
    born, died = [], []
    splits: dict[int, list[int]] = {}
    merges: dict[int, list[int]] = {}
    alive, kept = set(ids), set(lineage.continued.values())
    for number, cluster in enumerate(ids):
        if number in lineage.continued:
            continue
        if (parent := lineage.parent.get(number)) is None:
            born.append(event("born", [], [cluster]))
        else:
            splits.setdefault(parent, [parent] if parent in alive else []).append(cluster)
    for cluster in old_ids:
        if cluster in kept:
            continue
        if (heir := lineage.heir.get(cluster)) is None:
            died.append(event("died", [cluster], []))
        else:
            merges.setdefault(ids[heir], [ids[heir]] if ids[heir] in kept else []).append(cluster)
    return [
        *died,
        *(event("merged", parts, [whole]) for whole, parts in merges.items()),
        *(event("split", [whole], parts) for whole, parts in splits.items()),
        *born,
    ]


def event(kind: str, sources: list[int], results: list[int]) -> dict[str, Any]:
    return {"type": kind, "from": sources, "to": results}


def _flows(graph: ClusterGraph, elsewhere: np.ndarray) -> dict[int, tuple[int, float]]:
    """For each cluster, the label that most of it has elsewhere, and that part's share."""
    totals: dict[int, float] = {}
    parts: dict[tuple[int, int], float] = {}
    shares = graph.mass / max(graph.mass.sum(), 1e-300)
    columns = (graph.clusters.tolist(), elsewhere.tolist(), shares.tolist())
    for own, other, share in zip(*columns, strict=True):
        if own != NOISE and other != NOISE:
            parts[own, other] = parts.get((own, other), 0) + share
        totals[own] = totals.get(own, 0) + share
    return {
        own: (other, share)
        for (own, other), share in sorted(parts.items(), key=lambda item: item[1])
        if share >= _LEAST_OVERLAP * totals[own]
    }
