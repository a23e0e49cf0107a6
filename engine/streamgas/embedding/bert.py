"""An ONNX network for a BERT model (Devlin and others, 2019) that has only its weights.

That is how sentence-transformers saves a model, as after fine-tuning.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper
from onnx.numpy_helper import from_array
from safetensors.numpy import load_file

from streamgas.embedding.quantising import RUNTIME

_OPERATOR_SETS, _FILE_VERSION = {"": 17, RUNTIME: 1}, 8
_TABLES = {"input_ids": "word", "token_type_ids": "token_type", "position_ids": "position"}


def bert_network(weights: Path, config: dict[str, Any]) -> ModelProto:
    """Return the network that gives a vector for each token, of texts that are not padded."""
    network = _Builder(weights, config["layer_norm_eps"])
    rows = [
        network.apply("Gather", network.weight(f"embeddings.{table}_embeddings.weight"), ids)
        for ids, table in _TABLES.items()
    ]
    tokens = network.normalised("embeddings", *rows)
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = ("query", "key", "value")
        projected = [network.linear(f"{layer}.attention.self.{part}", tokens) for part in parts]
        heads = config["num_attention_heads"]
        attended = network.apply("MultiHeadAttention", *projected, domain=RUNTIME, num_heads=heads)
        attended = network.linear(f"{layer}.attention.output.dense", attended)
        tokens = network.normalised(f"{layer}.attention.output", attended, tokens)
        hidden = network.linear(f"{layer}.intermediate.dense", tokens)
        hidden = network.linear(
            f"{layer}.output.dense", network.apply("Gelu", hidden, domain=RUNTIME)
        )
        tokens = network.normalised(f"{layer}.output", hidden, tokens)
    return network.finished(tokens)


class _Builder:
    """Adds nodes to a model. Each method takes and returns the names of values."""

    def __init__(self, weights: Path, epsilon: float) -> None:
        self._weights = {name.removeprefix("bert."): w for name, w in load_file(weights).items()}
        self._epsilon = epsilon
        sets = [helper.make_opsetid(*pair) for pair in _OPERATOR_SETS.items()]
        ids = [
            helper.make_tensor_value_info(n, TensorProto.INT64, ["text", "token"]) for n in _TABLES
        ]
        graph = helper.make_graph([], "bert", ids, [])
        self._model = helper.make_model(graph, opset_imports=sets, ir_version=_FILE_VERSION)

    def weight(self, name: str, transposed: bool = False) -> str:
        values = self._weights.pop(name).astype(np.float32, copy=False)
        self._model.graph.initializer.append(from_array(values.T if transposed else values, name))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"value {len(self._model.graph.node)}"
        self._model.graph.node.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def linear(self, layer: str, rows: str) -> str:
        product = self.apply("MatMul", rows, self.weight(f"{layer}.weight", transposed=True))
        return self.apply("Add", product, self.weight(f"{layer}.bias"))

    def normalised(self, layer: str, *terms: str) -> str:
        gain, bias = (self.weight(f"{layer}.LayerNorm.{part}") for part in ("weight", "bias"))
        total = self.apply("Sum", *terms)
        return self.apply("LayerNormalization", total, gain, bias, epsilon=self._epsilon)

    def finished(self, output: str) -> ModelProto:
        self._model.graph.output.append(
            helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        )
        return self._model
