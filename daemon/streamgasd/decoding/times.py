"""Times in messages and files, as seconds since 1970."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

# 1e11 is the year 5138 in seconds and 1973 in milliseconds, so the size tells the unit.
_UNIT_BOUNDS = (1e11, 1e14, 1e17, 1e20)
_UNITS_PER_SECOND = np.array([1, 1e3, 1e6, 1e9, math.nan])


def from_epoch(numbers: np.ndarray) -> np.ndarray:
    """Read seconds, milliseconds, microseconds or nanoseconds.

    >>> from_epoch(np.array([1.8e9, 1.8e12])).tolist()
    [1800000000.0, 1800000000.0]
    """
    return numbers / _UNITS_PER_SECOND[np.searchsorted(_UNIT_BOUNDS, np.abs(numbers))]


def to_seconds(values: Sequence[Any]) -> np.ndarray:
    """Read numbers, ISO 8601 text and datetimes, in UTC unless they say. NaN marks the rest."""
    numbers = [value if type(value) is float else _as_number(value) for value in values]
    return from_epoch(np.array(numbers, np.float64))


def _as_number(value: Any) -> float:
    try:
        if type(value) is str:
            value = _parse(value)
        if isinstance(value, datetime):
            seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
            return seconds if seconds < _UNIT_BOUNDS[0] else math.nan
        if isinstance(value, date):
            return _as_number(value.isoformat())
        return float(value) if type(value) in (int, float) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _parse(text: str) -> datetime | float:
    # Digits are tried first: fromisoformat would read 1701021234567 as a day in 1701.
    if text.replace(".", "", 1).isdigit() and len(text) != len("20270131"):
        return float(text)
    return datetime.fromisoformat(text)
