"""The fastest way through JSON, for a batch in which only the numbers differ.

A parser spends most of its time making Python floats, and holds the GIL meanwhile. This matches
messages against the layout's punctuation, such as `{"x":#,"y":#}`, and writes the numbers straight
into a matrix. It judges nothing: a message with any surprise in it is left to the parsers.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit

from streamgasd.decoding.layout import Layout
from streamgasd.decoding.limits import MAX_MESSAGE_BYTES

# Three bytes that JSON never holds: they stand for a number, any white space, and a message's end.
_NUMBER, _SPACE, _END = 1, 2, 0
_MINUS, _PLUS, _POINT, _ZERO, _E, _BLANK = b"-+.0e "
_WHITE_SPACE = sum(1 << byte for byte in b" \t\n\r")
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # those that are exact
_ONE, _TEN = np.uint64(1), np.uint64(10)  # unsigned, an index needs no check for being negative

# Not the engine's options: its fast math would undo the exact rounding. Nothing is allocated.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_inlined = njit(forceinline=True, **_OPTIONS)


def _kernel(function: Callable[..., Any]) -> Any:
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder
        compiled.enable_caching()
    return compiled


class UniformJson:
    """Reads one-point messages that are bare arrays, or flat objects of the features in order."""

    def __init__(self, layout: Layout) -> None:
        self._width = layout.width or 0
        tokens = _vector(self._width)
        if layout.objects:
            tokens = []
            for field in layout.fields:
                if len(field.path) > 1:
                    raise ValueError("a feature is nested")
                value = [chr(_NUMBER)] if field.size is None else _vector(field.size)
                tokens += ["," if tokens else "{", json.dumps(field.name), ":", *value]
            tokens.append("}")
        self._pattern = np.frombuffer(chr(_SPACE).join([*tokens, ""]).encode(), np.uint8)

    def read(self, values: Sequence[Any]) -> tuple[np.ndarray, list[int]] | None:
        """Return the matching messages' rows and the others' indices; None if those are many."""
        try:
            text = bytes([_END]).join([*values, b""])
        except TypeError:  # a tombstone
            return None
        if len(text) < 2 * self._width * len(values):
            return None
        matrix, missed = np.empty((len(values), self._width)), np.empty(len(values) // 32, np.int64)
        misses = _match_all(np.frombuffer(text, np.uint8), self._pattern, matrix, missed)
        return None if misses < 0 else (matrix[: len(values) - misses], missed[:misses].tolist())


def _vector(size: int) -> list[str]:
    return ["[", *",".join(chr(_NUMBER) * size), "]"]


@_kernel
def _match_all(
    text: np.ndarray, pattern: np.ndarray, matrix: np.ndarray, missed: np.ndarray
) -> int:
    """Return how many messages do not match, or -1 to give up.

    Nothing matches an end mark, so each message uses up one, and no read passes the last. A mark
    inside a message leaves text over: no message can borrow from its neighbour.
    """
    at, misses = np.uint64(0), 0
    for index in range(len(matrix)):
        start = at
        matches, at = _match(text, at, pattern, matrix, index - misses)
        if not matches or text[at] != _END or at - start > MAX_MESSAGE_BYTES:
            if misses == len(missed):
                return -1
            missed[misses] = index
            misses += 1
            while text[at] != _END:
                at += _ONE
        at += _ONE
    return misses if at == len(text) else -1


@_inlined
def _match(
    text: np.ndarray, at: Any, pattern: np.ndarray, matrix: np.ndarray, row: int
) -> tuple[bool, Any]:
    column = 0
    for wanted in pattern:
        if wanted == _SPACE:
            while text[at] <= _BLANK and (_WHITE_SPACE >> text[at]) & 1:
                at += _ONE
        elif wanted == _NUMBER:
            number, at = _number(text, at)
            if np.isnan(number):
                return False, at
            matrix[row, column] = number
            column += 1
        elif wanted == text[at]:
            at += _ONE
        else:
            return False, at
    return True, at


@_inlined
def _digits(text: np.ndarray, at: Any, value: Any) -> tuple[Any, Any]:
    while _ZERO <= text[at] <= _ZERO + 9:
        value = value * _TEN + np.uint64(text[at] - _ZERO)
        at += _ONE
    return value, at


@_inlined
def _number(text: np.ndarray, at: Any) -> tuple[float, Any]:
    """Return the JSON number here and its end, or NaN for anything that is not plain."""
    negative = text[at] == _MINUS
    first = at + np.uint64(negative)
    digits, at = _digits(text, first, np.uint64(0))
    count, places = int(np.int64(at - first)), 0
    below_one = text[first] == _ZERO
    plain = count == 1 or (count > 1 and not below_one)
    if text[at] == _POINT:
        first = at = at + _ONE
        while below_one and text[at] == _ZERO:
            at += _ONE
            count -= 1  # leading zeros take no room
        digits, at = _digits(text, at, digits)
        places = int(np.int64(at - first))
        count += places - below_one
        plain &= places > 0
    if text[at] | 0x20 == _E:
        sign = text[at + _ONE]
        first = at + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS))
        exponent, at = _digits(text, first, np.uint64(0))
        places += int(np.int64(exponent)) * (1 if sign == _MINUS else -1)
        plain &= 0 < at - first <= 3
    if not plain or count > 19 or not 0 <= places < len(_POWERS_OF_TEN):
        return np.nan, at
    return _quotient(digits, _POWERS_OF_TEN[places]) * (1 - 2 * negative), at


@_inlined
def _quotient(digits: Any, divisor: float) -> float:
    """Divide with correct rounding, as parsers do, or return NaN if that is too close to call."""
    rounded = float(digits)
    quotient = rounded / divisor
    if rounded < 2.0**53:
        return quotient
    # Dekker's exact product gives what the division left over.
    (a, b), (c, d) = _halves(quotient), _halves(divisor)
    product = quotient * divisor
    remainder = (rounded - product) - (((a * c - product) + a * d + b * c) + b * d)
    correction = (remainder + float(np.int64(digits - np.uint64(rounded)))) / divisor
    result = quotient + correction * (1 + 1e-9)
    return result if result == quotient + correction * (1 - 1e-9) else np.nan


@_inlined
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high
