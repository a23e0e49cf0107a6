"""Loading an embedding model once for a process, and remembering the vectors of recent texts."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from streamgas.embedding.files import ModelFiles, check_extra, last_changes, locate
from streamgas.errors import EmbeddingModelError

_REMEMBERED_BYTES = 32 << 20
_TEXTS_AT_ONCE = 4096
_loading = threading.Lock()


class Embedder:
    """The embedding model in a folder. Get one from `load_embedder`; threads may share it.

    `fingerprint` identifies the model by its contents, and `width` is the length of a vector.
    """

    def __init__(self, folder: Path) -> None:
        from streamgas.embedding.network import Network  # the extra is known to be there by now

        files = ModelFiles.read(folder)
        self._folder, self._network = folder, Network(files)
        self.fingerprint, self.width = files.fingerprint(), self._network.width
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return a float32 row for each text. One that came lately is not run again."""
        vectors = np.empty((len(texts), self.width), np.float32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = slice(start, start + _TEXTS_AT_ONCE)
            vectors[rows] = self._embed(texts[rows])
        return vectors

    def __reduce__(self) -> tuple[Any, ...]:
        return load_embedder, (str(self._folder),)

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        with self._lock:
            found = {key: self._recent[key] for key in keys if key in self._recent}
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            found.update(zip(new, map(bytes, self._network.embed([*new.values()])), strict=True))
        with self._lock:
            for key, vector in found.items():
                self._recent[key] = vector
                self._recent.move_to_end(key)
            while len(self._recent) * self.width * 4 > _REMEMBERED_BYTES:
                self._recent.popitem(last=False)
        return np.frombuffer(b"".join(map(found.__getitem__, keys)), "f4").reshape(len(keys), -1)


def load_embedder(name: str) -> Embedder:
    """Return the embedder in a folder, or of a model on the Hugging Face hub.

    Raises `EmbeddingModelError` if it cannot be had or run.
    """
    check_extra(name)
    with _loading:
        try:
            folder = locate(name).resolve()
            return _loaded(folder, last_changes(folder))
        except EmbeddingModelError:
            raise
        except Exception as error:  # the runtime's have no narrower base
            raise EmbeddingModelError(name, str(error).strip().rstrip(".")) from error


@lru_cache(maxsize=2)
def _loaded(folder: Path, changes: Any) -> Embedder:
    return Embedder(folder)
