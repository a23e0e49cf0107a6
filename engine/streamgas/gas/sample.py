"""The few real points that each node keeps: the newest that it has won.

A node's points stand for all of its mass, so a rare cluster has as much evidence for its shape
as a busy one, and a cluster that falls silent keeps what it had.
"""

from typing import NamedTuple

import numpy as np

from streamgas._native.arrays import aligned
from streamgas._native.compiling import helper, inlined
from streamgas._native.simd import LANES, load, store

EMPTY = -1


class Sample(NamedTuple):
    """The points that a snapshot's nodes keep, with one row for each."""

    points: np.ndarray  # float32, encoded as the nodes are; for a string, how far it was off
    node: np.ndarray  # the index of the node that keeps it
    age: np.ndarray  # how many points came after it
    lag: np.ndarray  # how many seconds before the stream's present it is dated
    annotation: np.ndarray  # of objects: its text and the fields that describe it, or None

    def take(self, rows: np.ndarray) -> "Sample":
        """Return only these rows."""
        return Sample(*(column[rows] for column in self))

    def weights(self, mass: np.ndarray) -> np.ndarray:
        """Return each point's equal part of its node's `mass`."""
        return (mass / np.maximum(np.bincount(self.node, minlength=len(mass)), 1))[self.node]

    def weights_since(self, weights: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """Return how many points each kept one stands for, among those of the latest stretch only.

        `ages` gives that stretch's length for each node, and `weights` what the points stand for
        over all time. A node that keeps an older point has kept every newer one. Any other is
        taken to have won points at an even pace.
        """
        oldest = np.zeros(len(ages), np.int64)
        np.maximum.at(oldest, self.node, self.age)
        stretch = np.maximum(ages / (oldest + 1), 1)[self.node]
        return np.minimum(stretch, np.maximum(weights, 1)) * (self.age < ages[self.node])

    def newest_of_each_node(self, count: int) -> "Sample":
        """Return at most `count` points for each node, in order of node and then of age."""
        ordered = self.take(np.lexsort((self.age, self.node)))
        return ordered.take(ordered.places() < count)

    def places(self) -> np.ndarray:
        """Number each node's points from 0. The rows must be in order of node."""
        counts = np.bincount(self.node)
        return np.arange(len(self.node)) - (np.cumsum(counts) - counts)[self.node]


class Reservoir(NamedTuple):
    """The sample as the gas gathers it. Each slot of the gas has a few places, in no order."""

    kept: np.ndarray  # (slots * places, width)
    kept_at: np.ndarray  # (slots, places): each point's position in the stream, or EMPTY
    kept_time: np.ndarray  # (slots, places)
    newest: np.ndarray  # (slots,): the place that was filled last
    first_time: np.ndarray  # (slots,): of the earliest point that it has ever kept, or infinity

    @classmethod
    def empty(cls, slots: int, places: int, width: int) -> "Reservoir":
        """Return room for `places` points of this width in each slot."""
        return cls(
            aligned((slots * places, width), np.float32),
            aligned((slots, places), np.int64, EMPTY),
            aligned((slots, places), np.float64),
            np.zeros(slots, np.int64),
            np.full(slots, np.inf),
        )

    def sample(self, index_of_slot: np.ndarray, seen: int, now: float) -> Sample:
        """Return a copy of the points, after `seen` of them and at the stream time `now`."""
        rows = np.flatnonzero(self.kept_at != EMPTY)
        positions = self.kept_at.take(rows)
        return Sample(
            self.kept.take(rows, axis=0),
            index_of_slot[rows // self.kept_at.shape[1]],
            seen - 1 - positions,
            now - _not_after(now, self.kept_time.take(rows), positions),
            np.empty(len(rows), object),
        )

    def adopt(self, sample: Sample, seen: int, now: float) -> None:
        """Fill an empty reservoir from a sample. The points of node i go to slot i."""
        places = self.kept_at.shape[1]
        sample = sample.newest_of_each_node(places)
        (points, node, age, lag, _), place = sample, sample.places()
        self.kept[node * places + place] = points
        self.kept_at[node, place] = np.maximum(seen - 1 - age, 0)
        self.kept_time[node, place] = now - lag


def _not_after(now: float, times: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Give each point from the future the time that the stream had reached when it came."""
    is_ahead = times > now
    if is_ahead.any():
        is_since = positions >= positions[is_ahead].min()
        rows = np.flatnonzero(is_since)[np.argsort(positions[is_since])]
        known = np.where(is_ahead, -np.inf, times)
        start = known[~is_since].max(initial=times[~is_ahead].min(initial=now))
        reached = np.maximum.accumulate(known[rows]).clip(min=start)
        times[rows] = np.where(is_ahead[rows], reached, times[rows])
    return times


@inlined
def row_of(reservoir: Reservoir, node: int, place: int) -> int:
    """Return the row of `reservoir.kept` that holds one of a node's places."""
    return node * reservoir.kept_at.shape[1] + place


@inlined
def keep(
    reservoir: Reservoir, node: int, points: np.ndarray, point: int, position: int, time: float
) -> None:
    """Give a node a point in place of its oldest, unless the point is older still."""
    reservoir.first_time[node] = min(reservoir.first_time[node], time)
    oldest = reservoir.kept_at[node, 0] * LANES
    for place in range(reservoir.kept_at.shape[1]):
        oldest = min(oldest, reservoir.kept_at[node, place] * LANES + place)
    place = oldest & (LANES - 1)
    if position < reservoir.kept_at[node, place]:
        return
    if position >= reservoir.kept_at[node, reservoir.newest[node]]:
        reservoir.newest[node] = place
    reservoir.kept_at[node, place], reservoir.kept_time[node, place] = position, time
    width, row = points.shape[1], row_of(reservoir, node, place)
    for j in range(0, width - LANES + 1, LANES):
        store(reservoir.kept, row * width + j, load(points, point * width + j))
    for j in range(width // LANES * LANES, width):
        reservoir.kept[row, j] = points[point, j]


@inlined
def repeats_newest(reservoir: Reservoir, node: int, points: np.ndarray, point: int) -> bool:
    """Tell whether a point is a copy of the last one that this node kept."""
    row = row_of(reservoir, node, reservoir.newest[node])
    for j in range(points.shape[1]):
        if reservoir.kept[row, j] != points[point, j]:
            return False
    return reservoir.kept_at[node, reservoir.newest[node]] != EMPTY


@helper
def hand_over(reservoir: Reservoir, node: int, place: int, heir: int) -> None:
    """Move the point in one of a node's places to another node."""
    position, time = reservoir.kept_at[node, place], reservoir.kept_time[node, place]
    if position != EMPTY:
        keep(reservoir, heir, reservoir.kept, row_of(reservoir, node, place), position, time)
        reservoir.kept_at[node, place] = EMPTY


@helper
def clear(reservoir: Reservoir, node: int) -> None:
    """Forget a node's points."""
    reservoir.first_time[node] = np.inf
    for place in range(reservoir.kept_at.shape[1]):
        reservoir.kept_at[node, place] = EMPTY


@helper
def count_kept(reservoir: Reservoir, node: int) -> int:
    """Return how many points a node keeps."""
    count = 0
    for place in range(reservoir.kept_at.shape[1]):
        count += reservoir.kept_at[node, place] != EMPTY
    return count


def evenly_by_weight(weights: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` rows that stand for all the weight. A heavy one comes several times.

    >>> evenly_by_weight(np.array([1.0, 5.0, 1.0, 1.0]), 4)
    array([0, 1, 1, 2])
    """
    totals, count = np.cumsum(weights), min(count, len(weights))
    marks = (np.arange(count) + 0.5) / count * totals[-1]
    return np.minimum(np.searchsorted(totals, marks), len(weights) - 1)


def sampling_keys(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Return a key from 0 to 1 for each whole number: random, yet always the same for a seed.

    This is SplitMix64's mixing function (Steele, Lea and Flood, 2014).
    """
    state = (numbers + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (state >> np.uint64(11)) * 2.0**-53
