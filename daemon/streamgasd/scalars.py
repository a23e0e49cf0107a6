"""Typed values in text, as flags and YAML give them."""

from contextlib import suppress
from typing import Any


def plain_value(text: Any) -> Any:
    """Read text as the boolean or number that it spells, if any.

    >>> [plain_value(text) for text in ("true", "12", "1e-3", "15m")]
    [True, 12, 0.001, '15m']
    """
    if not isinstance(text, str):
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
