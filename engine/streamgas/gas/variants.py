"""What a line adds to its siblings in a gas: a new value, a new combination, or nothing.

Wherever the line differs from its nearest sibling, the siblings' values in that column are counted.
If they are many, the difference does not matter. If they are few, a sibling that agrees is sought.
"""

from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, inlined
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import MAX_WORDS, Hashes, columns_of
from streamgas.neighbours.notes import (
    COMBINATION,
    FEW,
    SETTLED,
    SURPRISE,
    SURPRISED,
    VARIANT,
    WITNESS,
)
from streamgas.neighbours.words import (
    IN_MESSAGE,
    MANY_CODES,
    MANY_WORDS,
    Siblings,
    Words,
    room_for_differences,
)

NO_COLUMN = -1
_WELL_KNOWN = 4  # in a node's first column of Words.many: it has all the variants that it needs
_UNJUDGED, _MANY = -1, -2  # verdicts on a column; any other is the role that it earns the line


class Records(NamedTuple):
    """The notes on a gas's nodes, with a row for each slot, as kernels keep them."""

    roles: np.ndarray
    lines: np.ndarray
    worth: np.ndarray  # the utility of one exact repeat


class Scratch(NamedTuple):
    """Room for `appraise` to work in."""

    differences: np.ndarray  # by node, from `compare`
    siblings: np.ndarray
    costs: np.ndarray  # by sibling
    verdicts: np.ndarray  # by column: on its words, and then on its codes
    distinct: np.ndarray

    @classmethod
    def for_nodes(cls, count: int) -> "Scratch":
        """Return room for a gas with this many slots."""
        differences, (siblings, costs) = (
            room_for_differences(count),
            np.empty((2, count + 1), np.int32),
        )
        verdicts = np.empty(2 * MAX_WORDS, np.int8)
        return cls(differences, siblings, costs, verdicts, np.empty(FEW + 1, np.int32))


class Appraisal(NamedTuple):
    """Where a line belongs among its siblings."""

    node: int
    role: int  # that a node of its own would have
    fits: bool  # it differs from the node only where there are many values
    crowded: int  # a column of the node's whose codes turn out to be many; the rest is then void


@inlined
def appraise(
    nodes: Words, records: Records, used: int, line: Hashes, found: Siblings, scratch: Scratch
) -> Appraisal:
    """Return what the line is to the siblings that `compare` has `found`."""
    node = found.nearest
    fits = nodes.many[node, 0] & _WELL_KNOWN != 0
    for column in range(columns_of(line)):
        if nodes.hashes[column, node] != line.words[column]:
            fits &= nodes.many[node, column] & MANY_WORDS != 0
        elif nodes.values[column, node] != line.values[column]:
            fits &= nodes.many[node, column] & MANY_CODES != 0
    if fits:
        return Appraisal(node, VARIANT, True, NO_COLUMN)
    return _appraise_afresh(nodes, records, used, line, found, scratch)


@helper
def _appraise_afresh(
    nodes: Words, records: Records, used: int, line: Hashes, found: Siblings, scratch: Scratch
) -> Appraisal:
    count, columns, verdicts = 0, columns_of(line), scratch.verdicts
    for node in range(used):
        scratch.siblings[count] = node
        count += scratch.differences[node] <= found.limit
    siblings, costs = scratch.siblings[:count], scratch.costs[:count]
    for index in range(count):
        costs[index] = 0
    for place in range(2 * columns):
        verdicts[place] = _UNJUDGED

    node, least = found.nearest, np.int64(scratch.differences[found.nearest])
    while True:
        role, fits, must_move = VARIANT, True, False
        for place in range(2 * columns):
            column, is_code = place - columns * (place >= columns), place >= columns
            if not _differs(nodes, node, line, column, is_code):
                continue
            bit = MANY_CODES if is_code else MANY_WORDS
            if verdicts[place] == _UNJUDGED:
                is_anchored = is_code and column > 0 and verdicts[column - 1] != _MANY
                verdicts[place] = _MANY if nodes.many[node, column] & bit else _judge(
                    nodes, records, siblings, line, column, is_code, is_anchored, least, scratch
                )  # fmt: skip
                if verdicts[place] != _MANY:
                    must_move = True
                    for index in range(count):
                        costs[index] += _differs(nodes, siblings[index], line, column, is_code)
            if verdicts[place] != _MANY:
                role, fits = max(role, verdicts[place]), False
            elif is_code and fits and not nodes.many[node, column] & bit:
                return Appraisal(node, role, fits, column)
        if not must_move:
            break
        node = _cheapest(siblings, costs, scratch.differences)
    if not fits:
        return Appraisal(node, role, fits, NO_COLUMN)

    for column in range(columns):
        if nodes.hashes[column, node] != line.words[column]:
            nodes.many[node, column] |= MANY_WORDS
    if _needs_variants(nodes, records, siblings, costs, line, verdicts):
        return Appraisal(node, WITNESS, fits, NO_COLUMN)
    nodes.many[node, 0] |= _WELL_KNOWN
    return Appraisal(node, VARIANT, fits, NO_COLUMN)


@inlined
def _differs(nodes: Words, node: int, line: Hashes, column: int, is_code: bool) -> bool:
    if not is_code:
        return nodes.hashes[column, node] != line.words[column]
    is_same_word = nodes.hashes[column, node] == line.words[column]
    return is_same_word and nodes.values[column, node] != line.values[column]


@helper
def _judge(
    nodes: Words,
    records: Records,
    siblings: np.ndarray,
    line: Hashes,
    column: int,
    is_code: bool,
    is_anchored: bool,
    least: int,
    scratch: Scratch,
) -> int:
    """Return the verdict on a column, from the nearest siblings that have had lines enough.

    Farther ones may be other statements, with something else in that column. For the same reason,
    an anchored code counts only where it follows the same word.
    """
    table = nodes.values[column] if is_code else nodes.hashes[column]
    own = line.values[column] if is_code else line.words[column]
    is_local, is_known, is_surprise = False, False, False
    for radius in (least, least + (IN_MESSAGE if least >= IN_MESSAGE else 1), 2**30):
        distinct, lines, is_local = 0, 0, False
        for node in siblings:
            if is_code and (
                nodes.hashes[column, node] != line.words[column]
                or (is_anchored and nodes.hashes[column - 1, node] != line.words[column - 1])
            ):
                continue
            is_known |= table[node] == own
            if scratch.differences[node] > radius:
                continue
            is_new = True
            for index in range(distinct):
                is_new &= scratch.distinct[index] != table[node]
            scratch.distinct[distinct] = table[node]
            distinct, lines = distinct + is_new, lines + records.lines[node]
            is_local |= table[node] == own
            if distinct > FEW or (is_code and nodes.many[node, column] & MANY_CODES):
                return _MANY
            if is_local and lines > SURPRISED * FEW and distinct <= FEW // 2:
                return COMBINATION
        if lines >= SETTLED * max(distinct, 1):
            is_surprise = not is_local and lines >= SURPRISED * distinct
            break
    if is_known:
        return WITNESS if is_surprise else COMBINATION
    return SURPRISE if is_surprise else WITNESS


@inlined
def _cheapest(siblings: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> int:
    best, least = NO_NODE, 2**62
    for index in range(len(siblings)):
        cost = np.int64(costs[index]) << 32 | differences[siblings[index]]
        if cost < least:
            best, least = np.int64(siblings[index]), cost  # type: ignore[assignment]
    return best


@inlined
def _needs_variants(
    nodes: Words,
    records: Records,
    siblings: np.ndarray,
    costs: np.ndarray,
    line: Hashes,
    verdicts: np.ndarray,
) -> bool:
    """Tell whether the line fits a witness, but too few nodes to show that its words are many."""
    count, role = 0, VARIANT
    for index in range(len(siblings)):
        node, fits = siblings[index], costs[index] == 0
        for column in range(columns_of(line) if fits else 0):
            fits &= verdicts[column] == _MANY or nodes.hashes[column, node] == line.words[column]
        count, role = count + fits, max(role, records.roles[node] * fits)
        if count > FEW:
            return False
    return role >= WITNESS
