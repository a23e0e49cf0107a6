"""The daemon on real Apache Kafka, with checkpoints, clustering and metrics on, beside its peers.

    python -m benchmarks.daemon [--quick]

Each reads a backlog of 8-D points into 256 nodes. "One core" pins the daemon or the peer to one
core and leaves the broker free; "two cores" pins it to two.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import orjson
from tests.support.deployment import Deployment, Replica
from tests.support.kafka import Broker

from benchmarks.daemon_peers import NODES, WIDTH, sample
from benchmarks.report import Row, main

POINTS = "streamgas_points_total"
FLOAT32 = {"format": "float32", "dimensions": WIDTH}


class Backlog(NamedTuple):
    address: str
    folder: str
    topic: str
    points: int

    def daemon(self, client: str, input: dict | None = None, **sections: object) -> Deployment:
        source = {"topic": self.topic, **(input or {})}
        model, kafka = {"max_nodes": NODES}, {"client": client}
        return Deployment(
            self.address, self.folder, 0, kafka=kafka, input=source, model=model, **sections
        )


def json_messages() -> list[bytes]:
    return [orjson.dumps(row) for row in sample(200_000).round(9).tolist()]


def fill(address: str, folder: str, points: int, packed: bool, partitions: int = 1) -> Backlog:
    if packed:
        messages = [rows.tobytes() for rows in np.split(sample(200_000).astype("<f4"), 200)]
    else:
        messages = json_messages()
    with Deployment(address, folder, partitions) as source:
        for _ in range(points // 200_000):
            for index, message in enumerate(messages):
                source.producer.produce(source.topic, message, partition=index % partitions)
                if index % 50_000 == 0:
                    source.producer.flush()
        source.producer.flush()
    return Backlog(address, folder, source.topic, points)


def pinned(cores: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def watch(replica: Replica, total: int, seconds: float) -> Iterator[tuple[float, float]]:
    """Yield times and counts while the backlog lasts, from its first update on."""
    replica.until(lambda: replica.metric("streamgas_updates_total"))
    deadline = time.perf_counter() + seconds
    while (count := replica.metric(POINTS)) < total and time.perf_counter() < deadline:
        yield time.perf_counter(), count
        time.sleep(0.2)


def our_rate(backlog: Backlog, cores: int, client: str, seconds: float, **sections: dict) -> float:
    with backlog.daemon(client, **sections) as daemon:
        first, *_, last = watch(daemon.start(pinned(cores)), backlog.points, seconds)
    return (last[1] - first[1]) / (last[0] - first[0])


def peer_rate(backlog: Backlog, cores: int, peer: str, points: int) -> float:
    arguments = [peer, backlog.address, backlog.topic, str(min(points, backlog.points))]
    command = [*pinned(cores), sys.executable, "-m", "benchmarks.daemon_peers", *arguments]
    return float(subprocess.check_output(command))


def delay(backlog: Backlog, client: str, per_second: float, seconds: float) -> float:
    """Return the p99 of the time from producing a point to reading an update that counts it."""
    messages, burst = itertools.cycle(json_messages()), int(per_second / 100)
    sent: list[float] = []  # the time of each burst
    kafka, model = {"client": client}, {"max_nodes": NODES}
    with Deployment(backlog.address, backlog.folder, kafka=kafka, model=model) as daemon:

        def produce() -> None:
            started = time.perf_counter()
            for index in range(int(seconds * 100)):
                time.sleep(max(0.0, started + index / 100 - time.perf_counter()))
                sent.append(time.perf_counter())
                for message in itertools.islice(messages, burst):
                    daemon.producer.produce(daemon.topic, message)
            daemon.producer.flush()

        daemon.send(sample(burst))
        daemon.start()
        daemon.update(points_seen=burst)
        producer = threading.Thread(target=produce)
        producer.start()
        delays: list[float] = []
        while len(delays) < int(seconds * 100):
            counted = json.loads(daemon.records("clusters")[-1].value())["points_seen"] // burst - 1
            delays += [time.perf_counter() - moment for moment in sent[len(delays) : counted]]
        producer.join()
    return float(np.percentile(delays, 99))


def json_rows(
    backlog: Backlog, client: str, seconds: float, cores: tuple[int, ...]
) -> Iterator[Row]:
    peer, name, target, points = {
        "kafka-python": ("bare_poll", "kafka-python that only polls", 0.85, 800_000),
        "confluent-kafka": ("hand_written", "confluent, orjson, MiniBatchKMeans", 2, 2_000_000),
    }[client]
    for count in cores:
        ours = our_rate(backlog, count, client, seconds)
        theirs = peer_rate(backlog, count, peer, points)
        yield Row(
            f"Daemon, JSON, {client}, {count} core(s)", ours, "points/s", name, theirs, target
        )
    assigning = our_rate(backlog, count, client, 1.5 * seconds, publish={"assignments": True})
    yield Row(f"The same with assignments, {count} core(s)", assigning, "points/s")
    yield Row(
        f"p99 from produced point to update, {client}, at {ours / 2:,.0f} points/s, interval 1 s",
        delay(backlog, client, ours / 2, 2 * seconds),
        "s",
    )


def packed_rows(backlog: Backlog, seconds: float, cores: tuple[int, ...]) -> Iterator[Row]:
    for count in cores:
        theirs = peer_rate(backlog, count, "library", 8_000_000)
        for client in ("kafka-python", "confluent-kafka"):
            ours = our_rate(backlog, count, client, seconds, input=FLOAT32)
            path = f"Daemon, 1,000 float32 points a message, {client}, {count} core(s)"
            yield Row(path, ours, "points/s", "our partial_fit", theirs, 0.7)


def rows(quick: bool) -> Iterator[Row]:
    seconds, cores = (2.0, (2,)) if quick else (4.0, (1, 2))
    with Broker() as broker, tempfile.TemporaryDirectory() as folder:
        backlog = fill(broker.address, folder, int(seconds * 2e6) + 2_000_000, packed=False)
        for client in ("kafka-python", "confluent-kafka"):
            yield from json_rows(backlog, client, seconds, cores)
        backlog = fill(broker.address, folder, int(seconds * 8e6) + 12_000_000, packed=True)
        yield from packed_rows(backlog, seconds, cores)


if __name__ == "__main__":
    main(rows)
