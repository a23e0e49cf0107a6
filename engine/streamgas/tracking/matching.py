"""Telling which of today's clusters are which of the last update's."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from streamgas.clustering.graph import NOISE, ClusterGraph
from streamgas.tracking.history import ClusterHistory
from streamgas.tracking.profiles import Profiles
from streamgas.tracking.sleepers import Sleepers

_LEAST_OVERLAP = 0.2  # of a cluster's mass, for another to be its parent or its heir
_LONGEST_LEAP = 6.0  # standard deviations that a cluster may travel between two updates


class Lineage(NamedTuple):
    """Old clusters go by their ids, new ones by their numbers in the new graph."""

    continued: dict[int, int]  # new -> old
    parent: dict[int, int]  # new -> the old cluster that held most of it
    heir: dict[int, int]  # old -> the new cluster that holds most of it
    returned: dict[int, int]  # new -> the id that it had before it died


class Overlap(NamedTuple):
    """Where the nodes of two successive graphs lie in each other: at a node's index, or -1."""

    old: ClusterGraph
    old_in_new: np.ndarray
    new_in_old: np.ndarray

    @classmethod
    def of(cls, old: ClusterGraph, new: ClusterGraph) -> "Overlap":
        """Locate each graph's nodes in the other. One search serves all the levels."""
        if not len(old.nodes) or not len(new.nodes):
            return cls(old, np.full(len(old.nodes), NOISE), np.full(len(new.nodes), NOISE))
        return cls(old, new.locate(old.nodes)[0], old.locate(new.nodes)[0])


def match_clusters(
    overlap: Overlap | None,
    history: dict[int, ClusterHistory],
    sleepers: Sleepers,
    new: ClusterGraph,
    profiles: Profiles,
) -> Lineage:
    """Tell how the clusters of the `new` graph descend from the last graph's, at its level.

    Clusters are matched by the mass that they share. One that is left may be a sleeper that has
    returned. Last, one that vanished is paired with one of like share that appeared close by, as a
    cluster does that moves quickly. `history` describes the old clusters and `profiles` the new.
    """
    if overlap is None or not len(profiles.labels):
        return Lineage({}, {}, {}, {})
    lineage = _match_by_overlap(overlap, new)
    is_orphan = np.ones(len(profiles.labels), np.bool_)
    is_orphan[[*lineage.continued, *lineage.parent]] = False
    lineage.returned.update(sleepers.returned_as(new, profiles, is_orphan))
    is_orphan[list(lineage.returned)] = False
    _follow_leaps(lineage, history, new, profiles, np.flatnonzero(is_orphan))
    return lineage


def assign_ids(lineage: Lineage, profiles: Profiles, next_id: int) -> tuple[list[int], int]:
    """Return each new cluster's id, and the next id that is still unused.

    A cluster that continues or returns keeps its id. Fresh ids go to the largest clusters first.
    """
    ids = lineage.continued | lineage.returned
    for number in profiles.largest_first():
        if number not in ids:
            ids[number], next_id = next_id, next_id + 1
    return [ids[number] for number in range(len(ids))], next_id


def _match_by_overlap(located: Overlap, new: ClusterGraph) -> Lineage:
    old_clusters = located.old.levels[new.level]
    before = np.append(old_clusters, NOISE)[located.new_in_old]
    after = np.append(new.clusters, NOISE)[located.old_in_new]
    came = _flows(before, new.clusters, new.mass)
    went = _flows(old_clusters, after, located.old.mass)
    old_shares, new_shares = Counter[int](), Counter[int]()
    for former, fresh in came.keys() | went.keys():
        old_shares[former] += went[former, fresh]
        new_shares[fresh] += came[former, fresh]
    lineage, taken = Lineage({}, {}, {}, {}), set()
    # However large a newcomer beside a cluster is, it has the last claim to that cluster's id.
    for (former, fresh), _ in sorted((came + went).most_common(), key=lambda p: not went[p[0]]):
        if NOISE in (former, fresh):
            continue
        # A part must be seen from both times, or a newcomer beside a cluster would split from it.
        part = min(came[former, fresh], went[former, fresh])
        if part >= _LEAST_OVERLAP * new_shares[fresh]:
            lineage.parent.setdefault(fresh, former)
        if part >= _LEAST_OVERLAP * old_shares[former]:
            lineage.heir.setdefault(former, fresh)
        overlap = max(
            came[former, fresh] / new_shares[fresh], went[former, fresh] / old_shares[former]
        )
        if overlap >= _LEAST_OVERLAP and fresh not in lineage.continued and former not in taken:
            lineage.continued[fresh] = former
            taken.add(former)
    # Of large parts that merge, the oldest gives the id, so a split that is undone changes none.
    for former, fresh in sorted(lineage.heir.items()):
        is_large = came[former, fresh] >= _LEAST_OVERLAP * new_shares[fresh]
        if is_large and former not in taken and former < lineage.continued.get(fresh, former):
            lineage.continued[fresh] = former
    return lineage


def _follow_leaps(
    lineage: Lineage,
    history: dict[int, ClusterHistory],
    graph: ClusterGraph,
    profiles: Profiles,
    orphans: np.ndarray,
) -> None:
    survivors, space = {*lineage.heir, *lineage.continued.values()}, graph.space
    lost = [id_ for id_, past in history.items() if id_ not in survivors and past.position]
    if not lost or not len(orphans):
        return
    then = space.coordinates(np.array([history[id_].position for id_ in lost]))
    leaps = space.distances(space.coordinates(profiles.centres[orphans]), then)
    ratio = profiles.shares[orphans, None] / [history[id_].share + 1e-300 for id_ in lost]
    leaps[(ratio < 1 / 2) | (ratio > 2)] = np.inf
    for number, row in zip(orphans.tolist(), leaps, strict=True):
        nearest = int(row.argmin())
        if row[nearest] <= _LONGEST_LEAP * profiles.spreads[number] / np.sqrt(then.shape[1]):
            lineage.continued[number], leaps[:, nearest] = lost[nearest], np.inf


def _flows(former: np.ndarray, fresh: np.ndarray, mass: np.ndarray) -> Any:
    """Return the share of the mass that has each pair of an old and a new label."""
    order = np.lexsort((fresh, former))
    former, fresh = former[order], fresh[order]
    starts = np.flatnonzero(np.diff(former, prepend=-2) | np.diff(fresh, prepend=-2))
    shares = np.add.reduceat((mass[order] + 1e-300) / (mass.sum() or 1), starts)
    pairs = zip(former[starts].tolist(), fresh[starts].tolist(), strict=True)
    return Counter(dict(zip(pairs, shares.tolist(), strict=True)))
