"""Arrays laid out for vector loads."""

import math
from typing import Any

import numpy as np

_CACHE_LINE = 64


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: Any, value: float = 0) -> np.ndarray:
    """Return a filled array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    array = raw[start : start + size].view(dtype).reshape(shape)
    array[...] = value
    return array
