"""Sentences and described fields, from messages and from files."""

import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from streamgas import StreamClusterer, load_embedder
from streamgas.embedding.embedder import Embedder
from streamgas.settings import DEFAULT_EMBEDDING_MODEL
from streamgasd.settings import load_settings
from support.sentences import TOPICS, model_folder, sentences

TEXTS, TRUTH = sentences(600)
THREE = ("--linkage", "ward", "-k", 3)


def encoded(*messages):
    return [json.dumps(message).encode() for message in messages]


def test_described_fields_go_with_their_points_and_are_no_features(make_decoder):
    usual = {"x": 1.5, "y": 2.5, "seats": 4, "by": {"team": "ops"}}
    decoder = make_decoder(encoded(*[usual] * 5), describe=["seats", "by.team"])
    assert decoder.features == ["x", "y"]
    place = {"x": 0, "y": 0}
    decoded = decoder.decode(
        encoded(
            usual,
            place | {"by": {}},
            usual | {"x": 1e99},
            [place | {"seats": True}, place | {"by": None, "seats": "a" * 999}],
            place | {"by.team": "dev", "seats": None},
            [1, 2],
        )
    )
    assert decoded.counts.tolist() == [1, 1, 0, 2, 1, 1]
    assert decoded.annotations == [
        {"seats": 4, "by.team": "ops"},
        None,
        {"seats": True},
        {"seats": "a" * 255 + "…"},
        {"by.team": "dev"},
        None,
    ]


def test_the_decoder_embeds_the_sentences_of_good_messages(make_decoder):
    values = encoded(
        *({"id": "a", "body": text, "team": "ops"} for text in TEXTS[:5]), {"body": " "}
    )
    decoded = make_decoder(values, "semantic", describe=["team"]).decode(values)
    expected = load_embedder(DEFAULT_EMBEDDING_MODEL).embed(TEXTS[:5])
    np.testing.assert_array_equal(decoded.points, expected)
    assert decoded.annotations == [{"team": "ops", "": text} for text in TEXTS[:5]]
    assert [index for index, *_ in decoded.rejected] == [5]
    assert make_decoder(None, "semantic", format="text").decode([b" "]).points.shape == (0, 384)


def test_a_model_s_folder_lies_beside_the_configuration(tmp_path):
    folder = model_folder(tmp_path / "models" / "small")
    (tmp_path / "c.yaml").write_text(
        "name: n\nkafka: {bootstrap_servers: 'h:1'}\ninput: {topic: t}\n"
        "model: {metric: semantic, embedding_model: models/small}\n"
    )
    assert load_settings(tmp_path / "c.yaml").model.embedding_model == folder


@pytest.mark.parametrize("half_life", ["never", "auto"])
def test_cluster_embeds_each_row_once_and_shows_labels(
    half_life, streamgas, as_csv, tmp_path, monkeypatch
):
    rows = [[text, f"{topic[:3]}\x1b[2J"] for text, topic in zip(TEXTS, TRUTH, strict=True)]
    (tmp_path / "asks.csv").write_text(as_csv([["ask", "queue"], *rows, [" ", "none"]]))
    asked, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, new: asked.extend(new) or embed(self, new))
    options = ("--describe", "queue", "--half-life", half_life, "--save", "model", *THREE)
    result = streamgas("cluster", "asks.csv", "--metric", "semantic", *options)
    assert asked == TEXTS
    assert result.clusters[-1] == ""
    assert adjusted_rand_score(TRUTH, result.clusters[:-1]) > 0.98
    for topic in TOPICS:
        [line] = [line for line in result.err.splitlines() if topic in line]
        assert line.endswith(rf"(queue {topic[:3]}\x1b[2J 100%)")
    saved = StreamClusterer.load(tmp_path / "model")
    assert list(map(str, saved.predict(TEXTS))) == result.clusters[:-1]


def test_cluster_labels_brought_embeddings_by_the_described_text(streamgas, tmp_path):
    vectors = load_embedder(DEFAULT_EMBEDDING_MODEL).embed(TEXTS).round(3).tolist()
    lines = encoded(*({"embedding": v, "ask": t} for v, t in zip(vectors, TEXTS, strict=True)))
    (tmp_path / "asks.jsonl").write_bytes(b"\n".join(lines))
    result = streamgas("cluster", "asks.jsonl", "--metric", "cosine", "--describe", "ask", *THREE)
    assert all(topic in result.err for topic in TOPICS)
    assert "embedding." not in result.err


def test_cluster_writes_the_level_that_is_asked_for(streamgas, as_csv, tmp_path):
    random = np.random.default_rng(0)
    centres = [[1000 * group + 30 * part, 0] for group in range(3) for part in range(4)]
    points = random.choice(centres, 3000) + random.normal(size=(3000, 2))
    (tmp_path / "p.csv").write_text(as_csv([["x", "y"], *points.tolist()]))
    counts = [
        len({*streamgas("cluster", "p.csv", "--scale", "none", "--level", level).clusters} - {"-1"})
        for level in ("coarse", "main")
    ]
    assert counts[0] < counts[1] == 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--embedding-model", "./gone"], "no such folder"), (["--describe", "aks"], "Did you mean")],
)
def test_cluster_names_what_is_missing(options, cause, streamgas, tmp_path):
    (tmp_path / "asks.csv").write_text("ask,team\nwhere is it,ops\nwho has it,ops\n")
    result = streamgas("cluster", "asks.csv", "--metric", "semantic", "--header", *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
