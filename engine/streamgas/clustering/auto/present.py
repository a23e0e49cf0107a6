"""Which of the points that a gas keeps still describe the stream, and what each stands for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamgas.clustering.auto.cells import SHORTEST_MEMORY
from streamgas.clustering.auto.drift import STEADY, find_drift, touching
from streamgas.clustering.auto.silence import measure_silence
from streamgas.clustering.auto.state import NodeState
from streamgas.clustering.auto.timeline import Timeline
from streamgas.clustering.graph import NOISE
from streamgas.gas.clock import FADED, LONGEST_TURN
from streamgas.gas.sample import sampling_keys
from streamgas.gas.snapshot import Snapshot
from streamgas.settings import ModelSettings

_SURELY_SENT = 16  # points since the last update, which are to be labelled even if they are strays
_SETTLED_AGAIN = 4096  # points since a cluster last forgot any, after which it counts as still
_NEARLY_ALL = 0.95
_ALWAYS_KEPT = (
    32  # of the newest points, unless they have faded, so that there is something to cluster
)


class Present(NamedTuple):
    """A snapshot with all its nodes, but only its current points, in order of node."""

    snapshot: Snapshot
    state: NodeState
    weights: np.ndarray  # how many points each stands for, and at least itself
    faded: np.ndarray  # each one's part of its node's mass
    by_age: np.ndarray  # the rows, newest first

    def find_drift(self, cluster: np.ndarray) -> tuple[np.ndarray, float]:
        """Return for each node the age from which its points are stale, and the mean drift.

        Moving clusters that touch are tested again as one, and share the result. That test is the
        keener, and a border is judged fairly only between points of like age.
        """
        snapshot, sample = self.snapshot, self.snapshot.sample
        timeline = Timeline.of(sample, self.by_age, cluster)
        ages, changes, has_moved = self._test(timeline, cluster)
        if (is_moving := (ages != STEADY) | has_moved).any():
            body = touching(snapshot, np.where(is_moving, cluster, NOISE))
            body[~is_moving & (cluster != NOISE)] = NOISE
            jointly, joint_changes, _ = self._test(Timeline.of(sample, self.by_age, body), body)
            # They may only be taking turns, so none loses all that it has.
            last = np.minimum(timeline.starts[:-1] + SHORTEST_MEMORY, timeline.starts[1:]) - 1
            least = np.append(sample.age[timeline.rows[last]] + 1, 0)[cluster]
            ages = np.where(jointly != STEADY, np.maximum(jointly, least), ages)
            changes = np.maximum(changes, joint_changes)
            # A partition that is behind may yet bring more of the same.
            is_due = (sample.lag < snapshot.lateness) & (sample.age < LONGEST_TURN)
            ages = np.maximum(ages, sample.age[is_due].max(initial=0) + 1)
        return ages, float(np.average(changes[sample.node], weights=self.weights))

    def _test(self, timeline: Timeline, label: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return by node what `find_drift` says of its group, and whether that has lately moved."""
        node, count = self.snapshot.sample.node, len(timeline.starts)
        size = np.bincount(label[node] + 1, self.weights, count)[1:]
        short = np.bincount(label[node] + 1, self.weights * (self.state.horizon > 0)[node], count)[
            1:
        ]
        has_moved = (2 * short > size) & (size < _SETTLED_AGAIN)
        ages, changes = find_drift(self.snapshot, timeline, self.weights, has_moved)
        by_group = np.append(ages, STEADY), np.append(changes, 0), np.append(has_moved, False)
        return tuple(each[label] for each in by_group)

    def forgetting(self, ages: np.ndarray) -> "Present":
        """Drop for good each node's points from its entry in `ages` on."""
        seen, sample = self.snapshot.points_seen, self.snapshot.sample
        horizon = np.maximum(self.state.horizon, seen - np.minimum(ages, seen))
        stretch = np.where(horizon > 0, seen - horizon, STEADY)
        weights = np.minimum(sample.weights_since(self.faded, stretch), self.weights)
        state = self.state._replace(horizon=horizon)
        return self._replace(state=state, weights=weights).keeping(weights > 0)

    def keeping(self, stays: np.ndarray) -> "Present":
        """Return only the marked points."""
        if stays.all():
            return self
        return self._replace(
            snapshot=replace(self.snapshot, sample=self.snapshot.sample.take(stays)),
            weights=self.weights[stays],
            faded=self.faded[stays],
            by_age=(np.cumsum(stays) - 1)[self.by_age[stays[self.by_age]]],
        )

    def latest(self, most: int) -> np.ndarray:
        """Return the rows of up to `most` of the newest points, as far back as few are missing.

        The gas drops strays first, so further back its points would understate the noise.
        """
        rows = self.by_age[:most]
        is_whole = np.arange(len(rows)) >= _NEARLY_ALL * self.snapshot.sample.age[rows]
        return rows[: max(np.flatnonzero(is_whole).max(initial=0) + 1, most // 4)]

    def memory(self) -> np.ndarray:
        """Return, by node, how many of the stream's points its weights cover."""
        seen, total = self.snapshot.points_seen, self.snapshot.mass.sum() + self.snapshot.stray_mass
        return np.clip(
            np.where(self.state.horizon > 0, seen - self.state.horizon, total), 1, max(total, 1)
        )

    def masses(self) -> np.ndarray:
        """Return the points' masses. Where the memory is short, they are scaled up to match."""
        node, total = self.snapshot.sample.node, self.snapshot.mass.sum() + self.snapshot.stray_mass
        scaled = self.weights * (total / self.memory())[node]
        return np.where(self.state.horizon[node] > 0, scaled, self.faded) + 1e-30


def select_present(
    snapshot: Snapshot, state: NodeState, settings: ModelSettings, last_update: int
) -> Present:
    """Drop what has faded under a stated half-life, or under `auto` what has drifted or stopped.

    `last_update` is the number of points seen then.
    """
    if (np.diff(snapshot.sample.node) < 0).any():
        order = np.argsort(snapshot.sample.node, kind="stable")
        snapshot = replace(snapshot, sample=snapshot.sample.take(order))
    sample, seen = snapshot.sample, snapshot.points_seen
    faded, by_age = sample.weights(snapshot.mass), np.argsort(sample.age)
    present = Present(snapshot, state, np.maximum(faded, 1), faded, by_age)
    if settings.half_life == "auto":
        present = present.forgetting(np.full(len(state.ids), STEADY))
        present = _without_stopped(present, seen - last_update)
    else:
        present = present._replace(state=state._replace(horizon=np.zeros_like(state.horizon)))
        if settings.half_life != "never":
            present = _without_faded(present, settings)
    state = present.state
    has_points = np.bincount(present.snapshot.sample.node, minlength=len(state.ids)) > 0
    # Until more points come, a cluster also keeps the trail that it had at the last update.
    stays = has_points | ((seen == last_update) & np.isin(state.cluster, state.cluster[has_points]))
    return present._replace(state=state._replace(cluster=np.where(stays, state.cluster, NOISE)))


def _without_faded(present: Present, settings: ModelSettings) -> Present:
    """Keep all points of the last half-life, and older ones by chance, as their weight falls.

    Silence thins nothing, or it would break clusters up. Each goes whole, with its newest point.
    """
    sample, seconds = present.snapshot.sample, settings.half_life_seconds
    half_lives = sample.lag / seconds if seconds else sample.age / (settings.half_life_points or 1)
    before_silence = half_lives - half_lives.min()
    keys = sampling_keys(present.snapshot.points_seen - sample.age, int(settings.random_state))
    stays = keys < 2 * 0.5**before_silence
    stays[present.by_age[:_ALWAYS_KEPT]] = True
    stays &= before_silence <= FADED
    cluster, is_recent = present.state.cluster[sample.node], half_lives <= FADED
    stays &= is_recent | np.isin(cluster, cluster[stays & is_recent & (cluster != NOISE)])
    stays[half_lives.argmin()] = True
    present = present.keeping(stays)
    faded = present.snapshot.sample.weights(present.snapshot.mass)
    return present._replace(weights=np.maximum(faded, 1), faded=faded)


def _without_stopped(present: Present, new_points: int) -> Present:
    """Drop the clusters that have been silent too long, unless they sent since the last update."""
    snapshot, state = present.snapshot, present.state
    sample, cluster = snapshot.sample, state.cluster
    timeline = Timeline.of(sample, present.by_age, cluster)
    count, is_member = len(timeline.starts) - 1, cluster != NOISE
    label = cluster[sample.node] + 1

    def by_cluster(values: np.ndarray) -> np.ndarray:
        weights = snapshot.mass + 1e-300
        totals = np.bincount(cluster + 1, weights, count + 1)[1:] + 1e-300
        sums = [np.bincount(cluster + 1, weights * each, count + 1)[1:] for each in values.T]
        return np.column_stack(sums) / totals[:, None]

    masses = np.bincount(label, present.masses(), count + 1)
    pause, was_silent = by_cluster(state.pause), by_cluster(state.silence)
    memory = np.maximum(by_cluster(present.memory()[:, None])[:, 0], 1)
    silence, is_over = measure_silence(snapshot, timeline, masses[1:] / masses.sum(), memory, pause)
    sent = np.bincount(label, present.weights * (sample.age < new_points), count + 1)[1:]
    has_sent = (silence[:, 0] < new_points) | (sent >= _SURELY_SENT)
    pause = np.where(has_sent[:, None], np.maximum(pause, was_silent), pause)
    has_stopped = np.append(is_over & ~has_sent & (new_points > 0), False)[cluster]
    has_stopped &= not has_stopped[sample.node].all()

    # A node that has no cluster goes on counting, so that one which comes back knows its pause.
    node_silence, node_pause = state.silence.copy(), state.pause.copy()
    node_silence[is_member] = silence[cluster[is_member]]
    node_pause[is_member] = pause[cluster[is_member]]
    is_asleep = ~is_member & (state.horizon > 0) & (state.silence[:, 0] > 0)
    is_asleep &= np.bincount(sample.node, minlength=len(cluster)) == 0
    elapsed = sample.lag[sample.age < new_points].max(initial=0)
    node_silence[is_asleep] += new_points, elapsed
    state = state._replace(silence=node_silence, pause=node_pause)
    return present._replace(state=state).forgetting(np.where(has_stopped, 0, STEADY))
