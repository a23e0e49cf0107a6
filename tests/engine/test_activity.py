"""Counts, rates, times, names and described events, against the stream that was fed."""

from datetime import datetime

import numpy as np
import pytest

from streamgas import StreamClusterer
from support.streams import blobs

CENTRES = [(0, 0), (20, 0), (0, 20)]
START = 1_700_000_000


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def at(model, update, centre):
    return next(c for c in update.clusters if c["id"] == model.predict([centre])[0])


@pytest.mark.parametrize(("batch", "run"), [(300, 1), (60_000, 1), (20_000, 200)])
def test_counts_rates_and_times_are_those_of_each_clusters_points(batch, run):
    rng, size = np.random.default_rng(0), 60_000 if batch < 1000 else 240_000
    labels = rng.choice(3, size // run, p=[0.8, 0.18, 0.02]).repeat(run)
    points, times = rng.normal(size=(size, 2)) + np.array(CENTRES)[labels], np.arange(size) / 100
    model = StreamClusterer()
    for rows in np.arange(size).reshape(-1, batch):
        update = model.partial_fit(points[rows], times=START + times[rows]).recluster()
    assert seconds(update.to_dict()["stream_time"]) == pytest.approx(START + times[-1], abs=0.02)
    for label, centre in enumerate(CENTRES):
        cluster, own = at(model, update, centre), START + times[labels == label]
        assert cluster["count"] == pytest.approx(len(own), rel=0.1)
        assert seconds(cluster["first_seen"]) == pytest.approx(own[0], abs=3)
        assert seconds(cluster["last_seen"]) == pytest.approx(own[-1], abs=0.02)
        if run == 1:
            assert cluster["rate"] == pytest.approx(len(own) / times[-1], rel=0.3)


def test_a_rate_follows_a_change_while_the_count_goes_on():
    rng, model, now = np.random.default_rng(0), StreamClusterer(), START
    for per_second in [1000] * 20 + [100] * 60:
        times, now = now + np.arange(per_second) / per_second, now + 1
        update = model.partial_fit(rng.normal(size=(per_second, 2)), times=times).recluster()
    assert update.clusters[0]["rate"] == pytest.approx(100, rel=0.05)
    assert update.clusters[0]["count"] == pytest.approx(26_000, rel=0.02)


def test_without_times_there_is_only_a_count():
    update = (
        StreamClusterer().partial_fit(np.random.default_rng(0).normal(size=(999, 2))).recluster()
    )
    fields = [update.clusters[0][name] for name in ("count", "rate", "first_seen", "last_seen")]
    assert (update.stream_time, fields) == (None, [pytest.approx(999, abs=5), None, None, None])


def test_events_describe_their_clusters_and_a_name_outlasts_sleep_and_saving(tmp_path):
    rng, model, events = np.random.default_rng(0), StreamClusterer(), []

    def feed(centres, batches):
        for _ in range(batches):
            times = START + (model.learner_.points_seen if events else 0) + np.arange(900)
            update = model.partial_fit(blobs(rng, centres, 900)[0], times=times).recluster()
            events.extend(update.events)
        return update

    sleeper = at(model, feed(CENTRES, 5), CENTRES[2])
    assert [(e["type"], e["initial"]) for e in events] == [("born", True)] * 3
    model.name(sleeper["id"], "night shift")
    feed(CENTRES[:2], 1)
    model.save(tmp_path / "model")
    model = StreamClusterer.load(tmp_path / "model")
    feed(CENTRES[:2], 10)
    feed(CENTRES, 1)
    died, born = events[3:]
    assert (died["type"], born["returned"], "initial" in died | born) == ("died", True, False)
    (then,), (now,) = died["clusters"], born["clusters"]
    assert (then["name"], now["name"]) == ("night shift",) * 2
    assert then["centroid"] == pytest.approx(CENTRES[2], abs=0.3)
    assert seconds(then["last_seen"]) == pytest.approx(seconds(sleeper["last_seen"]), abs=1)
    assert then["last_seen"] < died["stream_time"] < now["last_seen"]
    assert now["first_seen"] == sleeper["first_seen"]
    assert now["count"] == pytest.approx(1800, rel=0.1)


def test_only_a_cluster_can_be_named():
    model = StreamClusterer().partial_fit(np.random.default_rng(0).normal(size=(500, 2)))
    model.recluster()
    with pytest.raises(ValueError, match="no cluster 99"):
        model.name(99, "nobody")
    with pytest.raises(ValueError, match="200 characters"):
        model.name(0, "long" * 51)


def test_the_warm_up_lasts_while_rare_clusters_are_still_being_found():
    rng, model = np.random.default_rng(0), StreamClusterer()
    centres, odds = rng.uniform(0, 1000, (100, 3)), 1 / np.arange(1, 101)
    events = []
    for _ in range(60):
        events += model.partial_fit(blobs(rng, centres, 500, odds)[0]).recluster().events
    births = [event.get("initial", False) for event in events if event["type"] == "born"]
    assert len(births) > 90
    assert np.mean(births) > 0.95
    late = model.partial_fit(blobs(rng, [(-99, -99, -99)], 99)[0]).recluster().events
    assert [event.get("initial") for event in late if event["type"] == "born"] == [None]


def test_examples_are_recent():
    points, _ = blobs(np.random.default_rng(0), CENTRES, 12_000)
    update = StreamClusterer().partial_fit(points, ids=range(12_000)).recluster()
    assert min(id_ for cluster in update.clusters for id_ in cluster["examples"]) > 11_000
