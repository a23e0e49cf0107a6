"""Shard 0's second job: cluster the union of the shards' gases, and say what changed."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from streamgas import Snapshot, Update, point_kind
from streamgasd.decoding.layout import Layout
from streamgasd.kafka import graph_messages
from streamgasd.kafka.client import Output
from streamgasd.kafka.graph_messages import PublishedGraph
from streamgasd.kafka.topics import ManagedTopic
from streamgasd.pipeline import outputs
from streamgasd.pipeline.peers import ShardView
from streamgasd.pipeline.shared_state import SharedState
from streamgasd.state.checkpoint import Part
from streamgasd.state.restoring import Restored

GRAPH_BYTES_PER_SECOND = 512 << 10
_BYTES_PER_VALUE = 4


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
    """Clusters all the shards' snapshots, and makes the updates, events and graphs.

    It resumes the tracker in `restored`. `topics` holds the output topics by suffix, and `peers`
    returns the other shards' views. After a failed commit it is ahead of what subscribers saw, so
    it is dropped with its shard.
    """

    def __init__(
        self,
        shared: SharedState,
        restored: Restored,
        topics: Mapping[str, ManagedTopic],
        peers: Callable[[], list[ShardView]],
    ) -> None:
        self._shared, self._topics, self._peers = shared, topics, peers
        self._tracker = restored.tracker
        self._digest = restored.checkpoint.head.published
        self.parts = {n: part for n, part in restored.checkpoint.parts.items() if n == "tracker"}
        self.graph: PublishedGraph | None = (
            None  # as subscribers have it, and so what labels points
        )
        self._unsent: PublishedGraph | None = None
        self._uncommitted: tuple[dict[str, Any], Update] | None = None
        self._limiter = GraphRateLimiter()
        self._points_seen = 0

    def counts(self) -> dict[str, Any]:
        """Return the publisher's fields of the checkpoint's head.

        While a graph is unsent the digest is left empty, so that a restart publishes again.
        """
        tracker, published = self._tracker, "" if self._unsent else self._digest
        return {"sequence": tracker.sequence, "next_id": tracker.next_id, "published": published}

    def publish(self, own: ShardView, final: bool) -> list[Output]:
        """Return the messages to commit, clustering anew if the points or settings have changed.

        `own` is shard 0's view. The `final` commit sends the graph whatever the rate limit says.
        """
        views, model = [own, *self._peers()], self._shared.settings.model
        seen = [view.snapshot.points_seen for view in views]
        covered = [shard for shard, count in enumerate(seen) if count]
        digest = hashlib.sha256(repr((seen, model)).encode()).hexdigest()[:16]
        if not covered:
            return []
        if digest == self._digest:
            if self.graph is None and self._tracker.graph:
                self.graph = PublishedGraph(self._tracker.graph, covered)
            self._limiter.refill(0)
            return self._send_graph() if final or self._limiter.allows(urgent=True) else []
        recut, self._digest = self._tracker.settings != model, digest
        update = self._cluster(views)
        messages = self._announce(update)
        self._unsent = PublishedGraph(update.graph, covered)
        width = 0 if point_kind(model.metric).has_string_nodes else update.graph.nodes.shape[1]
        self._limiter.refill((update.points_seen - self._points_seen) * width * _BYTES_PER_VALUE)
        self._points_seen = update.points_seen
        new_ids = any(event["type"] != "moved" for event in update.events)
        new_shards = self.graph is None or self.graph.shards != covered
        if final or recut or new_ids or new_shards or self._limiter.allows(urgent=False):
            return self._send_graph() + messages
        if update.events:
            self._store_tracker()
        return messages

    def committed(self) -> None:
        """Show the last update and graph to this process, now that their commit has succeeded."""
        if self.graph:
            self._shared.set_graph_if_newer(self.graph)
        if self._uncommitted:
            message, update = self._uncommitted
            self._shared.status.published(message, update.graph)
            self._uncommitted = None

    def _cluster(self, views: Sequence[ShardView]) -> Update:
        started, settings = time.perf_counter(), self._shared.settings
        snapshots, idle, schemas = zip(*views, strict=True)
        schema = next(filter(None, schemas), None)
        known = self._tracker.graph.features if self._tracker.graph else None
        self._tracker.settings = settings.model
        update = self._tracker.update(
            Snapshot.join(snapshots, settings.model, idle),
            Layout.from_dict(schema).features if schema else known,
        )
        self._shared.status.reclustered(time.perf_counter() - started)
        return update

    def _announce(self, update: Update) -> list[Output]:
        name = self._shared.settings.name
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = {"schema": 1, "name": name, "sequence": update.sequence, "time": now}
        message |= update.to_dict() | {"next_id": self._tracker.next_id}
        self._uncommitted = (message, update)
        clusters, events = self._topics["clusters"], self._topics["events"]
        value = outputs.bounded_update(message, clusters.payload)
        return [
            Output(events.name, 0, outputs.events(message)),
            Output(clusters.name, 0, [(name.encode(), value)]),
        ]

    def _send_graph(self) -> list[Output]:
        if self._unsent is None:
            return []
        topic = self._topics["graph"]
        self.graph, self._unsent = self._unsent, None
        messages = graph_messages.encode(self._shared.settings.name, self.graph, topic.payload)
        self._limiter.consume(sum(len(value or b"") for _, value in messages))
        self._store_tracker()
        return [Output(topic.name, 0, messages)]

    def _store_tracker(self) -> None:
        """It holds the graph, so it is paced with it. Without events an older one does as well."""
        self.parts = {"tracker": Part.of(self._tracker.to_bytes())}
