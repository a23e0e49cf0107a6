"""The semantic metric, with the real embedding model."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from streamgas import (
    ClusterGraph,
    EmbeddingModelError,
    Learner,
    ModelFileError,
    ModelSettings,
    SettingsError,
    Snapshot,
    StreamClusterer,
    load_embedder,
)
from streamgas.settings import DEFAULT_EMBEDDING_MODEL
from support.sentences import CLS_POOLING, TOPICS, UNRELATED, model_folder, sentences

TEXTS, TRUTH = sentences(900)


def semantic(**settings):
    return StreamClusterer(metric="semantic", **settings)


def test_sentences_go_in_and_labelled_topics_come_out():
    model = semantic(linkage="ward", n_clusters=3).fit(TEXTS)
    assert adjusted_rand_score(TRUTH, model.labels_) > 0.98
    for cluster in model.recluster().clusters:
        topic = TRUTH[model.labels_.tolist().index(cluster["id"])]
        assert set(cluster["label"].split()) & set(TOPICS) == {topic}
        assert len(set(cluster["samples"])) == 3
        assert all(text in TEXTS and topic in text for text in cluster["samples"])
        assert cluster["distinctive"] == []


def test_by_default_no_cluster_mixes_topics_and_an_unrelated_sentence_is_novel():
    model = semantic().partial_fit(TEXTS)
    found = pd.crosstab(model.predict(TEXTS), np.array(TRUTH)).drop(-1, errors="ignore")
    assert found.max(axis=1).sum() > 0.95 * len(TEXTS)
    known, unrelated = model.novelty([TEXTS[0], UNRELATED])
    assert known < 0.5 < unrelated


def test_it_clusters_as_the_cosine_metric_does_on_the_embeddings():
    vectors = load_embedder(DEFAULT_EMBEDDING_MODEL).embed(TEXTS)
    own, brought = semantic().fit(TEXTS), StreamClusterer(metric="cosine").fit(vectors, texts=TEXTS)
    np.testing.assert_array_equal(own.labels_, brought.labels_)
    labels = [[each["label"] for each in model.recluster().clusters] for model in (own, brought)]
    assert labels[0] == labels[1]


@pytest.mark.parametrize("form", [np.array, pd.Series, iter, lambda t: pd.DataFrame({"ask": t})])
def test_sentences_may_come_in_any_usual_form(form):
    expected = semantic().fit(TEXTS[:300])
    model = semantic().fit(form(TEXTS[:300]))
    np.testing.assert_array_equal(model.predict(form(TEXTS[:300])), expected.labels_)
    assert model.recluster().clusters == expected.recluster().clusters


def test_one_at_a_time_and_through_a_save_is_the_same_as_all_at_once(tmp_path):
    model = semantic()
    for text in TEXTS[:300]:
        model.learn_one({"ask": text})
    model.save(tmp_path / "model")
    model = StreamClusterer.load(tmp_path / "model").partial_fit(TEXTS[300:])
    whole = semantic().partial_fit(TEXTS)
    assert model.recluster().clusters == whole.recluster().clusters
    assert model.predict_one({"ask": TEXTS[0]}) == whole.predict(TEXTS[:1])[0]


def test_a_graph_labels_sentences_wherever_it_is_sent():
    model = semantic().fit(TEXTS)
    for graph in (
        ClusterGraph.from_dict(model.graph_.to_dict()),
        pickle.loads(pickle.dumps(model.graph_)),
    ):
        np.testing.assert_array_equal(graph.label(TEXTS)[0], model.labels_)


@pytest.mark.parametrize("bad", ["one string", ["a", None], ["a", 1.5], [[1.0, 2.0]], [1, 2], 7])
def test_what_is_no_list_of_strings_is_refused_and_teaches_nothing(bad):
    model = semantic()
    with pytest.raises(ValueError, match="points are a list of strings"):
        model.partial_fit(bad)
    assert model.partial_fit(TEXTS[:5]).learner_.points_seen == 5


@pytest.mark.parametrize("count", [100, 900], ids=["waiting", "learned"])
def test_a_saved_model_follows_its_moved_folder_and_refuses_another_model(count, tmp_path):
    first, saved = model_folder(tmp_path / "first"), tmp_path / "saved"
    model = semantic(embedding_model=tmp_path / "first").fit(TEXTS[:count])
    model.save(saved)
    shutil.move(first, tmp_path / "moved")
    assert StreamClusterer.load(saved).recluster().clusters  # that takes no embedding
    with pytest.raises(EmbeddingModelError, match="no such folder"):
        StreamClusterer.load(saved).predict(TEXTS)
    moved = StreamClusterer.load(saved).set_params(embedding_model=tmp_path / "moved")
    np.testing.assert_array_equal(moved.predict(TEXTS[:count]), model.labels_)

    model_folder(first, CLS_POOLING)
    for use in ("predict", "partial_fit"):
        with pytest.raises(ModelFileError, match="another embedding model"):
            getattr(StreamClusterer.load(saved), use)(TEXTS)
    with pytest.raises(ModelFileError, match="another embedding model"):
        moved.set_params(embedding_model=first).recluster()


def test_shards_with_different_models_are_not_joined(tmp_path):
    settings = ModelSettings(metric="semantic")
    other = ModelSettings(metric="semantic", embedding_model=model_folder(tmp_path, CLS_POOLING))
    learners = [Learner(settings), Learner(other)]
    for learner in learners:
        learner.learn(TEXTS[:10])
    with pytest.raises(ModelFileError, match="different embedding models"):
        Snapshot.join([learner.snapshot() for learner in learners], settings)


@pytest.mark.parametrize(("metric", "name"), [("cosine", "a/b"), ("semantic", ""), ("semantic", 5)])
def test_an_embedding_model_that_cannot_apply_is_refused(metric, name):
    with pytest.raises(SettingsError, match="embedding_model"):
        ModelSettings(metric=metric, embedding_model=name)
