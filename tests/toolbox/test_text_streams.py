import numpy as np
import pytest
from benchmarks.generated_text import genes, log_lines, noisy_copies
from sklearn.metrics import adjusted_rand_score

from streamgas import (
    Learner,
    ModelFileError,
    ModelSettings,
    Snapshot,
    StreamClusterer,
    Tracker,
    pack,
    unpack,
)
from support.streams import bare

SETTINGS = ModelSettings(metric="edit", max_nodes=96)
STREAMS = {
    "logs": log_lines("logins", 6000),
    "reads": noisy_copies(genes(6, 60), 3000, 0.03),
}


def learned(strings, settings=SETTINGS):
    learner = Learner(settings)
    learner.learn(strings)
    return learner


def score(snapshot, stream, settings=SETTINGS):
    strings, truth = STREAMS[stream]
    return adjusted_rand_score(truth, Tracker(settings).update(snapshot).graph.label(strings)[0])


@pytest.mark.parametrize("stream", STREAMS)
def test_batching_and_restarts_leave_the_same_gas(stream):
    strings, _ = STREAMS[stream]
    learner = Learner(SETTINGS)
    for start in range(0, len(strings), 437):
        learner.learn(strings[start : start + 437])
        learner.snapshot()
        learner = Learner.from_bytes(learner.to_bytes(), SETTINGS)
    assert learner.to_bytes() == learned(strings).to_bytes()


@pytest.mark.parametrize("style", ["wordy", "phrases"])
def test_restarts_leave_the_same_gas_while_it_merges_nodes_and_grows(style):
    settings, (lines, _) = ModelSettings(metric="edit"), log_lines(style, 10_000)
    learner = Learner(settings)
    for start in range(0, len(lines), 777):
        learner.learn(lines[start : start + 777])
        learner = Learner.from_bytes(learner.to_bytes(), settings)
    assert learner.to_bytes() == learned(lines, settings).to_bytes()


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("by_cluster", [False, True])
def test_shards_join_into_one_clustering(stream, by_cluster):
    strings, truth = STREAMS[stream]
    shard_of = np.array(truth if by_cluster else range(len(strings))) % 4
    learners = [learned([strings[i] for i in np.flatnonzero(shard_of == n)]) for n in range(4)]
    sent = [Snapshot.from_bytes(learner.snapshot().to_bytes()) for learner in learners]
    assert score(Snapshot.join(sent, SETTINGS), stream) > 0.98
    regrouped, _ = Learner.regroup(learners, 2)
    regrouped.learn(strings[:600])
    assert regrouped.points_seen == len(strings) + 600
    assert score(regrouped.snapshot(), stream) > 0.98


@pytest.mark.parametrize("stream", STREAMS)
def test_a_smaller_cap_keeps_what_was_learned(stream):
    roomy = learned(STREAMS[stream][0], ModelSettings(metric="edit", max_nodes=400))
    snapshot = Learner.from_bytes(roomy.to_bytes(), SETTINGS).snapshot()
    assert len(snapshot.mass) <= SETTINGS.max_nodes
    assert score(snapshot, stream) > 0.98


@pytest.mark.parametrize("stream", STREAMS)
def test_a_steady_stream_settles_and_gives_no_events(stream):
    strings, _ = STREAMS[stream]
    model = StreamClusterer(metric="edit", max_nodes=96).partial_fit(strings[:1500])
    model.recluster()
    for start in range(1500, len(strings), 500):
        assert model.partial_fit(strings[start : start + 500]).recluster().events == []


def test_forgetting_does_not_break_up_a_line_whose_words_never_repeat():
    lines, truth = log_lines("wordy", 24_000)
    model = StreamClusterer(metric="edit", half_life=1000)
    for start in range(0, len(lines), 4000):
        clusters = model.partial_fit(lines[start : start + 4000]).recluster().clusters
        assert len(clusters) == len(set(truth))


@pytest.mark.parametrize("half_life", [200, "200s"])
def test_a_line_that_stops_dies_and_one_that_starts_is_born(half_life):
    model = StreamClusterer(metric="edit", half_life=half_life)
    model.partial_fit(["disk 1 is full", "job 7 has begun"] * 500, times=np.arange(1000))
    disk, job = model.predict(["disk 2 is full", "job 8 has begun"])
    model.recluster()
    model.partial_fit(
        ["no route to 10.0.0.1", "job 9 has begun"] * 2000, times=np.arange(1000, 5000)
    )
    events = model.recluster().events
    route, same_job = model.predict(["no route to 10.9.9.9", "job 8 has begun"])
    assert same_job == job
    assert bare(events) == [
        {"type": "died", "from": [disk], "to": []},
        {"type": "born", "from": [], "to": [route]},
    ]


def test_a_cluster_publishes_a_real_line_and_examples_in_place_of_a_centroid():
    lines, truth = STREAMS["logs"]
    model = StreamClusterer(metric="edit").partial_fit(lines, ids=range(len(lines)))
    for cluster in model.recluster().to_dict()["clusters"]:
        assert "centroid" not in cluster
        statement = truth[lines.index(cluster["representative"])]
        assert {truth[example] for example in cluster["examples"]} == {statement}
        assert cluster["share"] == pytest.approx(truth.count(statement) / len(lines), abs=0.005)


@pytest.mark.parametrize("strings", [["too few"], [7] * 96])
def test_a_stored_gas_whose_strings_do_not_fit_is_refused(strings):
    header, arrays = unpack(learned(STREAMS["logs"][0]).to_bytes(), "gas")
    header["gas"]["strings"] = strings
    with pytest.raises(ModelFileError):
        Learner.from_bytes(pack("gas", header, arrays), SETTINGS)
