"""Finding an embedding model's files, and reading how it is meant to be run.

The layout is that of sentence-transformers and of Hugging Face's ONNX exports.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from streamgas.errors import EmbeddingModelError

_PACKAGES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_EXPORTS, WEIGHTS = ("onnx/model.onnx", "model.onnx"), "model.safetensors"
_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_TOKENIZER, _POOLING, _MODULES = "tokenizer.json", "1_Pooling/config.json", "modules.json"
_LENGTHS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}
_FILES = (*_EXPORTS, WEIGHTS, _TOKENIZER, _POOLING, _MODULES, *_LENGTHS)
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_MOST_TOKENS = 512  # attention costs the square of the length


class ModelFiles(NamedTuple):
    """All that decides a sentence's vector."""

    network: Path  # an ONNX export, or else the weights of a BERT model
    config: dict[str, Any]
    tokenizer: Path
    pooling: str
    max_tokens: int
    has_dense_layer: bool  # after the pooling

    @classmethod
    def read(cls, folder: Path) -> "ModelFiles":
        """Describe the model in a folder, or raise `ValueError` with what it lacks."""
        network, config = _network_in(folder), _json(folder, "config.json")
        if network is None:
            raise ValueError(f"it has no {', '.join(_EXPORTS)} or {WEIGHTS}")
        is_bert = all(config.get(key, usual) == usual for key, usual in _BERT.items())
        if network.name == WEIGHTS and not (is_bert and "model_type" in config):
            raise ValueError(
                f"it has no {_EXPORTS[0]}, which any model but a plain BERT needs. "
                "`optimum-cli export onnx` makes one"
            )
        if not (folder / _TOKENIZER).is_file():
            raise ValueError(f"it has no {_TOKENIZER}")
        is_dense = any(module["type"].endswith("Dense") for module in _json(folder, _MODULES))
        pooling, max_tokens = _pooling(folder), _max_tokens(folder)
        return cls(network, config, folder / _TOKENIZER, pooling, max_tokens, is_dense)

    def fingerprint(self) -> str:
        """Return a digest of the contents, which is the same wherever the files lie."""
        digest = hashlib.sha256(f"{self.pooling} {self.max_tokens}".encode())
        for path in (self.network, self.tokenizer):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]


def check_extra(name: str) -> None:
    """Raise `EmbeddingModelError` unless the packages that run the model `name` are installed."""
    if not all(map(find_spec, _PACKAGES)):
        raise EmbeddingModelError(name, "it needs an extra: pip install 'streamgas[text]'")


def locate(name: str) -> Path:
    """Return the folder that `name` is, or else download the hub's model of that name."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise EmbeddingModelError(name, "there is no such folder")
    return _download(name)


def last_changes(folder: Path) -> tuple[tuple[int, int], ...]:
    """Return the size and time of each file, by which a model that was replaced is noticed."""
    stats = [(folder / name).stat() for name in _FILES if (folder / name).is_file()]
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in stats)


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    """Name the file in any failure to read it."""
    try:
        yield
    except Exception as error:  # protobuf's and the runtime's have no narrower base
        raise ValueError(f"its {name} cannot be read: {error}") from error


def _network_in(folder: Path) -> Path | None:
    return next((folder / name for name in (*_EXPORTS, WEIGHTS) if (folder / name).is_file()), None)


@cache
def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    repository, _, revision = name.partition("@")
    fetch = partial(snapshot_download, repository, revision=revision or None)
    try:
        with disable_progress_bars():
            folder = Path(fetch(allow_patterns=[file for file in _FILES if file != WEIGHTS]))
            return folder if _network_in(folder) else Path(fetch(allow_patterns=[WEIGHTS]))
    except Exception as error:  # the hub's client raises its own, and its HTTP library's
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        problem = f"it is no folder, and the Hugging Face hub did not provide it ({cause})"
        raise EmbeddingModelError(name, problem) from error


def _json(folder: Path, name: str) -> Any:
    kind = list if name == _MODULES else dict
    with reading_file(name):
        found = json.loads((folder / name).read_bytes()) if (folder / name).is_file() else kind()
        if not isinstance(found, kind):
            raise ValueError(f"it holds no {kind.__name__}")
    return found


def _pooling(folder: Path) -> str:
    config = _json(folder, _POOLING)
    modes = config.get("pooling_mode") or [m for f, m in _POOLING_FLAGS.items() if config.get(f)]
    return modes if isinstance(modes, str) else " and ".join(modes) or "mean"


def _max_tokens(folder: Path) -> int:
    """The length that sentence-transformers was told, or else the least that any file states."""
    told, *limits = (_json(folder, name).get(key) for name, key in _LENGTHS.items())
    truncation = _json(folder, _TOKENIZER).get("truncation") or {}
    limits += [told or truncation.get("max_length"), _MOST_TOKENS]
    return int(min(filter(None, limits)))
