import re
from pathlib import Path

import numpy as np
import pytest
from benchmarks.generated_text import AWKWARD_STYLES, LOG_STYLES, log_lines
from sklearn.metrics import adjusted_rand_score

from streamgas import ClusterGraph, ModelFileError, SettingsError, StreamClusterer


def templates_of(lines, **settings):
    clusters = StreamClusterer(metric="edit", **settings).partial_fit(lines).recluster().clusters
    return sorted(cluster["template"] for cluster in clusters)


@pytest.mark.parametrize("style", ["logins", "logfmt", "chinese", "phrases", "japanese and thai"])
def test_a_template_is_the_statement_with_its_parameters_left_open(style):
    prefix, text = (LOG_STYLES | AWKWARD_STYLES)[style]
    statements = [prefix + line.strip() for line in text.strip().splitlines()]
    expected = [re.sub(r"\{\w+\}(\.png|ms|s\b)?", "<*>", statement) for statement in statements]
    assert templates_of(log_lines(style, 2000, seed=4)[0]) == sorted(expected)


@pytest.mark.parametrize("level", ["coarse", "main", "fine"])
@pytest.mark.parametrize("style", ["java", "json", "terse", "wordy"])
def test_a_clusters_lines_match_its_template(style, level):
    lines, _ = log_lines(style, 1500, seed=4)
    model = StreamClusterer(metric="edit", level=level).partial_fit(lines)
    patterns = {
        cluster["id"]: ".*".join(map(re.escape, re.split(r" ?<\*> ?", cluster["template"])))
        for cluster in model.recluster().clusters
    }
    for line, label in zip(lines, model.predict(lines), strict=True):
        assert re.fullmatch(patterns[label], line)


def test_a_label_is_the_template_without_its_preamble():
    def labels(style):
        model = StreamClusterer(metric="edit").partial_fit(log_lines(style, 400)[0])
        return {cluster["label"] for cluster in model.recluster().clusters}

    assert "kernel: link <*> is down" in labels("syslog")
    assert {"order <*> shipped", "cache is cold", "tick"} < labels("long")


def test_the_coarse_level_gathers_each_services_templates():
    streams = [log_lines(style, 1000)[0] for style in ("java", "json", "logfmt")]
    lines = [line for stream in streams for line in stream]
    labels = StreamClusterer(metric="edit").partial_fit(lines).predict(lines, level="coarse")
    assert adjusted_rand_score(np.repeat(range(3), 1000), labels) == 1


def test_what_keep_matches_is_never_a_parameter():
    lines = [f"shard {n % 20} got {n} rows from user={'abc'[n % 3] * 3}" for n in range(600)]
    assert templates_of(lines) == ["shard <*> got <*> rows from user=<*>"]
    assert templates_of(lines, keep=[r"shard \d+"]) == sorted(
        f"shard {n} got <*> rows from user=<*>" for n in range(20)
    )
    assert templates_of(lines, keep=["aaa", "x*"]) == [
        "shard <*> got <*> rows from user=<*>",
        "shard <*> got <*> rows from user=aaa",
    ]


def test_keep_reaches_a_published_graph_and_may_change_later():
    lines = [f"shard {n % 20} got {n} rows" for n in range(600)]
    model = StreamClusterer(metric="edit").partial_fit(lines)
    model.set_params(keep=[r"shard \d+"]).partial_fit(lines)
    graph = ClusterGraph.from_dict(model.recluster().graph.to_dict())
    assert adjusted_rand_score(np.arange(600) % 20, graph.label(lines)[0]) == 1
    assert graph.label(["shard 77 got 5 rows"])[0][0] == -1
    assert graph.novelty(["shard 77 got 5 rows"])[0] > 0.5


@pytest.mark.parametrize(
    ("keep", "cause"), [(["ok", "code ("], "entry 2 is no regular expression"), ("ok", "a list")]
)
def test_a_bad_keep_names_its_fault(keep, cause):
    with pytest.raises(SettingsError, match=cause):
        StreamClusterer(metric="edit", keep=keep).partial_fit(["a line"])


def test_a_rare_line_is_known_three_million_lines_later():
    others, rare = log_lines("wordy", 50_000)[0], ["FATAL power supply 3 failed", "SIGSEGV"]
    model = StreamClusterer(metric="edit").partial_fit(others[:5000] + rare)
    ids = model.predict(rare).tolist()
    model.recluster()
    for _ in range(3):
        for _ in range(20):
            model.partial_fit(others)
        assert model.recluster().events == []
    assert model.novelty(rare).max() < 0.5
    assert model.partial_fit(rare).recluster().events == []
    assert model.predict(rare).tolist() == ids


def test_the_gas_grows_to_hold_thousands_of_statements():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(500)]
    statements = [" ".join(rng.choice(words, 5)) + " {}" for _ in range(1500)]
    picks = rng.integers(len(statements), size=40_000)
    lines = [statements[pick].format(rng.integers(10**5)) for pick in picks]
    model = StreamClusterer(metric="edit").partial_fit(lines)
    assert adjusted_rand_score(picks[-3000:], model.predict(lines[-3000:])) > 0.999


@pytest.mark.parametrize("style", ["java", "terse", "wordy"])
def test_examples_are_among_a_clusters_latest_lines(style):
    lines, truth = log_lines(style, 12_000)
    model = StreamClusterer(metric="edit").partial_fit(lines, ids=range(len(lines)))
    for cluster in model.recluster().clusters:
        own = np.flatnonzero(np.equal(truth, truth[cluster["examples"][0]]))
        assert cluster["examples"][0] == own[-1]
        assert set(cluster["examples"]) <= set(own[-32:])


def test_a_model_of_format_version_2_keeps_its_ids_and_learns_its_slots():
    """It learned 1,000 of these lines under max_nodes=48. Never write it again with later code."""
    users = ["ann", "bob", "cyd", "dee", "eve"] * 200
    lines = [
        f"job {n} of user {user} left with code 0" if n % 3 else f"disk {n} is full"
        for n, user in enumerate(users)
    ]
    model = StreamClusterer.load(Path(__file__).parents[1] / "engine/saved/version-2-edit.model")
    for _ in range(2):
        assert model.predict(lines).tolist() == [int(n % 3 == 0) for n in range(1000)]
        assert model.novelty(lines).max() < 0.5
        assert model.partial_fit(lines).recluster().events == []
    assert model.novelty(["job 1 of user ann left with code 137"])[0] > 0.5


@pytest.mark.parametrize(
    "damage",
    [
        {"keep": ["("]},
        {"notes": {"a": [9, 0, "0"]}},
        {"notes": {"a": [0, 0, "f" * 99]}},
        {"templates": [[["a"], 0, 1, [[5, {"x": 0}, True, True, True]], []]]},
    ],
)
def test_a_graph_with_damaged_templates_is_refused(damage):
    stored = StreamClusterer(metric="edit").partial_fit(["disk 1 is full"]).graph_.to_dict()
    with pytest.raises(ModelFileError):
        ClusterGraph.from_dict(stored | {"frame": stored["frame"] | damage})
