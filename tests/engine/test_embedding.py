"""The embedder, against the same network run plainly: in floats, one text at a time."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from streamgas import EmbeddingModelError, load_embedder
from streamgas.embedding.files import WEIGHTS, ModelFiles, locate
from streamgas.embedding.network import Network
from streamgas.embedding.quantising import quantise
from streamgas.settings import DEFAULT_EMBEDDING_MODEL
from support.sentences import CLS_POOLING, model_folder, sentences

TEXTS = [*sentences(20)[0], "Wo ist mein Paket?", "我的包裹在哪里", "x", "", "the cat sat " * 30]


@pytest.fixture(scope="module")
def token_vectors():
    folder = locate(DEFAULT_EMBEDDING_MODEL)
    spec = json.loads((folder / "tokenizer.json").read_bytes()) | {"padding": None}
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
    found = []
    for text in TEXTS:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        found.append(session.run(None, inputs)[0][0])
    return found


def cosines(ours, theirs):
    return np.sum(ours * theirs, axis=1) / np.prod(np.linalg.norm([ours, theirs], axis=2), axis=0)


@pytest.mark.parametrize(
    ("files", "pool"),
    [
        ({}, lambda tokens: tokens.mean(axis=0)),
        (CLS_POOLING, lambda tokens: tokens[0]),
        ({"1_Pooling/config.json": {"pooling_mode": "max"}}, lambda tokens: tokens.max(axis=0)),
    ],
    ids=["mean", "cls", "max"],
)
def test_vectors_are_those_of_the_float_network_under_its_pooling(
    files, pool, token_vectors, tmp_path
):
    ours = load_embedder(model_folder(tmp_path, files)).embed(TEXTS)
    agreement = cosines(ours, np.array(list(map(pool, token_vectors))))
    assert agreement.mean() > 0.99
    assert agreement.min() > 0.96


def test_a_bert_model_without_an_export_runs_from_its_weights(token_vectors):
    files = ModelFiles.read(locate("sentence-transformers/all-MiniLM-L6-v2"))
    weights = Path(
        snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=WEIGHTS)
    )
    network = Network(files._replace(network=weights / WEIGHTS))
    ours = network.embed(TEXTS)
    assert cosines(ours, np.array([each.mean(axis=0) for each in token_vectors])).mean() > 0.99
    np.testing.assert_array_equal(ours, [network.embed([text])[0] for text in TEXTS])
    assert files.max_tokens == 256


def test_a_vector_does_not_depend_on_the_rest_of_its_batch():
    network = Network(ModelFiles.read(locate(DEFAULT_EMBEDDING_MODEL)))
    alone = [network.embed([text])[0] for text in TEXTS]
    np.testing.assert_array_equal(network.embed(TEXTS), alone)


def test_words_past_the_model_s_length_are_not_read(tmp_path):
    files = {"sentence_bert_config.json": {"max_seq_length": 6}}  # two of them are marks
    texts = ["one two three four five", "one two three four six", "one two three six"]
    five, six, within = load_embedder(model_folder(tmp_path, files)).embed(texts)
    np.testing.assert_array_equal(five, six)
    assert not np.array_equal(five, within)


def test_a_huge_text_and_half_a_surrogate_pair_are_embedded():
    vectors = load_embedder(DEFAULT_EMBEDDING_MODEL).embed(["word " * 10**6, "a\ud800b", "\0"])
    assert np.isfinite(vectors).all()


def test_a_repeated_text_runs_through_the_network_once(monkeypatch):
    embedder, run = load_embedder(DEFAULT_EMBEDDING_MODEL), []
    embed = Network.embed
    monkeypatch.setattr(Network, "embed", lambda self, new: run.extend(new) or embed(self, new))
    first = embedder.embed(["said once", "said twice", "said twice"])
    np.testing.assert_array_equal(embedder.embed(["said twice", "said once"]), first[[1, 0]])
    assert run == ["said once", "said twice"]


@pytest.mark.parametrize("version", [11, 18])
def test_a_quantised_product_is_near_the_exact_one_for_rows_of_any_size(version):
    random, helper = np.random.default_rng(0), onnx.helper
    weights = random.normal(size=(64, 8)).astype(np.float32)
    rows = (random.normal(size=(4, 64)) * [[1e-6], [1], [1e6], [0]]).astype(np.float32)
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([product], "g", *ends, [onnx.numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", version)])
    quantise(model)
    assert "MatMul" not in [node.op_type for node in model.graph.node]
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": rows})
    errors = np.linalg.norm(found - rows @ weights, axis=1)
    assert (errors <= 0.03 * np.linalg.norm(rows @ weights, axis=1)).all()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"onnx/model.onnx": "not a network"}, "model.onnx"),
        ({"tokenizer.json": {}}, "tokenizer.json"),
        ({"config.json": []}, "config.json"),
        ({"1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True}}, "weightedmean"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "Dense"),
    ],
)
def test_a_model_that_cannot_be_run_rightly_is_refused_with_the_cause(files, cause, tmp_path):
    with pytest.raises(EmbeddingModelError, match=cause):
        load_embedder(model_folder(tmp_path / "model", files))


def test_a_model_that_is_not_there_is_named(tmp_path):
    with pytest.raises(EmbeddingModelError, match="gone: there is no such folder"):
        load_embedder(str(tmp_path / "gone"))
    with pytest.raises(EmbeddingModelError, match=r"has no onnx/model\.onnx"):
        load_embedder(str(tmp_path))
    (tmp_path / WEIGHTS).touch()
    (tmp_path / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(EmbeddingModelError, match="any model but a plain BERT"):
        load_embedder(str(tmp_path))
    with pytest.raises(EmbeddingModelError, match="no such name: it is no folder, and the Hugging"):
        load_embedder("no such name")


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(EmbeddingModelError, match=r"pip install 'streamgas\[text\]'"):
        load_embedder(DEFAULT_EMBEDDING_MODEL)
