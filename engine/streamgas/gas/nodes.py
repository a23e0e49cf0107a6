"""Node positions, and the two copies of them that are laid out for searching."""

from typing import NamedTuple

import numpy as np

from streamgas.compiled import helper, hot_kernel, inlined
from streamgas.gas.arrays import aligned, round_up
from streamgas.gas.lanes import LANES, WIDE_LANES, load, load_upto, store, total, zeros_like
from streamgas.gas.products import NODES_PER_PANEL, TILE

SQUARED, MANHATTAN, CHEBYSHEV, MINKOWSKI = range(4)
_NORMS = {"manhattan": MANHATTAN, "chebyshev": CHEBYSHEV, "minkowski": MINKOWSKI}
MAX_SCANNED_WIDTH = 16  # past it, a shortlist from 8-bit codes beats the exhaustive scan
CODE_RANGE = 127
HIDDEN_SCORE = 2**30


class Nodes(NamedTuple):
    rows: np.ndarray  # (slots, width padded with zeros): the positions
    shift: np.ndarray  # how far each has been pulled since it was last indexed; -1 if hidden
    columns: np.ndarray  # for the scan: (groups, width, WIDE_LANES); else empty
    codes: np.ndarray  # for the shortlist: (panels, width / 4, NODES_PER_PANEL), 4 bytes each
    code_norms: np.ndarray
    step: np.ndarray  # one element: the length of one unit of a code
    norm: int
    p: float

    @classmethod
    def empty(cls, slots: int, width: int, metric: str, p: float) -> "Nodes":
        slots, padded = round_up(slots, WIDE_LANES), round_up(width, LANES)
        norm = SQUARED if metric == "minkowski" and p == 2 else _NORMS.get(metric, SQUARED)
        coded = slots if norm == SQUARED and width > MAX_SCANNED_WIDTH else 0
        return cls(
            rows=aligned((slots, padded), np.float32),
            shift=np.full(slots, -1, np.float32),
            columns=aligned(((slots - coded) // WIDE_LANES, width, WIDE_LANES), np.float32, np.inf),
            codes=aligned((coded // NODES_PER_PANEL, padded // 4, NODES_PER_PANEL), np.int32),
            code_norms=aligned((coded,), np.int32, HIDDEN_SCORE),
            step=np.zeros(1),
            norm=norm,
            p=float(p),
        )

    @classmethod
    def at(cls, positions: np.ndarray, slots: int, metric: str, p: float) -> "Nodes":
        nodes = cls.empty(slots, positions.shape[1], metric, p)
        nodes.rows[: len(positions), : positions.shape[1]] = positions
        nodes.shift[: len(positions)] = 0
        index_all(nodes)
        return nodes


class Scratch(NamedTuple):
    """Working space for one thread's searches."""

    point_codes: np.ndarray
    code_bytes: np.ndarray  # the same memory, byte by byte
    offsets: np.ndarray  # what turns each point's scores into squared distances
    blur: np.ndarray  # how much its code differs from each point
    scores: np.ndarray
    changed: np.ndarray  # slots that moved far, or are new, since the tile was scored

    @classmethod
    def of(cls, nodes: Nodes) -> "Scratch":
        point_codes = aligned((TILE, nodes.codes.shape[1]), np.int32)
        scores = aligned((TILE, nodes.code_norms.size), np.int32)
        changed = np.zeros(2 * TILE, np.int64)
        return cls(
            point_codes, point_codes.view(np.int8), np.zeros(TILE), np.zeros(TILE), scores, changed
        )


@inlined
def is_coded(nodes: Nodes) -> bool:
    return nodes.code_norms.size > 0


@inlined
def pull(nodes: Nodes, node: int, points: np.ndarray, point: int, rate: float) -> None:
    width, row = points.shape[1], node * nodes.rows.shape[1]
    for start in range(0, width, LANES):
        position = load(nodes.rows, row + start)
        target = load_upto(points, point * width + start, width - start)
        store(nodes.rows, row + start, position + (target - position) * rate)
    nodes.shift[node] += np.float32(rate)


@inlined
def squared_distance(nodes: Nodes, node: int, points: np.ndarray, point: int) -> float:
    width, row = points.shape[1], node * nodes.rows.shape[1]
    sums = zeros_like(load(nodes.rows, row))
    for start in range(0, width, LANES):
        gap = load(nodes.rows, row + start) - load_upto(
            points, point * width + start, width - start
        )
        sums = sums + gap * gap
    return total(sums)


@inlined
def index(nodes: Nodes, node: int) -> None:
    """Bring the searched copy of a node up to date."""
    nodes.shift[node] = 0
    if is_coded(nodes):
        _encode(nodes, node)
    else:
        for j in range(nodes.columns.shape[1]):
            nodes.columns[node >> 6, j, node & (WIDE_LANES - 1)] = nodes.rows[node, j]


@helper
def hide(nodes: Nodes, node: int) -> None:
    nodes.shift[node] = -1
    if is_coded(nodes):
        nodes.code_norms[node] = HIDDEN_SCORE
        for group in range(nodes.codes.shape[1]):
            nodes.codes[node // NODES_PER_PANEL, group, node % NODES_PER_PANEL] = 0
    else:
        nodes.columns[node // WIDE_LANES, 0, node % WIDE_LANES] = np.inf


@inlined
def extent(nodes: Nodes, node: int) -> float:
    """Return the node's largest coordinate, by size."""
    largest = 0
    row = nodes.rows[node].view(np.int32)
    for j in range(row.size):
        largest = max(largest, row[j] & 0x7FFFFFFF)
    return np.int32(largest).view(np.float32)


@hot_kernel
def index_all(nodes: Nodes) -> None:
    """Choose the codes' step afresh, with room to spare, and index every node."""
    largest = 1e-20
    for node in range(nodes.shift.size):
        if nodes.shift[node] >= 0:
            largest = max(largest, extent(nodes, node))
    nodes.step[0] = 1.1 * largest / CODE_RANGE
    for node in range(nodes.shift.size):
        if nodes.shift[node] >= 0:
            index(nodes, node)


@inlined
def code_of(value: float, per_step: float) -> int:
    limit = np.float32(CODE_RANGE)
    return np.int32(np.rint(min(max(value * per_step, -limit), limit)))


@helper
def _encode(nodes: Nodes, node: int) -> None:
    """Store a node as unsigned bytes, offset by 128, four to a word."""
    per_step = np.float32(1 / nodes.step[0])
    panel, lane = node // NODES_PER_PANEL, node % NODES_PER_PANEL
    norm = 0
    for group in range(nodes.codes.shape[1]):
        word = 0
        for byte in range(4):
            code = code_of(nodes.rows[node, 4 * group + byte], per_step)
            word |= (code + 128) << (8 * byte)
            norm += code * code
        nodes.codes[panel, group, lane] = word
    nodes.code_norms[node] = norm
