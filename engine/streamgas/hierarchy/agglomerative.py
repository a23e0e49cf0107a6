"""The six classical linkages, from one Lance-Williams kernel in which a weight acts as copies."""

from typing import Any

import numpy as np

from streamgas.compiled import helper, inlined, kernel
from streamgas.hierarchy import narrow
from streamgas.hierarchy.distances import fill_distances
from streamgas.hierarchy.joins import tree_from_joins

_SINGLE, _COMPLETE, _AVERAGE, _CENTROID, _WARD = range(5)
RULES = {
    "single": _SINGLE,
    "complete": _COMPLETE,
    "average": _AVERAGE,
    "centroid": _CENTROID,
    "gaac": _CENTROID,
    "ward": _WARD,
}
_BLOCK = 128


def agglomerate(points: Any, weights: np.ndarray, method: str, metric: str, p: float) -> np.ndarray:
    """Return SciPy's linkage matrix over embedded points."""
    rule = RULES[method]
    squared = rule in (_CENTROID, _WARD)
    mass = np.ones(len(points)) if method == "centroid" else weights.copy()
    tree = np.empty((len(points) - 1, 4))
    is_straight = squared or (rule == _SINGLE and metric == "euclidean")
    if is_straight and points.shape[1] <= narrow.MAX_WIDTH:
        columns = np.ascontiguousarray((points - points[0]).T)
        if squared:
            narrow.merge_centres(columns, mass, rule == _WARD, tree)
        else:
            narrow.spanning_joins(columns, tree)
            tree, squared = tree_from_joins(tree[:, :3]), True
    else:
        table, starts = _lower_triangle(points, "sqeuclidean" if squared else metric, p)
        _merge_all(table, starts, mass, rule, tree)
    if rule != _CENTROID:  # the others have no inversions but those of rounding
        tree[:, 2] = np.maximum.accumulate(tree[:, 2])
    if squared:
        tree[:, 2] = np.sqrt(np.maximum(tree[:, 2], 0))
    return tree


def _lower_triangle(points: Any, metric: str, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a table with the distance from i to any j below it at `starts[i] + j`."""
    count = len(points)
    widths = np.minimum((np.arange(count) // _BLOCK + 1) * _BLOCK, count)
    starts = np.cumsum(widths) - widths
    table = np.empty(widths.sum())
    for first in range(0, count, _BLOCK):
        stop = widths[first]
        block = table[starts[first] : starts[stop - 1] + stop].reshape(-1, stop)
        fill_distances(points[first:stop], points[:stop], metric, p, block)
    return table, starts


@kernel
def _merge_all(
    table: np.ndarray, starts: np.ndarray, mass: np.ndarray, rule: int, tree: np.ndarray
) -> None:
    """Merge the closest pair until one cluster is left (Müllner's generic algorithm).

    Each slot keeps a lower bound on its distance to the slots below it, and is searched again
    only when that bound comes first and turns out to be stale.
    """
    count = len(mass)
    alive, names, leaves = np.arange(count), np.arange(count), np.ones(count)
    nearest, bound = np.zeros(count, np.int64), np.zeros(count)
    bracket = np.zeros(2 * count, np.int64)
    bound[0] = np.inf
    for i in range(1, count):
        if rule == _WARD:
            row = table[starts[i] :]
            for j in range(i):
                row[j] *= 2 * mass[i] * mass[j] / (mass[i] + mass[j])
        nearest[i], bound[i] = _nearest_below(table[starts[i] :], alive, i)
        _enter(bracket, bound, i)

    for step in range(count - 1):
        alive = alive[: count - step]
        while True:
            b = bracket[1]
            a, height = nearest[b], bound[b]
            if leaves[a] > 0 and table[starts[b] + a] == height:
                break
            nearest[b], bound[b] = _nearest_below(table[starts[b] :], alive, b)
            _enter(bracket, bound, b)

        kept = 0
        for k in alive:
            if k == a:
                continue
            alive[kept] = k
            kept += 1
            if k == b:
                continue
            to_a = table[starts[max(a, k)] + min(a, k)]
            cell = starts[max(b, k)] + min(b, k)
            joined = _to_union(rule, to_a, table[cell], height, mass[a], mass[b], mass[k])
            table[cell] = joined
            if k > b and joined <= bound[k]:
                nearest[k], bound[k] = b, joined
                _enter(bracket, bound, k)

        mass[b] += mass[a]
        leaves[b] += leaves[a]
        tree[step, 0], tree[step, 1] = min(names[a], names[b]), max(names[a], names[b])
        tree[step, 2], tree[step, 3] = height, leaves[b]
        names[b], leaves[a], bound[a] = count + step, 0, np.inf
        _enter(bracket, bound, a)
        nearest[b], bound[b] = _nearest_below(table[starts[b] :], alive[:kept], b)
        _enter(bracket, bound, b)


@inlined
def _to_union(
    rule: int, to_a: float, to_b: float, between: float, a: float, b: float, other: float
) -> float:
    """Return the distance from a cluster of mass `other` to the union of masses `a` and `b`."""
    if rule == _SINGLE:
        return min(to_a, to_b)
    if rule == _COMPLETE:
        return max(to_a, to_b)
    if rule == _WARD:
        return ((a + other) * to_a + (b + other) * to_b - other * between) / (a + b + other)
    share_a, share_b = a / (a + b), b / (a + b)
    if rule == _AVERAGE:
        return share_a * to_a + share_b * to_b
    return share_a * to_a + share_b * to_b - share_a * share_b * between


@helper
def _nearest_below(row: np.ndarray, alive: np.ndarray, slot: int) -> tuple[int, float]:
    nearest, least = 0, np.inf
    for k in alive:
        if k >= slot:
            break
        if row[k] < least:
            nearest, least = k, row[k]
    return nearest, least


@helper
def _enter(bracket: np.ndarray, bound: np.ndarray, slot: int) -> None:
    """Replay one slot's matches in a tournament whose winner, `bracket[1]`, has the least bound."""
    place = len(bound) + slot
    bracket[place] = slot
    while place > 1:
        place >>= 1
        left, right = bracket[2 * place], bracket[2 * place + 1]
        bracket[place] = left if bound[left] <= bound[right] else right
