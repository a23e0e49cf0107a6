"""The long fault runs, on real Apache Kafka. Each ends in an audit that fails on any discrepancy.

    python -m benchmarks.faults [--quick]

The full form takes about a quarter of an hour, and the quick one two minutes.
"""

import random
import signal
import tempfile
import time
from collections.abc import Iterator

from tests.support.audit import EVERY_OUTPUT, Load, audit
from tests.support.deployment import CLIENTS, Deployment, Replica, blobs
from tests.support.kafka import Broker

from benchmarks.report import Row, main

OWNED = "streamgas_shards_owned"


def storm(broker: Broker, client: str, shards: int, kills: int, restarts: int) -> Row:
    """Kill replicas at random moments under load. With several shards, freeze some as well."""
    chance = random.Random(shards)
    faults = (
        ["kill"] * kills + ["restart"] * restarts + ["freeze"] * (restarts if shards > 1 else 0)
    )
    chance.shuffle(faults)
    kafka = {"client": client, "session_timeout": "1500ms"}  # so that more kills hit live shards
    publish = EVERY_OUTPUT | {"interval": "250ms"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(
            broker.address, folder, 4, shards=shards, kafka=kafka, publish=publish
        ) as daemon,
    ):
        with Load(daemon, per_second=1000) as load:
            replicas = [daemon.start() for _ in range(min(shards, 2))]
            for number, fault in enumerate(faults):
                # Most faults wait for work to be under way. The rest hit a start or a restore.
                if number % 4 != 3:
                    _await_update(daemon)
                time.sleep(chance.uniform(0, 2 if number % 4 == 3 else 0.3))
                victim = replicas[index := chance.randrange(len(replicas))]
                assert victim.process.poll() is None, victim.log
                if fault == "kill":
                    victim.kill()
                    replicas[index] = daemon.start()
                elif fault == "freeze":
                    _freeze_until_replaced(victim, replicas[1 - index], shards)
                else:
                    broker.stop(chance.choice([signal.SIGTERM, signal.SIGKILL]))
                    broker.start()
        updates = audit(daemon, load)
    told = ", ".join(f"{faults.count(fault)} {fault}s" for fault in sorted(set(faults)))
    path = f"{client}, {shards} shard(s), {told}: {len(updates)} updates audited"
    return Row(path, len(load.good), "points, each once")


def _await_update(daemon: Deployment) -> None:
    count = len(daemon.records("clusters"))
    daemon.until(lambda: len(daemon.records("clusters")) > count + 1)


def _freeze_until_replaced(victim: Replica, other: Replica, shards: int) -> None:
    victim.until(lambda: victim.metric(OWNED) > 0)
    victim.ready().signal(signal.SIGSTOP)
    other.until(lambda: other.metric(OWNED) == shards)
    other.ready()
    victim.signal(signal.SIGCONT)


def take_over(broker: Broker, client: str) -> Iterator[Row]:
    """At default settings, time from a fault to the update that counts a point sent after it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(broker.address, folder, kafka={"client": client}) as daemon,
    ):
        daemon.send(blobs(5000)[0])
        replicas = [daemon.start()]
        for case in ("a lone replica restarts", "a standby takes over", "the owner is frozen"):
            standby = case != "a lone replica restarts"
            if standby:
                replicas.append(daemon.start().ready())
            daemon.until(lambda: sum(each.ready().metric(OWNED) for each in replicas) == 1)
            daemon.send(blobs(1)[0])
            daemon.update(points_seen=daemon.sent)
            owner = max(replicas, key=lambda each: each.metric(OWNED))
            replicas.remove(owner)
            started = time.monotonic()
            owner.signal(signal.SIGSTOP if "frozen" in case else signal.SIGKILL)
            if not standby:
                replicas.append(daemon.start())
            daemon.send(blobs(1)[0])
            daemon.update(points_seen=daemon.sent)
            yield Row(f"{client}: {case}", time.monotonic() - started, "s")


def rows(quick: bool) -> Iterator[Row]:
    kills, restarts = (3, 1) if quick else (50, 5)
    with Broker("group.min.session.timeout.ms=1000") as broker:
        for client in CLIENTS[:1] if quick else CLIENTS:
            yield from take_over(broker, client)
            for shards in (1, 4):
                yield storm(broker, client, shards, kills, restarts)


if __name__ == "__main__":
    main(rows)
