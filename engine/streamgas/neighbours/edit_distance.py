"""The edit distance (Levenshtein, 1966), as the share of the longer string that must change."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist, cpdist, extract


def edit_distances(strings: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """Return the distance from each string (rows) to each of the others (columns)."""
    return cdist(strings, others, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def paired_distances(strings: Sequence[str], partners: Sequence[str]) -> np.ndarray:
    """Return the distance from each string to the partner at the same index."""
    return cpdist(strings, partners, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def two_nearest(string: str, others: Sequence[str | None]) -> list[tuple[int, float]]:
    """Return up to two (index, distance) pairs, nearest first. None is passed over."""
    found = extract(string, others, scorer=Levenshtein.normalized_distance, limit=2)
    return [(index, distance) for _, distance, index in found]


def within_edits(string: str, others: Sequence[str], edits: int) -> list[int]:
    """Return the indices of the others that are at most this many edits away, the nearest first."""
    found = extract(string, others, scorer=Levenshtein.distance, score_cutoff=edits, limit=None)
    return [index for _, _, index in found]
