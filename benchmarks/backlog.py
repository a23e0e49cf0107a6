"""What it costs to cluster a backlog along the way, and in the order of its timestamps.

    python -m benchmarks.backlog [--quick]

The peer is the last commit that did neither, so this needs git's history. Each reads the whole of
a steady backlog of 8-D points. The clock runs from the first message read to the last.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.support.deployment import CLIENTS
from tests.support.kafka import Broker

from benchmarks.daemon import FLOAT32, POINTS, Backlog, fill
from benchmarks.report import Row, main

BEFORE = "94557e2"
TARGET = 0.8
CPU = "process_cpu_seconds_total"
# Millions of points for each client, partitions, whether they are packed, and further settings
CASES: dict[str, tuple[tuple[float, float], int, bool, dict]] = {
    "JSON": ((2, 8), 1, False, {}),
    "JSON, six partitions": ((2, 8), 6, False, {}),
    "JSON, six partitions, four shards": ((2, 8), 6, False, {"shards": 4}),
    "JSON with assignments": ((0.8, 4), 1, False, {"publish": {"assignments": True}}),
    "1,000 float32 points a message": ((30, 30), 1, True, {"input": FLOAT32}),
}


def code_of(commit: str, folder: str) -> list[str]:
    """Return the prefix for a command that runs the code of another commit."""
    command = ["git", "-C", str(Path(__file__).parents[1]), "archive", commit, "engine", "daemon"]
    subprocess.run(["tar", "-x", "-C", folder], input=subprocess.check_output(command), check=True)
    return ["env", f"PYTHONPATH={folder}/engine{os.pathsep}{folder}/daemon"]


def rates(backlog: Backlog, client: str, prefix: Sequence[str], sections: dict) -> list[float]:
    """Return the points read in a second, and in a second of the daemon's CPU time."""
    with backlog.daemon(client, **sections) as daemon:
        replica = daemon.start(prefix)

        def reading() -> tuple[float, float, float]:
            lines = [line.split() for line in replica.get("/metrics")[1].splitlines()]
            points, cpu = (
                sum(float(line[-1]) for line in lines if line[0].startswith(name))
                for name in (POINTS, CPU)
            )
            return points, time.perf_counter(), cpu

        first = replica.until(lambda: (now := reading())[0] and now)
        last = replica.until(lambda: (now := reading())[0] >= backlog.points and now, 600)
    return [(last[0] - first[0]) / (last[at] - first[at]) for at in (1, 2)]


def rows(quick: bool) -> Iterator[Row]:
    with Broker() as broker, tempfile.TemporaryDirectory() as folder:
        before = code_of(BEFORE, folder)
        for name, (millions, partitions, packed, sections) in CASES.items():
            for client, size in zip(CLIENTS, millions, strict=True):
                points = int(size * 5 / (2 if quick else 1)) * 200_000
                backlog = fill(broker.address, folder, points, packed, partitions)
                ours, theirs = (rates(backlog, client, each, sections) for each in ((), before))
                path = f"Backlog, {name}, {client}"
                yield Row(path, ours[0], "points/s", BEFORE, theirs[0], TARGET)
                yield Row("The same, by CPU time", ours[1], "points/s", BEFORE, theirs[1])


if __name__ == "__main__":
    main(rows)
