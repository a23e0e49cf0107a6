"""The daemon's CPU time per point as shards are added, all in one replica on real Apache Kafka.

python -m benchmarks.shard_cost [--quick]
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.deployment import CLIENTS
from tests.support.kafka import Broker

from benchmarks.daemon import Backlog, fill, watch
from benchmarks.report import Row, main


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cost(backlog: Backlog, client: str, shards: int, seconds: float) -> Row:
    with backlog.daemon(client, shards=shards) as daemon:
        replica = daemon.start().ready()
        counts = watch(replica, backlog.points, seconds)
        first, *_, last = [(cpu_seconds(replica.process.pid), count) for _, count in counts]
    microseconds = 1e6 * (last[0] - first[0]) / (last[1] - first[1])
    return Row(f"CPU per JSON point, {client}, {shards} shard(s)", microseconds, "µs")


def rows(quick: bool) -> Iterator[Row]:
    seconds = 2.0 if quick else 4.0
    with Broker() as broker, tempfile.TemporaryDirectory() as folder:
        backlog = fill(
            broker.address, folder, int(seconds * 2e6) + 2_000_000, packed=False, partitions=4
        )
        for client in CLIENTS:
            for shards in (1, 2, 4):
                yield cost(backlog, client, shards, seconds)


if __name__ == "__main__":
    main(rows)
