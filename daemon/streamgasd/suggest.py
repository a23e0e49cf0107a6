"""What to tell someone who named a thing that does not exist."""

import difflib
from collections.abc import Sequence

_MAX_LISTED = 24


def closest(name: str, known: Sequence[str]) -> str | None:
    """Return the known name that `name` probably misspells."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower()[:200], by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def listing(names: Sequence[str]) -> str:
    """Join names with commas, cutting a long list short."""
    hidden = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {hidden:,} more" if hidden > 0 else "")


def advice(name: str, known: Sequence[str]) -> str:
    """Offer the nearest known name, or else all of them.

    >>> advice("intervall", ["interval", "assignments"])
    'Did you mean interval?'
    """
    close = closest(name, known)
    return f"Did you mean {close}?" if close else f"Choose from {listing(known)}."
