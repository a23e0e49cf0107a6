"""Kills, freezes, broker restarts and vanishing input. The long forms are in benchmarks/."""

import os
import random
import signal
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from support.audit import EVERY_OUTPUT, Load, audit
from support.deployment import blobs, eventually, ids
from support.kafka import Broker, free_port, require_kafka

GAPS = "streamgas_offset_gaps_total"


@pytest.fixture(scope="module")
def own_broker():
    require_kafka()
    with Broker("group.min.session.timeout.ms=1000") as broker:
        yield broker


def make_progress(daemon):
    updates = len(daemon.records("clusters"))
    daemon.until(lambda: len(daemon.records("clusters")) >= updates + 2)


def test_kills_and_a_broker_restart_lose_nothing_and_repeat_nothing(deploy, client, own_broker):
    daemon = deploy(2, own_broker.address, publish=EVERY_OUTPUT | {"interval": "50ms"})
    chance = random.Random(0)
    with Load(daemon, per_second=1000) as load:
        for restart in (False, True, False):
            if daemon.replicas:
                time.sleep(chance.uniform(0, 0.1))
                daemon.replicas[-1].kill()
            replica = daemon.start()
            make_progress(daemon)
            if restart:
                own_broker.stop()
                own_broker.start()
                make_progress(daemon)
    audit(daemon, load)
    replica.stop()


def test_a_frozen_broker_fails_health_until_it_thaws(deploy, client, own_broker):
    daemon = deploy(1, own_broker.address, kafka={"timeout": "2s"}, publish={"assignments": True})
    replica = daemon.start()
    with Load(daemon) as load:
        make_progress(daemon)
        own_broker.send_signal(signal.SIGSTOP)
        try:
            replica.until(lambda: replica.get("/-/healthy")[0] == 503)
            assert "Stalled" in replica.get("/-/healthy")[1]
        finally:
            own_broker.send_signal(signal.SIGCONT)
    audit(daemon, load)
    replica.until(lambda: replica.get("/-/healthy")[0] == 200)


def test_it_waits_for_an_absent_broker_and_stops_when_told(deploy, client):
    replica = deploy(0, f"127.0.0.1:{free_port()}").start()
    replica.says("Waiting: Cannot reach the broker")
    assert replica.get("/-/ready")[0] == 503
    replica.stop()


def test_input_deleted_unread_is_reported(deploy, client):
    daemon = deploy()
    daemon.send(blobs(1000)[0])
    replica = daemon.start()
    daemon.update(points_seen=1000)
    replica.stop()
    daemon.send(blobs(500)[0])
    for deleted in daemon.admin.delete_records([TopicPartition(daemon.topic, 0, 1300)]).values():
        deleted.result()

    replica = daemon.start()
    daemon.update(points_seen=1200)
    assert "offsets 1000 to 1299 were deleted" in replica.log
    assert replica.metric(GAPS) == 1


def test_new_partitions_are_read_and_a_recreated_topic_is_reported(deploy, client):
    daemon = deploy(kafka={"session_timeout": "30s"})
    daemon.send(blobs(1000)[0])
    replica = daemon.start()
    before = daemon.update(points_seen=1000)
    daemon.admin.create_partitions([NewPartitions(daemon.topic, 2)])[daemon.topic].result()
    daemon.producer.list_topics(daemon.topic)
    daemon.send(blobs(400)[0], partitions=(0, 1))
    daemon.update(points_seen=1400)
    assert replica.metric(GAPS) == 0

    # Frozen, it cannot see the topic's absence, and its old offsets become valid again.
    replica.signal(signal.SIGSTOP)
    daemon.admin.delete_topics([daemon.topic])[daemon.topic].result()
    eventually(lambda: not daemon.partitions(daemon.topic))
    daemon.create(daemon.topic, 2)
    deploy(partitions=0, input={"topic": daemon.topic}).send(blobs(3000)[0], partitions=(0, 1))
    replica.signal(signal.SIGCONT)
    assert ids(daemon.update(points_seen=4400)) == ids(before)
    assert "was recreated" in replica.log
    assert replica.metric(GAPS) == 1


def test_clustering_slower_than_the_session_costs_nothing(deploy, client, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import time, streamgas\n"
        "quick = streamgas.Tracker.update\n"
        "def slow(self, snapshot, *rest):\n"
        "    time.sleep(4 if snapshot.points_seen == 1000 else 0)\n"
        "    return quick(self, snapshot, *rest)\n"
        "streamgas.Tracker.update = slow\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    daemon = deploy(kafka={"options": {"max.poll.interval.ms": 2000}})
    daemon.send(blobs(1000)[0])
    replica = daemon.start().ready()
    replica.until(lambda: replica.metric("streamgas_points_total") == 1000)
    time.sleep(1)
    daemon.send(blobs(500)[0])
    replica.until(lambda: replica.metric("streamgas_points_total") == 1500)
    assert all(update["points_seen"] < 1000 for update in daemon.read("clusters"))
    daemon.update(points_seen=1500)
    assert replica.log.count("Shard 0 is running") == 1


def test_a_stream_of_nothing_but_rejections_fails_health_and_says_why(deploy):
    daemon = deploy(input={"features": ["x", "y"]})
    daemon.send([{"lat": 1, "lon": 2}] * 300)
    replica = daemon.start()
    assert len(daemon.read("rejected", 300)) == 300
    status, body = replica.get("/-/healthy")
    assert status == 503 and "x is missing" in body and "x is missing" in replica.log
    assert replica.get("/api/clusters")[0] == 503
