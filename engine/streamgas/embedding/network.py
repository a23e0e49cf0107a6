"""Running an embedding model: tokens, the network and pooling."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import onnxruntime
from tokenizers import Tokenizer

from streamgas.embedding.bert import bert_network
from streamgas.embedding.files import WEIGHTS, ModelFiles, reading_file
from streamgas.embedding.quantising import quantise

_TOKENS_PER_RUN = 384  # enough to reuse the weights, and few enough to stay in the cache
_CHARACTERS_PER_TOKEN = 32  # a longer text is cut before it is tokenised
_MOST_THREADS = 16
_POOLED = "sentence_embedding"  # the output of an export that includes its pooling
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda tokens: tokens[:, 0],
    "lasttoken": lambda tokens: tokens[:, -1],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.mean(axis=1),  # the same direction
}
_INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.zeros_like(ids) + np.arange(ids.shape[1]),
}


class Network:
    """The model in `files`, ready to run. Threads may share it."""

    def __init__(self, files: ModelFiles) -> None:
        with reading_file(files.tokenizer.name):
            self._tokenizer = _tokenizer(files)
        with reading_file(files.network.name):
            self._session = _session(files)
        self._longest = files.max_tokens * _CHARACTERS_PER_TOKEN
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        self._pooling = files.pooling
        if unknown := set(self._inputs) - set(_INPUTS):
            raise ValueError(f"its network takes {min(unknown)}, which a text does not give")
        if self._output != _POOLED and files.pooling not in _POOLINGS:
            raise ValueError(f"its pooling is {files.pooling}, not one of {', '.join(_POOLINGS)}")
        if self._output != _POOLED and files.has_dense_layer:
            raise ValueError(f"its Dense module is not in the network, which has no {_POOLED}")
        self.width = self._run([self._tokenizer.encode("a").ids]).shape[1]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return a float32 row for each text, which does not depend on the other texts.

        Only texts with the same number of tokens run together, so nothing is padded.
        """
        cut = [text[: self._longest].encode(errors="replace").decode() for text in texts]
        tokens = [each.ids or [0] for each in self._tokenizer.encode_batch(cut)]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        runs = []
        for length, rows in sorted(by_length.items(), reverse=True):
            step = max(_TOKENS_PER_RUN // length, 1)
            runs += [rows[start : start + step] for start in range(0, len(rows), step)]
        vectors = np.empty((len(texts), self.width), np.float32)

        def fill(rows: list[int]) -> None:
            vectors[rows] = self._run([tokens[row] for row in rows])

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "embedding") as threads:
            list(threads.map(fill, runs))
        return vectors

    def _run(self, tokens: list[list[int]]) -> np.ndarray:
        ids = np.array(tokens, np.int64)
        inputs = {name: _INPUTS[name](ids) for name in self._inputs}
        (found,) = self._session.run([self._output], inputs)
        if found.ndim != (2 if self._output == _POOLED else 3):
            raise ValueError(f"its output {self._output} is not a vector for each token")
        return found if self._output == _POOLED else _POOLINGS[self._pooling](found)


def _tokenizer(files: ModelFiles) -> Any:
    """Made so as to suit tokenizers before 1.0 too, which sentence-transformers requires."""
    cut = {"max_length": files.max_tokens, "strategy": "LongestFirst", "stride": 0}
    spec = json.loads(files.tokenizer.read_bytes()) | {"padding": None, "truncation": cut}
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _session(files: ModelFiles) -> onnxruntime.InferenceSession:
    if files.network.name == WEIGHTS:
        model = bert_network(files.network, files.config)
    else:
        model = onnx.load(files.network, load_external_data=False)
    if any(tensor.external_data for tensor in model.graph.initializer):
        raise ValueError("the weights lie in another file")
    quantise(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole runs in parallel waste less than parts of one
    options.log_severity_level = 4  # failures are raised
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
