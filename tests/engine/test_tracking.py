import numpy as np
import pandas as pd
import pytest

from streamgas import ModelSettings, StreamClusterer, Tracker
from support.streams import bare, blobs, follow, ids_of, kinds, rings

TRIANGLE = [(0, 0), (12, 0), (0, 12)]
seeds = pytest.mark.parametrize("seed", range(2))


def settled(rng, centres, **settings):
    model = StreamClusterer(**settings)
    update, _ = follow(model, (blobs(rng, centres, 1000)[0] for _ in range(6)))
    assert len(update.clusters) == len(centres)
    return model, model.predict(centres).tolist()


@seeds
@pytest.mark.parametrize("half_life", ["auto", 2000])
@pytest.mark.parametrize("shape", ["blobs", "line", "rings", "noisy", "wide"])
def test_a_steady_stream_gives_no_events_once_settled(shape, half_life, seed):
    rng = np.random.default_rng(seed)
    wide_centres = rng.uniform(-8, 8, (5, 16))
    draw = {
        "blobs": lambda: blobs(rng, [(0, 0), (6, 0), (0, 12)], 2000, [5, 3, 1])[0],
        "line": lambda: blobs(rng, [[0], [9], [18], [27]], 2000)[0],
        "rings": lambda: rings(rng, [1, 2], 2000)[0],
        "wide": lambda: blobs(rng, wide_centres, 2000)[0],
        "noisy": lambda: rng.permutation(
            np.vstack([blobs(rng, TRIANGLE, 1900)[0], rng.uniform(-10, 22, (100, 2))])
        ),
    }[shape]
    model = StreamClusterer(half_life=half_life)
    follow(model, (draw() for _ in range(3)))
    assert follow(model, (draw() for _ in range(15)))[1] == []


@seeds
@pytest.mark.parametrize("half_life", ["auto", 1500])
@pytest.mark.parametrize("noise", [0, 30])
def test_stopping_a_blob_and_adding_another_gives_one_death_and_one_birth(noise, half_life, seed):
    rng = np.random.default_rng(seed)

    def draw(centres):
        points = np.vstack([blobs(rng, centres, 1000)[0], rng.uniform(-8, 20, (noise, 2))])
        return rng.permutation(points)

    model = StreamClusterer(half_life=half_life)
    follow(model, (draw(TRIANGLE) for _ in range(6)))
    ids = model.predict(TRIANGLE).tolist()
    update, events = follow(model, (draw([*TRIANGLE[:2], (12, 12)]) for _ in range(12)))
    assert kinds(events) == ["born", "died"]
    assert {"type": "died", "from": [ids[2]], "to": []} in bare(events)
    assert model.predict(TRIANGLE[:2]).tolist() == ids[:2]
    assert max(ids_of(update)) > max(ids)


@pytest.mark.parametrize(("half_life", "pause"), [(5000, 4500), ("auto", 400)])
def test_a_pause_shorter_than_the_half_life_keeps_the_id(half_life, pause):
    rng = np.random.default_rng(0)
    model, ids = settled(rng, TRIANGLE, half_life=half_life)
    quiet = [blobs(rng, TRIANGLE[:2], pause // 3)[0] for _ in range(3)]
    _, events = follow(model, [*quiet, blobs(rng, TRIANGLE, 2000)[0]])
    assert events == []
    assert model.predict(TRIANGLE).tolist() == ids


@seeds
@pytest.mark.parametrize("step", [0.3, 1.5, 4])
def test_a_blob_that_drifts_keeps_its_id(step, seed):
    rng = np.random.default_rng(seed)
    model, ids = settled(rng, [(0, 0), (0, 15)])

    def batches():
        for number in range(25):
            points, labels = blobs(rng, [(0, 0), (0, 15)], 1000)
            points[:, 0] += labels * step * np.linspace(number, number + 1, 1000)
            yield points

    _, events = follow(model, batches())
    assert set(kinds(events)) == {"moved"}
    assert {event["to"][0] for event in events} == {ids[1]}
    assert model.predict([(0, 0), (24.8 * step, 15)]).tolist() == ids


@seeds
def test_two_blobs_that_meet_give_one_merge_and_parting_gives_one_split(seed):
    rng = np.random.default_rng(seed)
    model, ids = settled(rng, [(-6, 0), (6, 0)])

    def walk(gaps):
        events = follow(model, (blobs(rng, [(-x, 0), (x, 0)], 1000)[0] for x in gaps))[1]
        return [event for event in events if event["type"] != "moved"]

    (merged,) = walk([*np.linspace(6, 0, 25), *[0] * 5])
    assert (merged["type"], sorted(merged["from"])) == ("merged", sorted(ids))
    (split,) = walk(np.linspace(0, 6, 25))
    assert (split["type"], split["from"]) == ("split", merged["to"])
    assert sorted(split["to"]) == [merged["to"][0], max(ids) + 1]


@pytest.mark.parametrize("width", [2, 32])
@pytest.mark.parametrize("age", [20_000, 3_000_000])
def test_a_small_new_cluster_shows_within_ten_thousand_points(age, width):
    rng = np.random.default_rng(0)
    centres = np.pad([*TRIANGLE, (25, 25)], ((0, 0), (0, width - 2)))
    model, history = StreamClusterer(), blobs(rng, centres[:3], min(age, 300_000))[0]
    for _ in range(age // len(history)):
        model.partial_fit(history)
    before = model.recluster()
    update = model.partial_fit(blobs(rng, centres, 10_000, [33, 33, 32, 2])[0]).recluster()
    assert kinds(update.events) == ["born"]
    assert model.predict(centres[3:])[0] in ids_of(update) - ids_of(before)


def test_a_small_cluster_that_stops_dies_though_the_stream_looks_steady():
    rng = np.random.default_rng(0)
    model = StreamClusterer().partial_fit(blobs(rng, TRIANGLE, 200_000, [49, 49, 2])[0])
    assert len(model.recluster().clusters) == 3
    _, events = follow(model, (blobs(rng, TRIANGLE[:2], 2000)[0] for _ in range(4)))
    assert kinds(events) == ["died"]


def test_events_from_a_clustering_that_predict_made_wait_for_recluster():
    model = StreamClusterer().partial_fit(blobs(np.random.default_rng(0), TRIANGLE, 2000)[0])
    model.predict(TRIANGLE)
    assert kinds(model.recluster().events) == ["born"] * 3
    assert model.recluster().events == []


def test_a_tracker_goes_on_from_the_given_sequence_and_id():
    model = StreamClusterer().partial_fit(blobs(np.random.default_rng(0), TRIANGLE, 2000)[0])
    update = Tracker(ModelSettings(), 2**40, 2**33).update(model.learner_.snapshot())
    assert update.sequence == 2**40 + 1
    assert ids_of(update) == {2**33, 2**33 + 1, 2**33 + 2}


def test_a_cluster_tells_what_it_is():
    rng = np.random.default_rng(0)
    points, labels = blobs(rng, [(100, 5, 0), (100, 45, 0)], 6000, [3, 1], spread=2)
    table = pd.DataFrame(points, columns=["size", "price", "slope"])
    model = StreamClusterer().partial_fit(table[:4000], ids=range(4000))
    model.recluster()
    small = model.partial_fit(table[4000:], ids=range(4000, 6000)).recluster().clusters[1]
    assert small["share"] == pytest.approx(0.25, abs=0.02)
    assert small["centroid"] == pytest.approx([100, 45, 0], abs=0.2)
    assert small["radius"] == pytest.approx(2 * np.sqrt(3), rel=0.05)
    assert small["age"] == 2000
    assert [trait["feature"] for trait in small["distinctive"]] == ["price"]
    assert labels[small["examples"]].tolist() == [1, 1, 1]


@pytest.mark.parametrize("run", [300, 1000, 5000])
def test_sources_that_take_turns_are_not_mistaken_for_drift(run):
    rng = np.random.default_rng(0)
    model = StreamClusterer()

    def turns(count):
        return (blobs(rng, [TRIANGLE[turn % 3]], run)[0] for turn in range(count))

    follow(model, [np.vstack(list(turns(12)))])
    update, events = follow(model, turns(9))
    assert len(update.clusters) == 3
    assert events == []


def test_a_backlog_read_partition_by_partition_is_ordered_by_its_timestamps():
    points, labels = blobs(np.random.default_rng(0), TRIANGLE, 30_000)
    order = np.argsort(labels, kind="stable")
    update = StreamClusterer().partial_fit(points[order], times=order).recluster()
    assert len(update.clusters) == 3


@pytest.mark.parametrize("start", [0, 5000])
def test_a_run_of_timestamps_from_the_future_does_not_stop_the_clock(start):
    rng = np.random.default_rng(0)
    points = np.vstack([blobs(rng, TRIANGLE, 10_000)[0], blobs(rng, TRIANGLE[:2], 20_000)[0]])
    times = 1e9 + np.arange(30_000) / 50
    times[start : start + 500] = 4e9
    update = StreamClusterer(half_life="1m").partial_fit(points, times=times).recluster()
    assert len(update.clusters) == 2
    assert update.model["memory_points"] > 10_000
