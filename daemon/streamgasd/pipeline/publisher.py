"""Shard 0's second job: cluster the union of the shards' gases, and say what changed."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamgas import ClusterGraph, Tracker, Update, point_kind
from streamgasd.decoding.layout import Layout
from streamgasd.kafka import graph_messages
from streamgasd.kafka.graph_messages import PublishedGraph
from streamgasd.kafka.topics import ManagedTopic
from streamgasd.pipeline import outputs
from streamgasd.pipeline.joining import ShardJoiner
from streamgasd.pipeline.outbox import Outbox
from streamgasd.pipeline.peers import ShardView
from streamgasd.pipeline.shared_state import SharedState
from streamgasd.state.checkpoint import Part, Parts
from streamgasd.state.restoring import Restored

GRAPH_BYTES_PER_SECOND = 512 << 10
_BYTES_PER_VALUE = 4
_FADING_STEP = 1 / 8  # half-lives of silence between two updates
_GAP_STEP = 4.01  # half-lives into a gap: by then a live run's clusters of vectors have died


class GraphRateLimiter:
    """A token bucket for NAME.graph: a base rate, plus as many bytes as the points learned.

    `clock` gives the time in seconds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._then = clock, clock()
        self._deficit = 0.0
        self._last_size = 0

    def refill(self, size: int) -> None:
        """Credit `size` bytes of learned points, and the base rate since the last call."""
        now = self._clock()
        credit = size + (now - self._then) * GRAPH_BYTES_PER_SECOND
        self._deficit, self._then = max(0.0, self._deficit - credit), now

    def allows(self, urgent: bool) -> bool:
        """Tell whether a graph may go out now. An `urgent` one may borrow from the next ones."""
        return self._deficit <= (2 * self._last_size if urgent else 0)

    def consume(self, size: int) -> None:
        """Charge for a graph of `size` bytes that was sent."""
        # Graphs that could not wait must not silence the topic for long.
        self._deficit, self._last_size = min(self._deficit + size, 3 * size), size


class Publisher:
    """Clusters all the shards' snapshots, and puts the updates, events and graphs in `outbox`.

    It resumes the tracker in `restored`. `topics` holds the output topics by suffix, and `names`
    returns the names that people have given, by id. After a failed commit it is ahead of what
    subscribers saw, so it is dropped with its shard.
    """

    def __init__(
        self,
        shared: SharedState,
        restored: Restored,
        topics: Mapping[str, ManagedTopic],
        outbox: Outbox,
        names: Callable[[], dict[int, str]] = dict,
    ) -> None:
        self._shared, self._topics, self._outbox, self._names = shared, topics, outbox, names
        self._tracker, self._joiner = restored.tracker, ShardJoiner()
        head, parts = restored.checkpoint
        self._digest, self._history_period = head.published, head.history_period
        self._parts = {name: part for name, part in parts.items() if name == "tracker"}
        self._unstored: Tracker | None = None
        # As subscribers have it, and so what labels points
        self.graph: PublishedGraph | None = None
        self._unsent: PublishedGraph | None = None
        self._uncommitted: list[tuple[dict[str, Any], ClusterGraph]] = []
        self._limiter = GraphRateLimiter()
        self._points_seen = 0
        self._silence = 0.0  # seconds, by which the last update had faded

    @property
    def newest_graph(self) -> ClusterGraph | None:
        """The last update's graph, whether or not it has been sent."""
        return self._tracker.graph

    def counts(self) -> dict[str, Any]:
        """Return the publisher's fields of the checkpoint's head.

        While a graph is unsent the digest is left empty, so that a restart publishes again.
        """
        return {
            "sequence": self._tracker.sequence,
            "next_id": self._tracker.next_id,
            "published": "" if self._unsent else self._digest,
            "history_period": self._history_period,
        }

    def parts(self) -> Parts:
        """Return the publisher's parts of the checkpoint."""
        if self._unstored:
            self._parts, self._unstored = {"tracker": Part.of(self._unstored.to_bytes())}, None
        return self._parts

    def publish(self, views: Sequence[ShardView], needs_graph: bool) -> Update | None:
        """Cluster anew if the points, settings or names have changed, or if silence has faded them.

        With `needs_graph`, the graph is sent whatever the rate limit says.
        """
        model, before = self._shared.settings.model, self._tracker.graph
        seen = [view.snapshot.points_seen for view in views]
        covered = [shard for shard, count in enumerate(seen) if count]
        renamed, names = self._rename(), sorted(self._tracker.names.items())
        digest = hashlib.sha256(repr((seen, model, *names)).encode()).hexdigest()[:16]
        if not covered:
            return None
        silence = self._silence_in(views, has_news=digest != self._digest)
        if digest == self._digest and not self._has_faded_by(silence):
            if self.graph is None and before:
                self.graph = PublishedGraph(before, covered)
            self._limiter.refill(0)
            if needs_graph or self._limiter.allows(urgent=True):
                self._send_graph()
            return None
        recut, self._digest, self._silence = self._tracker.settings != model, digest, silence
        update = self._cluster(views, silence)
        self._unsent = PublishedGraph(update.graph, covered)
        is_string = point_kind(model.metric).has_string_nodes
        width = 0 if is_string else update.graph.space.width or 0
        self._limiter.refill((update.points_seen - self._points_seen) * width * _BYTES_PER_VALUE)
        self._points_seen = update.points_seen
        new_ids = any(event["type"] != "moved" for event in update.events)
        is_stale = self.graph is None or self.graph.shards != covered
        is_stale = is_stale or new_ids or _ids_differ(before, update.graph)
        if needs_graph or recut or renamed or is_stale or self._limiter.allows(urgent=False):
            self._send_graph()
        elif update.events:
            self._store_tracker()
        self._announce(update)
        return update

    def on_commit(self) -> Callable[[], None]:
        """Return what shows this process the updates so far, once their commit has succeeded."""
        graph, updates, self._uncommitted = self.graph, self._uncommitted, []

        def show() -> None:
            if graph:
                self._shared.set_graph_if_newer(graph)
            for message, its_graph in updates:
                self._shared.status.published(message, its_graph)

        return show

    def _rename(self) -> bool:
        """Give the tracker any new names, and tell whether there were some."""
        before = self._tracker.names
        for cluster, text in self._names().items():
            if before.get(cluster, "") != text:
                with suppress(ValueError):  # the cluster is gone for good
                    self._tracker.name(cluster, text)
        return self._tracker.names != before

    def _silence_in(self, views: Sequence[ShardView], has_news: bool) -> float:
        """Return for how long the stream has gone on without a point, if that makes it fade."""
        half_life, heads = self._shared.settings.model.half_life_seconds, [v.head for v in views]
        if not half_life:
            return 0.0
        if all(head.idle for head in heads):
            return max(time.time() - max(head.silent_since for head in heads), 0.0)
        resumes = [head.turn.resumes_at if head.turn else None for head in heads if head.behind]
        if has_news or not resumes or None in resumes:
            return 0.0
        gap = min(filter(None, resumes)) - max(view.snapshot.time for view in views)
        return _GAP_STEP * half_life if gap > _GAP_STEP * half_life else 0.0

    def _has_faded_by(self, silence: float) -> bool:
        graph, half_life = self._tracker.graph, self._shared.settings.model.half_life_seconds
        if not (graph and len(graph.mass) and half_life):
            return False
        return silence - self._silence >= _FADING_STEP * half_life

    def _cluster(self, views: Sequence[ShardView], silence: float) -> Update:
        started, model = time.perf_counter(), self._shared.settings.model
        schema = next(filter(None, (view.schema for view in views)), None)
        known = self._tracker.graph.features if self._tracker.graph else None
        snapshot = self._joiner.join(views, model)
        self._tracker.settings = model
        update = self._tracker.update(
            snapshot.after(silence, model) if silence else snapshot,
            Layout.from_dict(schema).features if schema else known,
        )
        self._shared.status.reclustered(time.perf_counter() - started)
        return update

    def _announce(self, update: Update) -> None:
        name, publish = self._shared.settings.name, self._shared.settings.publish
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = {"schema": 1, "name": name, "sequence": update.sequence, "time": now}
        message |= update.to_dict(publish.levels) | {"next_id": self._tracker.next_id}
        self._uncommitted.append((message, update.graph))
        self._outbox.add("events", outputs.events(message, self._topics["events"].payload))
        for suffix in ("clusters", "history")[: 1 + self._opens_period(update.stream_time or 0)]:
            value = outputs.bounded_update(message, self._topics[suffix].payload)
            self._outbox.add(suffix, [(name.encode(), value)])

    def _opens_period(self, stream_time: float) -> bool:
        """Tell whether this is the first update in its period of the history, and note it."""
        length, last = self._shared.settings.publish.history, self._history_period
        if length is None:
            return False
        period = stream_time // length * length
        # A step back by one is only the end of a silence. A longer one undoes a wrong leap.
        if last is not None and last - length <= period <= last:
            return False
        self._history_period = period
        return True

    def _send_graph(self) -> None:
        if self._unsent is None:
            return
        self.graph, self._unsent = self._unsent, None
        name, limit = self._shared.settings.name, self._topics["graph"].payload
        messages = graph_messages.encode(name, self.graph, limit)
        self._limiter.consume(sum(len(value or b"") for _, value in messages))
        self._outbox.add("graph", messages)
        self._store_tracker()

    def _store_tracker(self) -> None:
        """It holds the graph, so it is paced with it. Without events an older one does as well."""
        self._unstored = self._tracker.copy()


def _ids_differ(old: ClusterGraph | None, new: ClusterGraph) -> bool:
    def ids(graph: ClusterGraph) -> set[int]:
        return set(np.concatenate([[-1], *graph.levels.values()]).tolist())

    return old is None or ids(old) != ids(new)
