"""A slot that has had few values tells; one that holds ids or measures does not."""

import json
import random
import string

import numpy as np
import pytest
from benchmarks.generated_text import AWKWARD_STYLES, LOG_STYLES, log_lines

from streamgas import ClusterGraph, Learner, ModelSettings, Snapshot, StreamClusterer, Tracker

# A statement, its usual value, a new one, and its template.
NEWS = {
    "status": ("GET /items/{n} status: {v} in {n} ms", 200, 500, "GET <*> status: {} in <*> ms"),
    "exit code": ("task {n} exited with code {v}.", 0, 137, "task <*> exited with code {}."),
    "outcome": ("pay user={name} status={v}", "ok", "DECLINED", "pay user=<*> status={}"),
    "exception": ("job {n} threw {v}", "a.io.IOException", "a.OutOfMemory", "job <*> threw {}"),
    "errno": ("write failed: {v}", "EAGAIN", "ENOSPC", "write failed: {}"),
    "among names": ("{name} got {v} from us", 200, 503, "<*> got {} from us"),
    "json": (
        '{{"msg":"done","code":{v},"ms":{n}}}', 0, 14, '{{"msg":"done","code":{},"ms":<*>}}',
    ),
    "chinese": ("订单{n}状态码{v}", 200, 500, "订单<*>状态码{}"),
}  # fmt: skip
NO_NEWS = {
    "counter": lambda i, rng: f"processed item {i}",
    "slow clock": lambda i, rng: f"{1_700_000_000 + i // 400} still alive",
    "date and process": lambda i, rng: f"Jan {1 + i // 900} 10:00:00 sshd[{99 + i // 700}]: ready",
    "duration": lambda i, rng: f"answered in {900 if i == 2500 else rng.randrange(3)} ms",
    "named duration": lambda i, rng: f"answered latency={900 if i == 2500 else rng.randrange(3)}",
    "address": lambda i, rng: f"backend 10.0.0.{i // 700} is ready",
    "session": lambda i, rng: f"session {i // 500 * 7919:012x} is alive",
    "small count": lambda i, rng: f"queue holds {int(rng.expovariate(0.5))}",
    "name": lambda i, rng: f"login by user={name(rng)}",
}


def name(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=7))


def printed(statement, value, count, seed=0):
    rng = random.Random(f"{value} {seed}")
    return [statement.format(n=rng.randrange(10**5), name=name(rng), v=value) for _ in range(count)]


def fine_model(lines, **settings):
    model = StreamClusterer(metric="edit", level="fine", **settings).partial_fit(lines)
    model.recluster()
    return model


def only(labels):
    (label,) = set(labels.tolist())
    assert label >= 0
    return label


@pytest.mark.parametrize("case", NEWS)
def test_a_first_new_value_is_novel_and_then_a_fine_cluster_of_its_template(case):
    statement, usual, new, template = NEWS[case]
    model = fine_model([*printed(statement, usual, 1500), *log_lines("logins", 1500)[0]])
    olds, news = printed(statement, usual, 50, seed=1), printed(statement, new, 50, seed=1)
    old_id, main_id = only(model.predict(olds)), only(model.predict(olds, level="main"))
    assert model.novelty(olds).max() < 0.5 < model.novelty(news).min()

    update = model.partial_fit(printed(statement, new, 200)).recluster()
    new_id = only(model.predict(news))
    assert model.novelty(olds + news).max() < 0.5
    assert only(model.predict(olds)) == old_id != new_id
    assert only(model.predict(olds + news, level="main")) == main_id
    assert [(event["type"], event["to"]) for event in update.events] == [("born", [new_id])]
    clusters = {each["id"]: each for level in update.levels.values() for each in level}
    assert clusters[new_id]["count"] == 200
    assert [clusters[each]["template"] for each in (old_id, new_id, main_id)] == [
        template.format(value) for value in (usual, new, "<*>")
    ]


def test_a_new_value_stands_out_among_more_variants_than_the_first_nodes_hold():
    statement = "user {name} sent {n} rows with status {v}"
    others = [line for style in (*LOG_STYLES, "phrases") for line in log_lines(style, 2000)[0]]
    lines = others + printed(statement, 200, 1500)
    random.Random(0).shuffle(lines)
    (event,) = fine_model(lines).partial_fit(printed(statement, 503, 200)).recluster().events
    (cluster,) = event["clusters"]
    assert (cluster["template"], cluster["count"]) == (
        "user <*> sent <*> rows with status 503",
        200,
    )


@pytest.mark.parametrize("case", NO_NEWS)
def test_ids_measures_and_addresses_are_never_novel_and_split_nothing(case):
    rng = random.Random(0)
    lines = [NO_NEWS[case](number, rng) for number in range(4000)]
    model = fine_model(lines[:500])
    for start in range(500, len(lines), 500):
        assert model.novelty(lines[start : start + 500]).max() < 0.5
        assert len(model.partial_fit(lines[start : start + 500]).recluster().clusters) == 1


def test_a_slot_that_turns_out_to_have_many_values_stops_telling():
    statement = "served tenant {v} in {n} ms"
    model = fine_model(printed(statement, 7, 500) + printed(statement, 70, 500))
    assert len(model.recluster().clusters) == 2
    for tenant in range(100, 1000, 37):
        model.partial_fit(printed(statement, tenant, 100))
    assert [each["template"] for each in model.recluster().clusters] == [
        "served tenant <*> in <*> ms"
    ]
    assert model.novelty(printed(statement, 5555, 1))[0] < 0.5


def test_usual_values_split_by_their_combinations_and_a_new_one_stays_whole():
    rng = random.Random(0)

    def lines(statuses, count):
        pairs = [(rng.choice(["GET", "PUT"]), rng.choice(statuses)) for _ in range(count)]
        return [f"call method={method} status={status}" for method, status in pairs]

    update = fine_model(lines([200, 404], 1000) + lines([200, 404, 500], 600)).recluster()
    assert sorted(cluster["template"] for cluster in update.clusters) == [
        "call method=<*> status=500",
        *(
            f"call method={method} status={code}"
            for method in ("GET", "PUT")
            for code in (200, 404)
        ),
    ]


def test_a_flood_of_a_new_value_does_not_take_the_old_values_id():
    statement = "request {n} status {v}"
    model = fine_model(printed(statement, 200, 100) + log_lines("java", 3000)[0])
    (old_id,) = model.predict(printed(statement, 200, 1))
    events = model.partial_fit(printed(statement, 500, 20_000)).recluster().events
    assert [event["type"] for event in events] == ["born"]
    assert model.predict(printed(statement, 200, 1))[0] == old_id


def test_a_value_that_has_faded_is_still_known_and_gets_its_id_back():
    statement = "request {n} status {v}"
    model = fine_model(printed(statement, 200, 500) + printed(statement, 500, 5), half_life=200)
    (error_id,) = model.predict(errors := printed(statement, 500, 1))
    events = model.partial_fit(printed(statement, 200, 3000)).recluster().events
    assert [(event["type"], event["from"]) for event in events] == [("died", [error_id])]
    assert model.novelty(errors)[0] < 0.5
    (event,) = model.partial_fit(errors).recluster().events
    assert (event["to"], event["returned"]) == ([error_id], True)


def judged(graph, statement):
    """Return which of three statuses are novel, and how many fine clusters the first two have."""
    lines = [line for status in (200, 500, 418) for line in printed(statement, status, 20, seed=1)]
    is_novel = (graph.novelty(lines) > 0.5).reshape(3, -1)
    return is_novel.mean(axis=1).tolist(), len(set(graph.label(lines[:40], "fine")[0]))


@pytest.mark.parametrize("statement", ["item {n} status {v}", "user {name} item {n} status {v}"])
def test_what_slots_have_had_survives_saving_publishing_and_shards(statement, tmp_path):
    settings, expected = ModelSettings(metric="edit", max_nodes=128), ([0, 0, 1], 2)
    lines = printed(statement, 200, 3000) + printed(statement, 500, 2)
    fine_model(lines, max_nodes=128).save(tmp_path / "model")
    model = StreamClusterer.load(tmp_path / "model")
    published = json.loads(json.dumps(model.graph_.to_dict()))
    assert judged(ClusterGraph.from_dict(published), statement) == expected
    assert judged(model.recluster().graph, statement) == expected

    learners = [Learner(settings) for _ in range(6)]
    for number, learner in enumerate(learners):
        learner.learn(lines[number::6])
    sent = [Snapshot.from_bytes(learner.snapshot().to_bytes()) for learner in learners]
    regrouped = Learner.regroup(learners, 1)[0]
    regrouped.learn(printed(statement, 200, 300, seed=2))
    for snapshot in Snapshot.join(sent, settings), regrouped.snapshot():
        assert judged(Tracker(settings).update(snapshot).graph, statement) == expected


@pytest.mark.parametrize("style", LOG_STYLES | AWKWARD_STYLES)
def test_a_steady_stream_is_hardly_ever_novel_and_a_new_statement_is(style):
    lines, _ = log_lines(style, 4000, seed=3)
    model = StreamClusterer(metric="edit").partial_fit(lines[:2500])
    assert np.mean(model.novelty(lines[2500:]) > 0.5) < 0.002
    assert model.novelty(["the roof is on fire"])[0] > 0.5


def test_a_new_message_in_a_long_envelope_is_novel():
    lines, _ = log_lines("long", 300)
    line = next(line for line in lines if "queue is long" in line)
    model = StreamClusterer(metric="edit").partial_fit(lines)
    assert model.novelty([line.replace("queue is long", "queue is gone")])[0] > 0.5
