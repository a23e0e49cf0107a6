"""One snapshot of all the shards, at the time that the stream has reached."""

from collections.abc import Sequence
from dataclasses import replace

from streamgas import ModelSettings, Snapshot
from streamgasd.pipeline.peers import ShardView


class ShardJoiner:
    """Joins the shards' snapshots, update after update."""

    def __init__(self) -> None:
        self._present = 0.0
        self._heard: dict[int, tuple[int, float]] = {}  # a shard's points, and the present before

    def join(self, views: Sequence[ShardView], model: ModelSettings) -> Snapshot:
        """Return the union. A shard with nothing to learn up to the present fades."""
        is_backlog = any(view.head.behind for view in views)
        snapshots, idle, early = [], [], []
        for shard, (snapshot, head, _) in enumerate(views):
            if self._heard.get(shard, (None,))[0] != snapshot.points_seen:
                self._heard[shard] = (snapshot.points_seen, self._present)
            if head.behind:
                idle.append(head.turn is not None and not head.turn.is_early)
                early += [snapshot.time] if head.turn and head.turn.is_early else []
            else:
                idle.append(head.idle or is_backlog)
            # A shard whose timestamps lag is silent only since it was last heard.
            time = max(snapshot.time, self._heard[shard][1]) if idle[-1] else snapshot.time
            snapshots.append(replace(snapshot, time=time) if len(views) > 1 else snapshot)
        joined = Snapshot.join(snapshots, model, idle)
        if early and len(views) > 1:  # the stream is whole only up to there
            joined = replace(joined, time=min(max(min(early), self._present), joined.time))
        self._present = joined.time
        return joined
