"""Finding a point's two nearest nodes.

In few dimensions every node is measured. In many, 8-bit codes rule out the nodes that cannot
win, allowing for their rounding, and the rest are measured.
"""

import numpy as np

from streamgas.compiled import helper, hot_kernel, inlined
from streamgas.gas.lanes import (
    LANES,
    WIDE_LANES,
    absolute,
    at_most_mask,
    bits,
    float_from_bits,
    greater,
    least,
    lesser,
    load,
    load_wide,
    lowest_bit,
    positions,
    power,
    replace,
    zeros_like,
)
from streamgas.gas.nodes import (
    CHEBYSHEV,
    HIDDEN_SCORE,
    MANHATTAN,
    SQUARED,
    Nodes,
    Scratch,
    code_of,
    is_coded,
    squared_distance,
)
from streamgas.gas.products import TILE, score_panel
from streamgas.gas.topology import NO_NODE
from streamgas.settings import MAX_NODES

Found = tuple[int, int, float, float]  # the two slots, then their distances
_SLOT_BITS = MAX_NODES - 1
_INFINITE_KEY = 0x7F800000
_MARGIN = 2.0  # times the distance, in steps: over twice the rounding's standard deviation


@hot_kernel
def find_nearest(
    nodes: Nodes, scratch: Scratch, points: np.ndarray, nearest: np.ndarray, distances: np.ndarray
) -> None:
    """Fill in each point's nearest node and the distance to it."""
    for point in range(len(points)):
        if is_coded(nodes):
            if point % TILE == 0:
                score_tile(nodes, scratch, points, point)
            found = rank_shortlist(nodes, scratch, points, point, 0, False)
        else:
            found = scan(nodes, points, point)
        nearest[point], distances[point] = found[0], found[2]


@inlined
def scan(nodes: Nodes, points: np.ndarray, point: int) -> Found:
    """Measure every node."""
    if nodes.norm == SQUARED:
        winner, second, near, next_near = _scan(nodes, points, point, SQUARED)
        return winner, second, np.sqrt(near), np.sqrt(next_near)
    return _scan_by_other_norm(nodes, points, point)


@helper
def _scan_by_other_norm(nodes: Nodes, points: np.ndarray, point: int) -> Found:
    winner, second, near, next_near = _scan(nodes, points, point, nodes.norm)
    root = np.float32(1 if nodes.norm in (MANHATTAN, CHEBYSHEV) else 1 / nodes.p)
    return winner, second, near**root, next_near**root


@inlined
def _scan(nodes: Nodes, points: np.ndarray, point: int, norm: int) -> Found:
    """Each slot rides in the low bits of its distance, so that one minimum finds both."""
    width = points.shape[1]
    zero = zeros_like(load_wide(nodes.columns, 0))
    slots = positions(zero)
    best = next_best = bits(zero) + _INFINITE_KEY
    for group in range(len(nodes.columns)):
        cost = zero
        for j in range(width):
            gap = load_wide(nodes.columns, (group * width + j) * WIDE_LANES) - points[point, j]
            if norm == SQUARED:
                cost = cost + gap * gap
            elif norm == MANHATTAN:
                cost = cost + absolute(gap)
            elif norm == CHEBYSHEV:
                cost = greater(cost, absolute(gap))
            else:
                cost = cost + _raised(absolute(gap), nodes.p)
        key = (bits(cost) & ~_SLOT_BITS) | slots
        next_best = lesser(next_best, greater(best, key))
        best = lesser(best, key)
        slots = slots + WIDE_LANES
    first = least(best)
    second = least(replace(best, first, next_best))
    return (
        first & _SLOT_BITS if first < _INFINITE_KEY else NO_NODE,
        second & _SLOT_BITS if second < _INFINITE_KEY else NO_NODE,
        float_from_bits(first & ~_SLOT_BITS),
        float_from_bits(second & ~_SLOT_BITS),
    )


@inlined
def _raised(gap, p):  # type: ignore[no-untyped-def]  # vectors have no Python type
    if p != int(p):
        return power(gap, p)
    product = gap
    for _ in range(int(p) - 1):
        product = product * gap
    return product


@helper
def score_tile(nodes: Nodes, scratch: Scratch, points: np.ndarray, first: int) -> None:
    """Estimate, from codes, every node's distance to each of the next TILE points."""
    per_step = np.float32(1 / max(nodes.step[0], 1e-22))
    for row in range(min(TILE, len(points) - first)):
        offset, blur = np.float32(0), np.float32(0)
        for j in range(points.shape[1]):
            code = code_of(points[first + row, j], per_step)
            scratch.code_bytes[row, j] = code
            rounded = np.float32(code)
            offset += rounded * (rounded + np.float32(256))  # undoes the nodes' offset of 128
            residue = points[first + row, j] * per_step - rounded
            blur += residue * residue
        scratch.offsets[row] = offset
        # Rounding leaves a twelfth per column. More means that the point is off the scale.
        scratch.blur[row] = max(1.0, 12 * blur / points.shape[1])
    for panel in range(len(nodes.codes)):
        score_panel(nodes.codes, nodes.code_norms, panel, scratch.point_codes, scratch.scores)


@inlined
def rank_shortlist(
    nodes: Nodes, scratch: Scratch, points: np.ndarray, point: int, changed: int, both: bool
) -> Found:
    """Measure the nodes whose score is near the best, and the first `changed` that moved."""
    row, slots = point % TILE, scratch.scores.shape[1]
    best = load(scratch.scores, row * slots)
    next_best = zeros_like(best) + HIDDEN_SCORE
    for start in range(LANES, slots, LANES):
        scores = load(scratch.scores, row * slots + start)
        next_best = lesser(next_best, greater(best, scores))
        best = lesser(best, scores)
    lowest = least(best)
    squared = max(0.0, lowest + scratch.offsets[row]) + points.shape[1] * scratch.blur[row]
    limit = lowest + _MARGIN * np.sqrt(squared * scratch.blur[row])
    if both:
        limit = max(limit, least(replace(best, lowest, next_best)))
    ceiling = np.int32(min(limit, HIDDEN_SCORE - 1))
    found = (NO_NODE, NO_NODE, np.float32(np.inf), np.float32(np.inf))
    for start in range(0, slots, WIDE_LANES):
        mask = 0
        for part in range(0, WIDE_LANES, LANES):
            mask |= at_most_mask(load(scratch.scores, row * slots + start + part), ceiling) << part
        while mask:
            found = _consider(nodes, start + lowest_bit(mask), points, point, found)
            mask &= mask - 1
    for place in range(changed):
        found = _consider(nodes, scratch.changed[place], points, point, found)
    return found[0], found[1], np.sqrt(found[2]), np.sqrt(found[3])


@inlined
def _consider(nodes: Nodes, node: int, points: np.ndarray, point: int, found: Found) -> Found:
    winner, second, near, next_near = found
    if nodes.shift[node] < 0 or node in (winner, second):
        return found
    distance = squared_distance(nodes, node, points, point)
    if distance < near:
        return node, winner, distance, near
    return (winner, node, near, distance) if distance < next_near else found
