"""The values that tell each cluster of a table from the others, and where a place lies."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from streamgas.clustering.graph import ClusterGraph
from streamgas.clustering.linkage import Members
from streamgas.tracking.profiles import Profiles

Values = list[list[float]]  # pairs of a column's number and its value

_COLUMNS = 3
_LEAST_SCORE = 0.3  # of the most telling column's
_HELD = 1.5  # how much more a column must tell than one in the last label, to replace it
_KM_PER_DEGREE = 111.2
_NUMBERED = re.compile(r"(.*?)(\.?)\d+", re.DOTALL)
_LONG_VECTOR, _LONGEST_TABLE = 16, 255  # columns that differ only by a number


@lru_cache(maxsize=8)
def readable_columns(names: tuple[str, ...], are_directions: bool) -> tuple[int, ...]:
    """Return the columns that mean something alone, unlike the parts of an embedding.

    >>> readable_columns(("price", *(f"embedding.{j}" for j in range(64)), "q1", "q2"), False)
    (0, 65, 66)
    """
    stems = [match and match.groups() for match in map(_NUMBERED.fullmatch, names)]
    sizes = Counter(stems)
    return tuple(
        column
        for column, stem in enumerate(stems)
        if not stem
        or sizes[stem] < _LONG_VECTOR
        or not (are_directions or stem[1] or sizes[stem] > _LONGEST_TABLE)
    )


def are_numbered(names: Sequence[str]) -> bool:
    """Tell whether the names say no more of the columns than their order does."""
    return all(map(_NUMBERED.fullmatch, names))


def telling_values(
    graph: ClusterGraph, members: Members, profiles: Profiles, clusters: np.ndarray,
    columns: Sequence[int], held: Sequence[Values],
) -> list[Values]:  # fmt: skip
    """Return each cluster's centre in the few of `columns` where it is far out or narrow.

    `clusters` numbers each node's cluster from 0, or is -1. `held` has what was returned last.
    """
    columns, own = list(columns), clusters[members.node]
    centres = graph.space.columns(profiles.centres)[:, columns]
    rows = np.flatnonzero(own >= 0)
    own, weights = own[rows], members.weights(graph.mass + 1e-300)[rows]
    squares = (graph.space.columns(members.points)[rows][:, columns] - centres[own]) ** 2
    shares = weights / np.bincount(own, weights)[own]
    within = csr_array((shares, (own, np.arange(len(own)))), (len(held), len(own))) @ squares
    apart = centres - np.average(centres, axis=0, weights=profiles.shares + 1e-300)
    overall = np.sqrt(np.average(apart**2 + within, axis=0, weights=profiles.shares + 1e-300))
    spreads = np.sqrt(within) + 1e-5 * overall
    telling = np.abs(apart) + np.maximum(overall - spreads, 0) / 2 + 0.01 * overall
    varies = overall > 1e-9 * np.abs(centres).max(axis=0)
    scores = np.divide(telling, overall, out=np.zeros(centres.shape), where=varies)
    last = _as_matrix(held, columns)
    scores[~np.isnan(last)] *= _HELD
    is_chosen = np.ones(scores.shape, np.bool_)
    if len(columns) > _COLUMNS:
        is_chosen = scores >= _LEAST_SCORE * scores.max(axis=1, keepdims=True)
        np.put_along_axis(is_chosen, np.argsort(-scores, kind="stable")[:, _COLUMNS:], False, 1)
    return _steady(centres, spreads, last, is_chosen, columns)


def place_values(profiles: Profiles, held: Sequence[Values]) -> list[Values]:
    """Return each cluster's latitude and longitude, no finer than its radius warrants."""
    centres, spreads = profiles.centres, profiles.radii[:, None] / _KM_PER_DEGREE + 2e-5
    is_chosen = np.ones(centres.shape, np.bool_)
    return _steady(centres, spreads, _as_matrix(held, [0, 1]), is_chosen, [0, 1])


def values_label(values: Values, names: Sequence[str]) -> str:
    """Return values with their columns' names."""
    return ", ".join(f"{names[int(column)]} {value:.12g}" for column, value in values)


def place_label(values: Values) -> str:
    """Return a place as a map writes it.

    >>> place_label([[0, 40.64], [1, -73.78]])
    '40.64°N 73.78°W'
    """
    sides = zip(values, ("NS", "EW"), strict=True)
    return " ".join(f"{abs(value):.8g}°{side[value < 0]}" for (_, value), side in sides)


def _as_matrix(held: Sequence[Values], columns: list[int]) -> np.ndarray:
    matrix, places = (
        np.full((len(held), len(columns)), np.nan),
        {c: j for j, c in enumerate(columns)},
    )
    for row, values in enumerate(held):
        for column, value in values:
            if column in places:
                matrix[row, places[int(column)]] = value
    return matrix


def _steady(
    centres: np.ndarray, spreads: np.ndarray, last: np.ndarray, is_chosen: np.ndarray,
    columns: list[int],
) -> list[Values]:  # fmt: skip
    """Round the chosen values to within their spreads, or keep the last while they are as near."""
    slack = np.maximum(spreads / 2, 1e-9 * np.abs(centres) + 1e-200)
    steps = 10.0 ** np.floor(np.log10(slack))
    shown = np.where(np.abs(last - centres) <= slack, last, np.rint(centres / steps) * steps + 0.0)
    values: list[Values] = [[] for _ in centres]
    rows, places = np.nonzero(is_chosen)
    for row, place, value in zip(
        rows.tolist(), places.tolist(), shown[is_chosen].tolist(), strict=True
    ):
        values[row].append([columns[place], value])
    return values
