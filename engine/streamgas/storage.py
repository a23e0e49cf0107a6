"""The one stored format, for saved models, checkpoints and snapshots.

Magic, version and index length; a JSON index; the arrays' bytes; a SHA-256 of all that.
Nothing in it is executed.
"""

import hashlib
import json
import math
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from streamgas.errors import ModelFileError

FORMAT_VERSION = 3
_MAGIC = b"STRMGAS\n"
_PREFIX = struct.Struct("<8sII")
_DIGEST_SIZE = hashlib.sha256().digest_size
_DTYPES = ("|b1", "|i1", "|u1", "<i4", "<i8", "<f2", "<f4", "<f8")


def pack(kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray | bytes]) -> bytes:
    """Return a JSON header and named arrays or byte strings as checksummed bytes.

    `kind` says what they are, such as a model or a gas, and `unpack` must be told the same.

    >>> unpack(pack("note", {"pages": 2}, {"text": b"hello"}), "note")
    ({'pages': 2}, {'text': b'hello'})
    """
    entries: list[Any] = []
    bodies: list[Any] = []
    for name, value in arrays.items():
        if isinstance(value, np.ndarray):
            entries.append([name, value.dtype.str, value.shape])
            bodies.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        else:
            entries.append([name, "bytes", [len(value)]])
            bodies.append(value)
    index = json.dumps({"kind": kind, "header": header, "arrays": entries}, default=_plain).encode()
    parts = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(index)), index, *bodies]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def unpack(data: bytes, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what `pack` was given, or raise `ModelFileError` with the cause."""
    if len(data) < _PREFIX.size + _DIGEST_SIZE or not data.startswith(_MAGIC):
        raise ModelFileError(f"this is not a streamgas {kind}")
    body = memoryview(data)[:-_DIGEST_SIZE]
    if hashlib.sha256(body).digest() != data[-_DIGEST_SIZE:]:
        raise ModelFileError(f"the {kind} is damaged or cut short: its checksum does not match")
    _, version, index_size = _PREFIX.unpack_from(body)
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"the {kind} has format version {version}, and this streamgas reads up to "
            f"{FORMAT_VERSION}: upgrade streamgas"
        )
    with reading(kind):
        start = _PREFIX.size + index_size
        index = json.loads(bytes(body[_PREFIX.size : start]))
        if index["kind"] != kind:
            raise ModelFileError(f"this is a streamgas {index['kind']}, not a {kind}")
        arrays: dict[str, Any] = {}
        for name, dtype, shape in index["arrays"]:
            if dtype == "bytes":
                end = start + shape[0]
                arrays[name] = bytes(body[start:end])
            elif dtype in _DTYPES:
                end = start + math.prod(map(int, shape)) * np.dtype(dtype).itemsize
                arrays[name] = np.frombuffer(body[start:end], dtype).reshape(shape).copy()
            else:
                raise ValueError("an array has an unknown type")
            start = end
        return dict(index["header"]), arrays


def version_of(data: bytes) -> int:
    """Return the format version of bytes that `unpack` has accepted."""
    return int(_PREFIX.unpack_from(data)[1])


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Report contents that pass the checksum, yet make no sense, as a `ModelFileError`."""
    try:
        yield
    except ModelFileError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        raise ModelFileError(f"the {kind} is malformed: {e}") from e


def fill(target: np.ndarray, stored: np.ndarray) -> None:
    """Copy a stored array into a fresh one. Kernels trust shapes, so nothing else will do."""
    if target.shape != stored.shape or target.dtype != stored.dtype:
        raise ValueError("an array has the wrong shape or type")
    target[...] = stored


def split_fields(fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Sort named values into the header and the arrays that `pack` takes, keeping their order."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in fields.items() if name not in arrays}, arrays


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
