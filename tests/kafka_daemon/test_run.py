"""The main path: points in, and updates, assignments and rejections out."""

import json
import signal
from datetime import UTC, datetime

import numpy as np
from confluent_kafka import ConsumerGroupTopicPartitions, Producer
from sklearn.metrics import adjusted_rand_score

from support.deployment import CENTRES, blobs, ids


def test_points_become_clusters_assignments_and_rejections(deploy, client):
    daemon = deploy(partitions=2, publish={"assignments": True})
    points, truth = blobs(3000)
    daemon.send(points, partitions=(0, 1))
    bad = {b"[1,": "malformed", b"[1,2,3]": "wrong_width", None: "tombstone"}
    daemon.send(bad)
    replica = daemon.start()

    update = daemon.update(points_seen=3000)
    centroids = np.array([cluster["centroid"] for cluster in update["clusters"]])
    assert sorted(centroids.round().tolist()) == sorted(CENTRES[:3].tolist())
    labels = {each["id"]: each["cluster"] for each in daemon.read("assignments", 3000)}
    assert adjusted_rand_score(truth, [labels[str(key)] for key in range(3000)]) > 0.95
    assert set(labels.values()) - {-1} == set(ids(update))
    rejected = daemon.read("rejected", 3)
    assert [(each["offset"], each["cause"]) for each in rejected] == list(
        enumerate(bad.values(), start=1500)
    )
    assert [each["payload"] for each in rejected] == ["[1,", "[1,2,3]", None]
    assert {event["type"] for event in daemon.read("events", 3)} == {"born"}
    assert {record.key().decode() for record in daemon.records("clusters")} == {daemon.name}

    replica.until(lambda: replica.get("/api/clusters")[1] and served(replica) == update)
    assert replica.metric("streamgas_points_total") == 3000
    assert replica.get("/-/healthy")[0] == replica.get("/-/ready")[0] == 200
    assert client in replica.log
    group = daemon.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(daemon.name)])
    assert sum(each.offset for each in group[daemon.name].result().topic_partitions) == 3003
    for suffix, policy in {"clusters": "compact", "state": "compact", "events": "delete"}.items():
        assert daemon.topic_config(suffix)["cleanup.policy"] == policy

    daemon.send(points[:1])
    assert daemon.update(points_seen=3001)["sequence"] == update["sequence"] + 1
    replica.stop()
    assert daemon.read("clusters")[-1]["sequence"] == update["sequence"] + 1


def served(replica):
    return json.loads(replica.get("/api/clusters")[1])


def test_sigterm_publishes_the_last_points_and_a_restart_shows_them(deploy, client):
    daemon = deploy(publish={"interval": "1h"})
    daemon.send(blobs(200)[0])
    replica = daemon.start()
    daemon.update(points_seen=200)
    daemon.send(blobs(1300, seed=1)[0])
    replica.until(lambda: replica.metric("streamgas_points_total") == 1500)
    assert len(daemon.read("clusters")) == 1
    replica.stop()
    last = daemon.update(points_seen=1500)

    replica = daemon.start().ready()
    assert served(replica) == last
    replica.stop()
    assert daemon.read("clusters")[-1] == last


def test_it_waits_for_a_missing_input_topic_without_creating_it(deploy, client):
    daemon = deploy(partitions=0)
    replica = daemon.start()
    replica.says(f"The input topic {daemon.topic} does not exist yet")
    assert replica.get("/-/ready")[0] == 503
    assert replica.get("/-/healthy")[0] == 200
    assert daemon.partitions(daemon.topic) == []
    daemon.create(daemon.topic)
    daemon.send(blobs(300)[0])
    daemon.update(points_seen=300)


def test_start_latest_is_decided_once_and_a_time_skips_what_is_older(deploy, client):
    daemon = deploy(input={"start": "latest"})
    daemon.send(blobs(100)[0])
    daemon.start().ready().stop()
    moment = datetime.now(UTC)
    daemon.send(blobs(200)[0])
    replica = daemon.start()
    daemon.update(points_seen=200)
    replica.stop()

    later = deploy(partitions=0, input={"topic": daemon.topic, "start": moment.isoformat()})
    later.start()
    later.update(points_seen=200)


def test_aborted_input_is_not_learned_and_leaves_no_lag(deploy, client):
    daemon = deploy()
    producer = Producer({"bootstrap.servers": daemon.address, "transactional.id": daemon.topic})
    producer.init_transactions()
    for count, finish in ((300, producer.commit_transaction), (50, producer.abort_transaction)):
        producer.begin_transaction()
        for point in blobs(count)[0].tolist():
            producer.produce(daemon.topic, json.dumps(point))
        producer.flush()
        finish()
    replica = daemon.start()
    daemon.update(points_seen=300)

    def committed():
        request = [ConsumerGroupTopicPartitions(daemon.name)]
        group = daemon.admin.list_consumer_group_offsets(request)[daemon.name].result()
        return [each.offset for each in group.topic_partitions]

    replica.until(lambda: committed() == [352])  # with the two transactions' markers
    assert replica.metric("streamgas_points_total") == 300


def test_many_point_messages_get_arrays_that_fit_a_small_topic(deploy, client):
    daemon = deploy(input={"format": "float32", "dimensions": 2}, publish={"assignments": True})
    for suffix in ("assignments", "rejected"):
        daemon.create(f"{daemon.name}.{suffix}", max_message_bytes=20_000)
    points = blobs(3001)[0].astype("<f4")
    daemon.send([points[:3000].tobytes(), points[3000].tobytes(), b"\x01" * 900_001])
    daemon.start()
    daemon.update(points_seen=3001)
    daemon.until(lambda: isinstance(daemon.read("assignments", 1)[-1], dict))
    *arrays, single = daemon.read("assignments")
    assert len(arrays) > 1
    assert [(item["id"], item["index"]) for each in arrays for item in each] == [
        ("0", index) for index in range(3000)
    ]
    assert single["id"] == "1"
    (rejected,) = daemon.read("rejected", 1)
    assert (rejected["size"], rejected["truncated"]) == (900_001, True)


def test_strings_are_clustered_and_resumed(deploy):
    daemon = deploy(
        input={"format": "text"}, model={"metric": "edit"}, publish={"assignments": True}
    )
    lines = [f"user {n} logged in".encode() for n in range(300)] + [b"disk is nearly full"] * 300
    daemon.send(lines[::2])
    replica = daemon.start()
    daemon.update(points_seen=300)
    daemon.send(lines[1::2])
    before = daemon.update(points_seen=600)
    replica.kill()
    daemon.start()
    daemon.send(lines[:1])
    assert ids(daemon.update(points_seen=601)) == ids(before)
    assert len(before["clusters"]) == 2
    assert len(daemon.read("assignments", 601)) == 601


def test_sighup_takes_a_new_cut_and_a_bad_file_changes_nothing(deploy):
    daemon = deploy()
    daemon.send(blobs(2000)[0])
    replica = daemon.start()
    first = daemon.update(points_seen=2000)

    daemon.configure(model={"n_clusters": 2}, publish={"assignments": True})
    replica.signal(signal.SIGHUP)
    assert len(daemon.update(points_seen=2000, after=first["sequence"])["clusters"]) == 2

    daemon.configure(model={"n_clusters": 3, "linkage": "wart"})
    replica.signal(signal.SIGHUP)
    replica.says("the old settings stay in force")
    daemon.send(blobs(100, seed=1)[0])
    assert len(daemon.update(points_seen=2100)["clusters"]) == 2
    assert len(daemon.read("assignments", 100)) == 100
    replica.stop()


def test_send_and_check_reach_the_broker(deploy, client):
    daemon = deploy(partitions=0)
    checked = daemon.command("check", "--connect")
    assert "does not exist yet" in checked.stdout + checked.stderr
    file = daemon.folder / "points.csv"
    np.savetxt(file, blobs(500)[0], delimiter=",", header="x,y", comments="")
    assert daemon.command("send", file).returncode == 0
    daemon.start()
    assert daemon.update(points_seen=500)["features"] == ["x", "y"]
