"""Late, lagging and future timestamps, gaps, and silence."""

import numpy as np
import pytest

from streamgas import Learner, ModelSettings, StreamClusterer, Tracker
from support.streams import blobs, ids_of, kinds

CENTRES = np.array([(x, y) for y in (0, 40) for x in (0, 40, 80)])
START, DAY = 1.7e9, 86_400


def events_of(model, points, times, step):
    """Return the last update, and the events but for moves after the first update."""
    updates = [
        model.partial_fit(points[at : at + step], times=times[at : at + step]).recluster()
        for at in range(0, len(points), step)
    ]
    return updates[-1], [e for u in updates[1:] for e in u.events if e["type"] != "moved"]


@pytest.mark.parametrize("half_life", ["15m", "auto"])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("behind", [67 * 60, 3 * DAY])
def test_a_partition_that_lags_keeps_its_ids(half_life, first, behind):
    rng, position = np.random.default_rng(0), np.arange(24_000)
    partition = (position // 500 + first) % 2
    points = blobs(rng, CENTRES[:3], len(position))[0] + partition[:, None] * CENTRES[3]
    times = START + (position // 1000 * 500 + position % 500) / 2 - behind * partition
    model = StreamClusterer(half_life=half_life).partial_fit(points[:1500], times=times[:1500])
    update, events = events_of(model, points[1500:], times[1500:], 750)
    assert (len(update.clusters), events) == (6, [])
    assert model.learner_.clock().late_points == pytest.approx(12_000, abs=500)


@pytest.mark.parametrize("half_life", ["1m", "auto"])
@pytest.mark.parametrize("ahead", [DAY, 3e9])
@pytest.mark.parametrize("run", [1, 2, 900])
def test_timestamps_from_the_future_are_counted_and_lose_nothing(half_life, ahead, run):
    points, times = blobs(np.random.default_rng(0), CENTRES[:3], 8000)[0], np.arange(8000) / 50
    points[5000 : 5000 + run] = blobs(np.random.default_rng(1), CENTRES[:1], run)[0]
    sound = StreamClusterer(half_life=half_life).partial_fit(points, times=START + times)
    times[5000 : 5000 + run] += ahead
    model = StreamClusterer(half_life=half_life).partial_fit(
        points[:2000], times=START + times[:2000]
    )
    update, events = events_of(model, points[2000:], START + times[2000:], 300)
    assert (len(update.clusters), events) == (3, [])
    assert update.stream_time == pytest.approx(START + 160, abs=1)
    assert all(cluster["last_seen"] < "2023-11-14T22:17" for cluster in update.clusters)
    masses = [each.learner_.snapshot().mass.sum() for each in (model, sound)]
    assert masses[0] == pytest.approx(masses[1], rel=0.03)
    clock = model.learner_.clock()
    assert (clock.future_points, clock.late_points) == (run, 0)


@pytest.mark.parametrize("seconds", [1, 3600])
def test_a_gap_that_the_stream_stays_beyond_is_forgotten_over(seconds):
    rng, model = np.random.default_rng(0), StreamClusterer(half_life="1h")
    for day, centre in enumerate(CENTRES[:3]):
        times = START + day * DAY + np.linspace(0, seconds, 1000)
        update = model.partial_fit(blobs(rng, [centre], 1000)[0], times=times).recluster()
        assert kinds(update.events) == ["born", "died"][: 1 + bool(day)]
        assert update.stream_time == pytest.approx(times[-1], abs=10)
        first_seen = np.datetime64(update.clusters[0]["first_seen"][:-1], "s").astype(int)
        assert first_seen == pytest.approx(times[0], abs=60)
    assert model.learner_.clock().future_points == 0


def test_a_trusted_leap_is_followed_at_once():
    learner = Learner(ModelSettings(half_life="1m"))
    learner.learn(np.zeros((1000, 2)), np.full(1000, START))
    learner.trust(START + DAY)
    learner.learn(np.ones((1, 2)), [START + DAY])
    assert learner.snapshot().time == START + DAY
    assert learner.snapshot().mass.sum() == pytest.approx(1)


def test_points_that_come_newest_first_are_late_and_all_count_as_present():
    points = blobs(np.random.default_rng(0), CENTRES[:3], 3000)[0]
    model = StreamClusterer(half_life="1h").partial_fit(points, times=START - 250 * np.arange(3000))
    update = model.recluster()
    assert (len(update.clusters), update.stream_time) == (3, START)
    assert model.learner_.clock().late_points == 2999


def test_odd_timestamps_give_the_same_gas_however_they_are_batched_and_stored():
    rng, settings = np.random.default_rng(0), ModelSettings(half_life="10s", max_nodes=32)
    points = blobs(rng, CENTRES, 6000)[0]
    jumps = np.repeat(rng.choice([0, 0, 0, -500, 90, 1e9], 60), 100)
    times = START + np.arange(6000) / 10 + jumps
    whole, parted = Learner(settings), Learner(settings)
    whole.learn(points, times)
    for rows in np.split(np.arange(6000), np.sort(rng.choice(6000, 40))):
        parted.learn(points[rows], times[rows])
        parted = Learner.from_bytes(parted.to_bytes(), settings)
    assert parted.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("count", [300, 5000])
@pytest.mark.parametrize(
    "choice", [{}, {"linkage": "ward", "distance_threshold": 50}, {"metric": "edit"}], ids=str
)
def test_in_silence_clusters_die_and_they_return_with_the_traffic(choice, count):
    rng, settings = np.random.default_rng(0), ModelSettings(half_life="2s", **choice)
    lines = ["the disk is nearly full", "user logged in from the office", "cache miss, retrying"]
    learner, tracker = Learner(settings), Tracker(settings)

    def learn(start):
        points, labels = blobs(rng, CENTRES[:3], count)
        points = [lines[label] for label in labels] if "metric" in choice else points
        learner.learn(points, start + np.arange(count) / count)
        return tracker.update(learner.snapshot())

    before, snapshot = learn(START), learner.snapshot()
    updates = [tracker.update(snapshot.after(step / 4, settings)) for step in range(1, 130)]
    events = [event for update in updates for event in update.events]
    assert ids_of(updates[7]) == ids_of(before)
    assert kinds(events) == ["died"] * 3
    assert (updates[-1].clusters, updates[-1].points_seen) == ([], count)
    tracker = Tracker.from_bytes(tracker.to_bytes(), settings)
    after = learn(START + 40)
    assert ids_of(after) == ids_of(before)
    assert [event.get("returned") for event in after.events] == [True] * 3


@pytest.mark.parametrize("seconds", [0.05, 8, 4000])
def test_a_regime_that_ends_dies_however_fast_the_stream(seconds):
    rng = np.random.default_rng(0)
    points = np.vstack([blobs(rng, [centre], 4000)[0] for centre in CENTRES[:2]])
    times = START + np.linspace(0, seconds, 8000).round(3)
    _, events = events_of(StreamClusterer(), points, times, 1000)
    assert [event["type"] for event in events] == ["born", "died"]
