"""What the shards in one process share."""

from dataclasses import dataclass, field

from streamgasd.kafka.graph_messages import PublishedGraph
from streamgasd.observability.status import Status
from streamgasd.pipeline.steps import Step
from streamgasd.settings import Settings


@dataclass
class SharedState:
    """The settings, the status and the latest graph, which all shards in a process use."""

    settings: Settings  # replaced whole by a reload
    status: Status
    graph: PublishedGraph | None = None  # the last committed one
    step: Step | None = None  # the publisher's last answer to the shards that wait
    lags: dict[int, int] = field(default_factory=dict)  # by shard

    def record_lag(self, shard: int, lag: int) -> None:
        """Note how many offsets `shard` has yet to read, and report the sum over shards."""
        self.lags[shard] = lag
        self.status.lagging(sum(self.lags.copy().values()))

    def set_graph_if_newer(self, published: PublishedGraph) -> None:
        """Keep `published` as the graph that labels points, unless a later one is here."""
        if self.graph is None or published.graph.sequence > self.graph.graph.sequence:
            self.graph = published
