"""Keeping the shards in step through a backlog.

A shard that reaches the end of a stretch, or the horizon, stops and asks for a `Turn` in its
checkpoint. Once every shard that is behind has, the publisher clusters them and answers with a
`Step`, whose horizon is the earliest time at which any of them would next stop.
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec

from streamgasd.kafka.client import Output, Record
from streamgasd.state.checkpoint import Head

log = logging.getLogger(__name__)

PARTITION = 1  # of NAME.shards; partition 0 has the features
_KEY = b"step"


class Step(msgspec.Struct, frozen=True):
    """The publisher's answer to the shards that wait."""

    tickets: list[int]  # by shard: its last turn to be answered
    sequence: int  # of the graph that knows those turns' points
    is_changing: bool
    horizon: float | None  # the stream time up to which shards may learn

    def output(self, topic: str) -> Output:
        """Return the step as a message for NAME.shards."""
        return Output(topic, PARTITION, [(_KEY, msgspec.json.encode(self))])


def last_step(records: Iterable[Record]) -> Step | None:
    """Return the last step among these messages."""
    step = None
    for record in records:
        with suppress(msgspec.DecodeError):
            step = msgspec.json.decode(record.value or b"", type=Step)
    return step


class Coordinator:
    """Tells the publisher of so many `shards` when to cluster, from the shards' heads.

    It waits for a shard that shows no progress for `patience` seconds by `clock`, and no longer.
    """

    def __init__(
        self, shards: int, patience: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._patience, self._clock = patience, clock
        self._tickets = [0] * shards
        self._awaited: dict[int, tuple[Head, float]] = {}  # and since when

    def has_requests(self, heads: Sequence[Head]) -> bool:
        """Tell whether any shard waits for an answer."""
        return any(map(self._waits, range(len(heads)), heads))

    def is_held_up(self, heads: Sequence[Head]) -> bool:
        """Tell whether clustering must wait for a shard that is still on its way."""
        now, before, self._awaited = self._clock(), self._awaited, {}
        is_backlog = any(head.behind and head.running for head in heads)
        for shard, head in enumerate(heads):
            if (head.behind if head.running else is_backlog) and not self._waits(shard, head):
                known = before.get(shard)
                self._awaited[shard] = known if known and known[0] == head else (head, now)
        late = [shard for shard, (_, at) in self._awaited.items() if now - at > self._patience]
        if late:
            log.warning("Going on without shard(s) %s, which make no progress.", late)
        return len(late) < len(self._awaited)

    def pending(self, heads: Sequence[Head]) -> list[Head]:
        """Return the heads with only the turns that are yet to be answered."""
        return [
            head if self._waits(shard, head) else msgspec.structs.replace(head, turn=None)
            for shard, head in enumerate(heads)
        ]

    def answer(self, heads: Sequence[Head], sequence: int, is_changing: bool) -> Step:
        """Answer the turns in `heads`, whose points the graph numbered `sequence` knows."""
        untils = []
        for shard, head in enumerate(heads):
            if head.turn and self._waits(shard, head):
                self._tickets[shard] = head.turn.ticket
                untils += [] if head.turn.until is None else [head.turn.until]
        horizon = min(untils) if untils and len(heads) > 1 else None
        return Step(self._tickets.copy(), sequence, is_changing, horizon)

    def _waits(self, shard: int, head: Head) -> bool:
        return head.turn is not None and head.turn.ticket != self._tickets[shard]
