"""A shard's learner, with the offsets that it has reached and the journal that stores it."""

import logging
import math

import numpy as np

from streamgas import Snapshot
from streamgasd.kafka.client import Offsets
from streamgasd.observability.status import Status
from streamgasd.pipeline.batch import Batch
from streamgasd.pipeline.batching import Schema
from streamgasd.state.checkpoint import Parts, schema_part
from streamgasd.state.journal import Journal
from streamgasd.state.restoring import Restored, check_width

log = logging.getLogger(__name__)

_MOSTLY = 0.5
_POINTS_TO_JUDGE = 1000


class ShardModel:
    """Learns batches from the `restored` model on. It holds exactly the points before `offsets`.

    Late and future points are counted in `status`.
    """

    def __init__(self, restored: Restored, offsets: Offsets, status: Status) -> None:
        self.offsets, self.schema, self._status = offsets, restored.checkpoint.schema, status
        self._learner = restored.learner
        self._journal = Journal(restored.checkpoint.parts)
        self._snapshot: Snapshot | None = None
        self.clock = self._learner.clock()
        self._judged = (self.points_seen, self.clock.late_points)

    @property
    def points_seen(self) -> int:
        """The number of points learned."""
        return self._learner.points_seen

    def presents(self, times: np.ndarray) -> np.ndarray:
        """Return the stream's time before these times, and as it would be after each."""
        clock = self._learner.clock()
        before = times[0] if math.isnan(clock.present) and len(times) else clock.present
        return np.append(before, clock.follow(times))

    def learn(self, batch: Batch, schema: Schema | None, after_gap: bool = False) -> None:
        """Learn a batch's points, and move the offsets past its messages."""
        if schema and batch.point_count:
            check_width(self._learner, schema["width"])
            if after_gap:
                self._learner.trust(float(batch.times[0]))
                self._journal.trust(float(batch.times[0]))
            columns = batch.points(), batch.times, batch.ids, batch.annotations
            self._learner.learn(*columns)
            self._journal.append(*columns)
            self._snapshot = None
            self._count_untimely()
        self.offsets, self.schema = self.offsets | batch.offsets(), schema

    def snapshot(self) -> Snapshot:
        """Return the gas as it stands."""
        self._snapshot = self._snapshot or self._learner.snapshot()
        return self._snapshot

    def parts(self) -> Parts:
        """Return the checkpoint's parts for the model as it stands. Each call is for one commit."""
        return {**self._journal.parts(self._learner), **schema_part(self.schema)}

    def _count_untimely(self) -> None:
        before, now = self.clock, self._learner.clock()
        late, future = (
            now.late_points - before.late_points,
            now.future_points - before.future_points,
        )
        self.clock = now
        self._status.untimely(max(late, 0), max(future, 0))
        if future > 0:
            log.warning(
                "Some timestamps are from the future. Those points count as of the present."
            )
        if (points := self.points_seen - self._judged[0]) >= _POINTS_TO_JUDGE:
            if now.late_points - self._judged[1] > _MOSTLY * points:
                log.warning(
                    "Most points are behind the stream's time, and count as of its present."
                )
            self._judged = (self.points_seen, now.late_points)
