"""Finding a string's node by its words, which takes a hundredth of the time of edit distances.

Siblings have as many words as each other, and at least half of them the same.
"""

from typing import NamedTuple

import numpy as np

from streamgas.compiled import helper, hot_kernel, inlined
from streamgas.gas.topology import NO_NODE
from streamgas.text.masking import MASK, Text

MAX_WORDS = 48  # any more count as one long last word
_SPACE, _MASK = ord(" "), ord(MASK)
_PRIME = 0x100000001B3  # of the FNV hash


class Words(NamedTuple):
    """A hash of each string, and of each of its words."""

    whole: np.ndarray  # 0 in an empty row
    counts: np.ndarray  # likewise
    hashes: np.ndarray

    @classmethod
    def empty(cls, rows: int) -> "Words":
        whole, counts = np.zeros(rows, np.int64), np.zeros(rows, np.int32)
        return cls(whole, counts, np.zeros((rows, MAX_WORDS), np.int32))

    @classmethod
    def of(cls, text: Text) -> "Words":
        words = cls.empty(len(text.bounds) - 1)
        _hash_all(text.codes, text.bounds, words)
        return words


class Match(NamedTuple):
    node: int  # NO_NODE if the string has no sibling
    distance: float  # the share of its words that differ, masks aside
    second: int
    next_distance: float
    siblings: int


@hot_kernel
def _hash_all(codes: np.ndarray, bounds: np.ndarray, words: Words) -> None:
    for row in range(len(bounds) - 1):
        whole, word, count = 1, 0, 0
        for at in range(bounds[row], bounds[row + 1]):
            whole = (whole ^ codes[at]) * _PRIME
            if codes[at] == _SPACE and count < MAX_WORDS - 1:
                words.hashes[row, count] = word ^ word >> 32
                word, count = 0, count + 1
            else:
                word = word * _PRIME ^ codes[at]  # so a lone mask hashes to itself
        words.hashes[row, count] = word ^ word >> 32
        words.whole[row], words.counts[row] = whole | 1, count + 1


@inlined
def copy_row(source: Words, row: int, target: Words, slot: int) -> None:
    target.whole[slot], target.counts[slot] = source.whole[row], source.counts[row]
    for place in range(MAX_WORDS):
        target.hashes[slot, place] = source.hashes[row, place]


@helper
def match(nodes: Words, used: int, lines: Words, row: int, votes: np.ndarray) -> Match:
    """Search the first `used` nodes for a line, or else for its nearest siblings.

    Of equally near siblings, the winner differs where most of them do: that word is a parameter.
    `votes` is working space for MAX_WORDS counts.
    """
    whole = lines.whole[row]
    for node in range(used):
        if nodes.whole[node] == whole:
            return Match(node, 0.0, NO_NODE, 0.0, 0)

    count, solid = lines.counts[row], 0
    for place in range(count):
        solid += lines.hashes[row, place] != _MASK
    best, fewest, second, next_fewest = NO_NODE, solid // 2 + 1, NO_NODE, solid // 2 + 1
    siblings = most_votes = 0
    start = whole % max(used, 1)  # so that siblings share the lines that they fit equally well
    for step in range(used if solid > 1 else 0):
        node = start + step if start + step < used else start + step - used
        if nodes.counts[node] != count:
            continue
        differing = 0
        for place in range(MAX_WORDS):
            differing += nodes.hashes[node, place] != lines.hashes[row, place]
        siblings += 2 * differing <= solid
        if differing < fewest:
            votes[:] = 0
            most_votes = 0
        elif differing > fewest or best == NO_NODE:
            if differing < next_fewest:
                second, next_fewest = node, differing
            continue
        own_votes = 0
        for place in range(count):
            if nodes.hashes[node, place] != lines.hashes[row, place]:
                votes[place] += 1
                own_votes += votes[place]
        if own_votes >= most_votes:
            second, next_fewest = best, fewest
            best, fewest, most_votes = node, differing, own_votes
        else:
            second, next_fewest = node, differing
    return Match(best, fewest / max(solid, 1), second, next_fewest / max(solid, 1), siblings)


@hot_kernel
def match_all(
    nodes: Words, lines: Words, votes: np.ndarray, found: np.ndarray, distances: np.ndarray
) -> None:
    for row in range(len(found)):
        nearest = match(nodes, len(nodes.whole), lines, row, votes)
        found[row], distances[row] = nearest.node, nearest.distance
