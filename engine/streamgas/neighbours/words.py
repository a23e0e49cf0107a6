"""Finding a line's node by its words, which takes a hundredth of the time of edit distances.

Siblings have as many words as each other, and at least half of them the same. Of lines that have
a message field, half of the message must be the same.
"""

from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, hot_kernel, inlined
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import (
    FIRST,
    KEPT,
    LAST,
    MAX_WORDS,
    WHOLE,
    WORDS,
    Hashes,
    Source,
    columns_of,
    read,
)
from streamgas.neighbours.masking import MASK, PRIME

MANY_CODES, MANY_WORDS = 1, 2  # the bits of Words.many
_MASK = ord(MASK)
IN_MESSAGE = 2 * MAX_WORDS  # what a word of the message counts for, against one of the rest
_UNRELATED = 2**30


class Words(NamedTuple):
    """The hashes of some strings, with a row for each. An empty row has 0 in the first three."""

    whole: np.ndarray  # of the canonical form
    exact: np.ndarray  # of that and of the codes that it hides, but for those that take many values
    shapes: np.ndarray  # of what siblings have in common
    hashes: np.ndarray  # (MAX_WORDS, rows), so that comparing one word across rows vectorises
    values: np.ndarray  # likewise
    many: np.ndarray  # (rows, MAX_WORDS): whether a column is known to take many codes or words
    counts: np.ndarray  # of the columns in use

    @classmethod
    def of(cls, source: Source, slots: np.ndarray, many: np.ndarray) -> "Words":
        """Return a table with as many rows as `many`, and these strings in the rows `slots`."""
        rows = len(many)
        words = cls(
            np.zeros(rows, np.int64),
            np.zeros(rows, np.int64),
            np.zeros(rows, np.int32),
            np.zeros((MAX_WORDS, rows), np.int32),
            np.zeros((MAX_WORDS, rows), np.int32),
            many,
            np.zeros(rows, np.int32),
        )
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
    for node in range(used):
        differences[node] = 0 if nodes.shapes[node] == shape else _UNRELATED
    solid, solid_in_message = 0, 0
    for column in range(columns_of(line)):
        word, theirs, in_message = line.words[column], nodes.hashes[column], first <= column < last
        weight = np.int32(IN_MESSAGE if in_message else 1)
        solid += word != _MASK
        solid_in_message += in_message and word != _MASK
        for node in range(used):
            differences[node] += weight if theirs[node] != word else np.int32(0)
    limit = (solid_in_message // 2 + 1) * IN_MESSAGE - 1 if last else solid // 2
    count, least = np.int32(0), np.int32(_UNRELATED)
    for node in range(used):
        count = np.int32(count + (differences[node] <= np.int32(limit)))
        least = min(least, differences[node])
    if count == 0:
        return Siblings(NO_NODE, 0, limit, max(solid, 1))
    nearest = first_visited(line, used)
    while differences[nearest] != least:
        nearest = nearest + 1 if nearest + 1 < used else 0
    return Siblings(nearest, np.int64(count), limit, max(solid, 1))  # type: ignore[arg-type]


@inlined
def first_visited(line: Hashes, used: int) -> int:
    """Each line starts somewhere else, so that siblings share the lines that they fit equally."""
    return (line.facts[WHOLE] >> 1) % used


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
    used = len(nodes.whole)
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
    return np.int32(shape & 0x3FFFFFFF | 0x40000000)  # type: ignore[return-value]


@inlined
def _place_of(hashes: np.ndarray, used: int, wanted: int) -> int:
    place = NO_NODE
    for node in range(used):
        place = max(place, node if hashes[node] == wanted else NO_NODE)
    return place


@hot_kernel
def _store_all(source: Source, line: Hashes, slots: np.ndarray, nodes: Words) -> None:
    for row in range(len(slots)):
        read(source, row, line)
        store(line, nodes, slots[row])
