"""Each sampled point's nearest neighbours, sought among the points of nearby cells."""

from typing import NamedTuple

import numpy as np

from streamgas.compiled import kernel
from streamgas.gas.finder import Finder

NEIGHBOURS = 32
_POINTS_PER_CELL = 24


class Neighbours(NamedTuple):
    index: np.ndarray  # (queries, count), nearest first
    distance: np.ndarray


def nearest_neighbours(points: np.ndarray, queries: np.ndarray) -> Neighbours:
    """Return the nearest points to each query, NEIGHBOURS + 1 of them if there are as many.

    It is exact up to 512 points, nearly so in few dimensions, and approximate in many.
    """
    anchors = points[::_POINTS_PER_CELL]
    finder = Finder(anchors, "euclidean", 2)
    members, member_starts = _by_cell(finder.nearest(points)[0], len(anchors))
    askers, asker_starts = _by_cell(finder.nearest(queries)[0], len(anchors))
    budget = 256 if points.shape[1] <= 2 and len(points) > 512 else 512
    budget = min(2048 if points.shape[1] >= 32 else budget, len(points))
    exact = anchors.astype(np.float64)
    order = np.argsort((exact**2).sum(axis=1) - 2 * exact @ exact.T, axis=1)
    candidates = _candidates(order, members, member_starts, budget)
    keys = _measure(points, queries, candidates, askers, asker_starts)
    count = min(NEIGHBOURS + 1, budget)
    keys.partition(count - 1, axis=1)
    keys = np.sort(keys[:, :count], axis=1)
    cell = np.empty(len(queries), np.int64)
    cell[askers] = np.repeat(np.arange(len(anchors)), np.diff(asker_starts))
    index = candidates[cell[:, None], keys & _PLACE_BITS]
    return Neighbours(index, np.sqrt((keys & ~_PLACE_BITS).view(np.float32)))


_PLACE_BITS = 2047  # a candidate's place rides in the low bits of its squared distance


def _by_cell(cells: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=count))])
    return np.argsort(cells.astype(np.int16), kind="stable"), starts


@kernel
def _candidates(
    order: np.ndarray, members: np.ndarray, starts: np.ndarray, budget: int
) -> np.ndarray:
    """For each cell, the points of the nearest cells."""
    candidates = np.empty((len(order), budget), np.int32)
    for cell in range(len(order)):
        filled = 0
        for other in order[cell]:
            for member in range(
                starts[other], min(starts[other + 1], starts[other] + budget - filled)
            ):
                candidates[cell, filled] = members[member]
                filled += 1
            if filled == budget:
                break
    return candidates


@kernel
def _measure(
    points: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    askers: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    width, budget = points.shape[1], candidates.shape[1]
    keys = np.empty((len(queries), budget), np.int32)
    columns, squares = np.empty((width, budget), np.float32), np.empty(budget, np.float32)
    square_bits = squares.view(np.int32)
    for cell in range(len(candidates)):
        for place in range(budget if starts[cell] < starts[cell + 1] else 0):
            for j in range(width):
                columns[j, place] = points[candidates[cell, place], j]
        for query in askers[starts[cell] : starts[cell + 1]]:
            squares[:] = 0
            for j in range(width):
                value = queries[query, j]
                for place in range(budget):
                    squares[place] += (columns[j, place] - value) ** 2
            for place in range(budget):
                keys[query, place] = square_bits[place] & ~_PLACE_BITS | place
    return keys
