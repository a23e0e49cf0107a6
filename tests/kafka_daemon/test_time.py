"""Backlogs, odd timestamps and silence, and the outputs that are there to be acted on."""

import json
import time
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from support.deployment import CENTRES, blobs, ids
from watchers.schemas import validator

HOUR, DAY = 3600, 86_400


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def labels(daemon):
    """Each point's cluster, in the order that they were sent."""
    found = {int(each["id"]): each["cluster"] for each in daemon.read("assignments", daemon.sent)}
    assert len(daemon.records("assignments")) == len(found) == daemon.sent
    return np.array([found[key] for key in range(daemon.sent)])


def story(daemon):
    return [each for each in daemon.read("events") if each["type"] != "moved"]


def test_a_backlog_from_one_second_has_its_events_and_assignments_to_join(deploy, client):
    publish = {"assignments": True, "anomalies": True, "levels": True, "include": ["who.name"]}
    daemon = deploy(3, input={"features": ["at"]}, publish=publish | {"interval": "1s"})
    points = np.vstack([blobs(4000, seed, CENTRES[[seed]])[0] for seed in (0, 3)]).tolist()
    times = (int(time.time() * 1000) + np.arange(8000) // 10) / 1000
    rows = [{"at": point, "who": {"name": f"n{n}", "age": 1}} for n, point in enumerate(points)]
    daemon.send(rows, partitions=range(3), times=times)
    daemon.start()
    last = daemon.update(points_seen=8000)

    first, second, death = events = story(daemon)
    assert [each["type"] for each in events] == ["born", "born", "died"]
    assert [each.get("initial") for each in events] == [True, None, None]
    assert (death["from"], ids(last)) == (first["to"], second["to"])
    assert death["clusters"][0]["centroid"] == pytest.approx(CENTRES[0], abs=0.3)
    expected = np.repeat(first["to"] + second["to"], 4000)
    assert np.mean(labels(daemon) == expected) > 0.99
    assert last["levels"]["main"] == last["clusters"]

    for suffix in ("assignments", "anomalies"):
        assert len(daemon.partitions(f"{daemon.name}.{suffix}")) == 3
        for record in daemon.records(suffix):
            number, value = int(record.key()), json.loads(record.value())
            assert record.partition() == number % 3
            assert record.timestamp()[1] == round(times[number] * 1000)
            assert value["record"] == {"who.name": f"n{number}"}
            assert value["levels"]["main"] == value["cluster"]
    novel = {each["id"]: each for each in daemon.read("assignments") if each["novelty"] > 0.5}
    assert {each["id"]: each for each in daemon.read("anomalies")} == novel
    assert "4000" in novel and sum(int(key) < 4000 for key in novel) < 8
    for kind, messages in {"update": [last], "event": events, "assignment": novel.values()}.items():
        for message in list(messages)[:5]:
            validator(kind).validate(message)


@pytest.mark.parametrize("shards", [1, 4])
def test_a_backlog_of_moving_clusters_over_six_partitions_keeps_their_ids(deploy, client, shards):
    daemon = deploy(6, shards=shards, publish={"assignments": True, "interval": "1s"})
    random, count = np.random.default_rng(0), 30_000
    truth = random.integers(3, size=count)
    angle = 2 * np.pi * (truth / 3 + 0.4 * np.arange(count) / count)  # each passes another's start
    points = 10 * np.c_[np.cos(angle), np.sin(angle)] + random.normal(size=(count, 2))
    partitions = random.choice(6, count, p=[0.4, 0.3, 0.1, 0.1, 0.05, 0.05])
    daemon.send(points, partitions, times=time.time() - HOUR + np.arange(count) / 500)
    replica = daemon.start()
    daemon.update(points_seen=count)
    assert adjusted_rand_score(truth, labels(daemon)) > 0.95
    times = [each["stream_time"] for each in daemon.read("clusters")]
    assert times == sorted(times)
    assert replica.metric("streamgas_late_points_total") == 0


def test_hours_of_large_messages_in_keyed_partitions_give_the_clusters_of_all(deploy, client):
    # The third partition is hours ahead, and among so many its share of the buffer is soon full.
    daemon = deploy(40, input={"features": ["at"]}, model={"half_life": "15m"})
    centres = np.array([(x, y) for y in (0, 40) for x in (0, 40, 80)])
    points, truth = blobs(24_000, centres=centres)
    rows = [{"at": point, "padding": "x" * 800} for point in points.tolist()]
    times = time.time() - DAY + np.linspace(0, 12 * HOUR, len(rows))
    is_ahead = (times > times[-1] - 4 * HOUR) & (np.arange(len(rows)) % 4 > 0)
    daemon.send(rows, np.where(is_ahead, 2, truth // 3), times=times)
    replica = daemon.start()
    assert len(daemon.update(points_seen=len(rows))["clusters"]) == 6
    assert replica.metric("streamgas_late_points_total") == 0


def test_a_month_of_few_points_has_its_events_and_its_history_at_their_times(deploy):
    publish = {"assignments": True, "history": "1d", "interval": "1s"}
    daemon = deploy(model={"half_life": "1h"}, publish=publish)
    start = time.time() // DAY * DAY - 40 * DAY
    days = [0, 9, 17, 29]
    for day, centre in zip(days, CENTRES, strict=True):
        times = start + day * DAY + np.linspace(HOUR, 1.5 * HOUR, 150)
        daemon.send(blobs(150, day, centre[None])[0], times=times)
    daemon.start()
    daemon.update(points_seen=600)

    events = story(daemon)
    assert [each["type"] for each in events] == ["born", "died"] * 3 + ["born"]
    hours = [
        (seconds(each["stream_time"]) - start - day * DAY) / HOUR
        for each, day in zip(events, np.repeat(days, 2), strict=False)
    ]
    assert all(1 <= hour <= 1.5 for hour in hours[::2])
    assert hours[1::2] == pytest.approx([5.5] * 3, abs=0.1)  # four half-lives after the last point
    assert adjusted_rand_score(np.repeat(days, 150), labels(daemon)) > 0.9
    history, updates = daemon.read("history"), daemon.read("clusters")
    assert [(seconds(each["stream_time"]) - start) // DAY for each in history] == days
    assert all(each == updates[each["sequence"] - 1] for each in history)
    assert int(daemon.topic_config("assignments")["retention.ms"]) > 40 * DAY * 1000
    assert daemon.topic_config("history")["cleanup.policy"] == "delete"


def test_a_lagging_partition_and_timestamps_from_the_future_change_no_id(deploy):
    daemon = deploy(
        2,
        input={"features": ["at"], "time": "t"},
        model={"half_life": "15m"},
        publish={"assignments": True},
    )
    replica, start = daemon.start(), time.time() - DAY
    for turn in range(12):
        partition, points = turn % 2, blobs(500, turn)[0] + turn % 2 * 100
        times = start + turn // 2 * 250 + np.arange(500) / 2 - partition * 67 * 60
        times[200:] += 10 * 365 * DAY * (turn == 8)
        rows = [{"at": at, "t": t} for at, t in zip(points.tolist(), times.tolist(), strict=True)]
        daemon.send(rows, [partition])
        last = daemon.update(points_seen=daemon.sent)
    assert [each["type"] for each in story(daemon)] == ["born"] * 6
    assert seconds(last["stream_time"]) == pytest.approx(start + 1500, abs=2)
    assert replica.metric("streamgas_late_points_total") == 3000
    assert replica.metric("streamgas_future_points_total") == 300
    assert "from the future" in replica.log


@pytest.mark.parametrize("shards", [1, 2])
def test_in_silence_clusters_die_once_and_return_with_the_traffic(deploy, shards):
    daemon = deploy(2, shards=shards, model={"half_life": "1s"})
    replica = daemon.start().ready()
    daemon.send(blobs(300)[0], partitions=(0, 1))
    before = daemon.update(points_seen=300)
    daemon.until(lambda: not daemon.read("clusters")[-1]["clusters"])
    count, deaths = len(daemon.records("clusters")), story(daemon)[3:]
    assert [each["type"] for each in deaths] == ["died"] * 3
    assert all(seconds(e["stream_time"]) - seconds(before["stream_time"]) > 3.9 for e in deaths)
    replica.stop()
    daemon.start().ready()
    time.sleep(0.5)
    assert len(daemon.records("clusters")) == count

    daemon.send(blobs(300, seed=1)[0], partitions=(0, 1))
    assert ids(daemon.update(points_seen=600)) == ids(before)


def test_a_steady_stream_is_hardly_novel_and_a_new_template_is(deploy, tmp_path):
    daemon = deploy(
        2,
        input={"format": "text"},
        model={"metric": "edit"},
        publish={"anomalies": True, "assignments": True, "include": "all"},
        state={"directory": str(tmp_path / "state")},
    )
    daemon.create(f"{daemon.name}.assignments", 1, message_timestamp_before_max_ms=HOUR * 1000)
    forms = ("user {} logged in", "wrote {} bytes to the disk", "request took {} ms in all")
    lines = [forms[n % 3].format(n).encode() for n in range(5000)]
    lines[4500] = b"kernel panic: unable to mount root"
    times = time.time() - DAY + np.arange(5000)
    daemon.send(lines, partitions=(0, 1), times=times)
    replica = daemon.start()
    assert Counter(each["id"] for each in daemon.read("assignments", 5000)).total() == 5000
    [anomaly], [record] = daemon.read("anomalies", 1), daemon.records("anomalies")
    assert (anomaly["record"], "initial" in anomaly) == (lines[4500].decode(), False)
    assert record.timestamp()[1] == round(times[4500] * 1000)
    assert all(each["initial"] for each in story(daemon)[:3])
    assert "To join the two by partition, give it 2" in replica.log
