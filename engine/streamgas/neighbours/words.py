"""Finding a line's node by its words, which takes a hundredth of the time of edit distances.

Siblings have as many words as each other, and at least half of them the same. Of lines that have
a message field, half of the message must be the same.
"""

from typing import Any, NamedTuple

import numpy as np

from streamgas._native.arrays import aligned, round_up
from streamgas._native.compiling import helper, hot_kernel, inlined
from streamgas._native.simd import (
    LANES,
    WIDE_LANES,
    equal_mask,
    greater,
    least,
    lesser,
    load_wide,
    lowest_bit,
    replace,
    zeros_like,
)
from streamgas._native.simd import store as store_lanes
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import (
    FIRST,
    KEPT,
    LAST,
    LONE_MASK,
    MAX_WORDS,
    WHOLE,
    WORDS,
    Hashes,
    Source,
    columns_of,
    read,
)
from streamgas.neighbours.masking import HASH_FLOOR, PRIME

MANY_CODES, MANY_WORDS = 1, 2  # the bits of Words.many
IN_MESSAGE = 2 * MAX_WORDS  # what a word of the message counts for, against one of the rest
_UNRELATED = HASH_FLOOR  # also the shape of an empty row


class Words(NamedTuple):
    """The hashes of some strings, with a row for each."""

    whole: np.ndarray  # of the canonical form, or 0 in an empty row
    exact: np.ndarray  # of that and of the codes that it hides, but for those that take many values
    shapes: np.ndarray  # of what siblings have in common
    hashes: np.ndarray  # (MAX_WORDS, rows), so that comparing one word across rows vectorises
    values: np.ndarray  # likewise
    many: np.ndarray  # (rows, MAX_WORDS): whether a column is known to take many codes or words
    counts: np.ndarray  # of the columns in use

    @classmethod
    def of(cls, source: Source, slots: np.ndarray, many: np.ndarray) -> "Words":
        """Return a table with a row for each of `many`, and these strings in the rows `slots`."""
        rows = round_up(len(many), WIDE_LANES)
        words = cls(
            aligned((rows,), np.int64),
            aligned((rows,), np.int64),
            aligned((rows,), np.int32, _UNRELATED),
            _untouched(rows),
            _untouched(rows),
            many,
            np.zeros(rows, np.int32),
        )
        if len(slots):
            _store_all(source, Hashes.for_any_of(source), slots, words)
        return words


class Siblings(NamedTuple):
    """How a line compares with the nodes, whose differences from it `compare` has written down."""

    nearest: int  # NO_NODE if it has no sibling
    size: int
    limit: int  # the greatest difference that a sibling may have
    solid: int  # its words that are no mere masks


@inlined
def store(line: Hashes, nodes: Words, node: int) -> None:
    """Write a line into a row of the table, whose `many` must be set already."""
    for column in range(columns_of(line)):
        nodes.hashes[column, node] = line.words[column]
        nodes.values[column, node] = line.values[column]
    nodes.whole[node], nodes.shapes[node] = line.facts[WHOLE], _shape(line)
    nodes.counts[node] = columns_of(line)
    nodes.exact[node] = exact_hash(nodes, node, line.values)


@inlined
def erase(nodes: Words, node: int) -> None:
    """Empty a row of the table."""
    nodes.whole[node], nodes.exact[node], nodes.shapes[node] = 0, 0, _UNRELATED


@inlined
def exact_hash(nodes: Words, node: int, values: np.ndarray) -> int:
    """Return the hash of a node's form with these values, by column."""
    exact = nodes.whole[node]
    for column in range(nodes.counts[node]):
        exact = exact * PRIME + (0 if nodes.many[node, column] & MANY_CODES else values[column])
    return exact << 1 | 1


@inlined
def find(nodes: Words, used: int, line: Hashes) -> tuple[int, int]:
    """Return a node with the line's form, and one that also has its codes, or else NO_NODE."""
    alike = _place_of(nodes.whole, used, line.facts[WHOLE])
    if alike == NO_NODE:
        return NO_NODE, NO_NODE
    exact = exact_hash(nodes, alike, line.values)
    return alike, alike if nodes.exact[alike] == exact else _place_of(nodes.exact, used, exact)


@helper
def compare(nodes: Words, used: int, line: Hashes, differences: np.ndarray) -> Siblings:
    """Write down how far each of the first `used` nodes is from the line, and sum that up."""
    shape, first, last = _shape(line), line.facts[FIRST], line.facts[LAST]
    rows, zeros = len(nodes.shapes), zeros_like(load_wide(differences, 0))
    fewest, strangers = zeros + _UNRELATED, zeros
    solid, solid_in_message = 0, 0
    for column in range(columns_of(line)):
        solid += line.words[column] != LONE_MASK
        solid_in_message += first <= column < last and line.words[column] != LONE_MASK
    limit = (solid_in_message // 2 + 1) * IN_MESSAGE - 1 if last else solid // 2
    for start in range(0, used, WIDE_LANES):
        sums = _where_unequal(load_wide(nodes.shapes, start), shape, _UNRELATED)
        for column in range(columns_of(line)):
            theirs = load_wide(nodes.hashes, column * rows + start)
            weight = IN_MESSAGE if first <= column < last else 1
            sums = sums + _where_unequal(theirs, line.words[column], weight)
        store_lanes(differences, start, sums)
        fewest, strangers = lesser(fewest, sums), strangers + greater(lesser(sums - limit, 1), 0)
    if least(fewest) > limit:
        return Siblings(NO_NODE, 0, limit, max(solid, 1))
    size = end = (used + WIDE_LANES - 1) // WIDE_LANES * WIDE_LANES
    store_lanes(differences, end, strangers)
    for lane in range(WIDE_LANES):
        size -= differences[end + lane]
    # Each line starts somewhere else, so that siblings share the lines that they fit equally well.
    at = (line.facts[WHOLE] >> 1) % used
    while True:
        nearest = at + lowest_bit(equal_mask(load_wide(differences, at), least(fewest)))
        if nearest < min(at + WIDE_LANES, used):
            return Siblings(nearest, size, limit, max(solid, 1))
        at = at + WIDE_LANES if at + WIDE_LANES < used else 0


def _untouched(rows: int) -> np.ndarray:
    """Return an aligned table of zeros, of which only the columns in use will take memory."""
    raw = np.zeros(MAX_WORDS * rows + LANES, np.int32)
    return raw[-raw.ctypes.data // raw.itemsize % LANES :][: MAX_WORDS * rows].reshape(
        MAX_WORDS, rows
    )


def room_for_differences(rows: int) -> np.ndarray:
    """Return the array that `compare` writes to, for a table of this many rows."""
    return aligned((rows + 2 * WIDE_LANES,), np.int32)


@inlined
def _where_unequal(hashes: Any, own: int, weight: int) -> Any:
    """Return `weight` in the lanes that hold another hash, and else 0. Any hash is above it."""
    return lesser(replace(hashes, own, zeros_like(hashes)), weight)


@inlined
def share_of_words(difference: int, siblings: Siblings) -> float:
    """Return a sibling's difference as the share of the line's words, masks aside."""
    return min((difference // IN_MESSAGE + difference % IN_MESSAGE) / siblings.solid, 1.0)


@hot_kernel
def match_all(
    nodes: Words,
    source: Source,
    line: Hashes,
    differences: np.ndarray,
    found: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill in each string's nearest sibling among the nodes, or NO_NODE, and the distance to it.

    The distance is -1 where the node has the same form and the same codes.
    """
    used = len(nodes.many)
    for row in range(len(distances)):
        read(source, row, line)
        alike, same = find(nodes, used, line)
        if alike != NO_NODE:
            found[row], distances[row] = (alike, 0.0) if same == NO_NODE else (same, -1.0)
            continue
        siblings = compare(nodes, used, line, differences)
        found[row], distances[row] = siblings.nearest, 1.0
        if siblings.nearest != NO_NODE:
            distances[row] = share_of_words(differences[siblings.nearest], siblings)


@inlined
def _shape(line: Hashes) -> int:
    facts = line.facts
    shape = facts[WORDS] + 65599 * (facts[FIRST] + 257 * facts[LAST] + 66047 * facts[KEPT])
    return (2 * shape + 1) % HASH_FLOOR | HASH_FLOOR


@inlined
def _place_of(hashes: np.ndarray, used: int, wanted: int) -> int:
    halves = hashes.view(np.int32)
    for start in range(0, 2 * used, WIDE_LANES):
        equal = equal_mask(load_wide(halves, start), np.int32(wanted))
        while equal:
            node = (start + lowest_bit(equal)) // 2
            if hashes[node] == wanted:
                return node
            equal &= equal - 1
    return NO_NODE


@hot_kernel
def _store_all(source: Source, line: Hashes, slots: np.ndarray, nodes: Words) -> None:
    for row in range(len(slots)):
        read(source, row, line)
        store(line, nodes, slots[row])
