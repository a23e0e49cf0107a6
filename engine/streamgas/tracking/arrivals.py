"""How many points each node of a gas has won since the last update, and when."""

from typing import Any, NamedTuple

import numpy as np

from streamgas.gas.snapshot import Snapshot


class Tally(NamedTuple):
    """Where the stream and each node's count of wins stood at an update."""

    points_seen: int = 0
    time: float = 0.0
    node_ids: np.ndarray = np.empty(0, np.int64)  # rising
    wins: np.ndarray = np.empty(0)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Tally":
        """Return a snapshot's."""
        order = np.argsort(snapshot.node_ids)
        ids, wins = snapshot.node_ids[order], snapshot.wins[order]
        return cls(snapshot.points_seen, snapshot.time, ids, wins)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Tally":
        """Rebuild it from its fields, or raise `ValueError` if those do not fit together."""
        seen, time, ids, wins = cls(**stored)
        return cls(int(seen), float(time), ids, wins.reshape(ids.shape))


class Arrivals(NamedTuple):
    """One row for each node of a graph. Times are in seconds, and infinite where unknown."""

    points: np.ndarray  # since the last update
    mass: np.ndarray  # which a node has had at the least
    first: np.ndarray
    last: np.ndarray
    now: float | None  # None if the points have no times
    elapsed: float

    @classmethod
    def of(cls, snapshot: Snapshot, before: Tally, node_ids: np.ndarray) -> "Arrivals":
        """Return those of the snapshot's nodes with these ids."""
        sample, order = snapshot.sample, np.argsort(snapshot.node_ids)
        rows = order[np.searchsorted(snapshot.node_ids[order], node_ids)]
        first, last = snapshot.first_time.copy(), np.full(len(order), -np.inf)
        np.minimum.at(first, sample.node, snapshot.time - sample.lag)
        np.maximum.at(last, sample.node, snapshot.time - sample.lag)
        columns = _won_since(snapshot, before), snapshot.mass, first, last
        points, mass, first, last = (column[rows] for column in columns)
        elapsed = max(snapshot.time - before.time, 0) if before.time else 0.0
        return cls(points, mass, first, last, snapshot.time or None, elapsed)


def _won_since(snapshot: Snapshot, before: Tally) -> np.ndarray:
    """Count the new points that each node keeps, and share out those that were not kept.

    They go to the nodes that keep only new points: by their wins, or failing that by their mass.
    """
    sample, count = snapshot.sample, len(snapshot.mass)
    new = max(snapshot.points_seen - before.points_seen, 0)
    kept = np.bincount(sample.node, sample.age < new, count).astype(np.float64)
    share = new / max(snapshot.mass.sum() + snapshot.stray_mass, 1e-300)
    won = share * snapshot.mass
    if len(before.node_ids):
        row = np.searchsorted(before.node_ids, snapshot.node_ids).clip(max=len(before.wins) - 1)
        wins = snapshot.wins - np.where(
            before.node_ids[row] == snapshot.node_ids, before.wins[row], 0
        )
        won = np.where(np.isnan(wins), won, wins)
    is_full = (kept > 0) & (kept == np.bincount(sample.node, minlength=count))
    extra = np.maximum(won - kept, 0) * is_full
    missing = max(new - share * snapshot.stray_mass - kept.sum(), 0)
    return kept + extra * min(missing / max(extra.sum(), 1e-300), 2)
