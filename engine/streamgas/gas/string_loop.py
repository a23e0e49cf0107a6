"""The kernel that learns strings: which node wins a line, and when a line gets a node."""

from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, hot_kernel, inlined
from streamgas.gas.edges import edge_age, neighbour
from streamgas.gas.sample import Reservoir, clear, hand_over, keep
from streamgas.gas.steps import (
    begin_point,
    create_node,
    end_point,
    least_useful,
    record_win,
    remove_node,
)
from streamgas.gas.topology import (
    COUNT,
    LEAST_UTILITY,
    SEEN,
    USUAL_DISTANCE,
    VACANT,
    WEIGHT,
    Rules,
    Topology,
)
from streamgas.gas.variants import NO_COLUMN, Records, Scratch, appraise
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import MAX_WORDS, WORDS, Hashes, Source, columns_of, read
from streamgas.neighbours.notes import COMBINATION, KIND, VARIANT, WITNESS
from streamgas.neighbours.words import (
    MANY_CODES,
    Words,
    compare,
    erase,
    exact_hash,
    find,
    share_of_words,
    store,
)

NOBODY = NO_NODE, 1.0
SOLE_WORTH = 0.5  # of a repeat of a line that has no variants
# With more misfits, as among misspelt names, a new word is nothing to hold on to. A full gas then
# goes by utility alone, and not by its nodes' roles.
IRREGULAR, _MISFIT_RATE = 0.1, 1 / 2048
_NOVELTY = 2.0  # a line this many mean distances from every node may have one of its own
_MEAN_RATE = 1 / 512
_WILD = 8  # mean distances; a line counts for no more, or one would blind the gas to the next
_STRANGE = 0.6  # a word this far from every node is no miscopy of one
_VARIANTS, _COMBINATIONS = 64, 256  # siblings, past which more of these add nothing
_KIND_WEIGHT = 16  # how much more it costs to lose a kind of line than one of its values
_NEAR_SLOTS = 32  # in which a second node is looked for


class Match(NamedTuple):
    """A string's two nearest nodes."""

    node: int
    distance: float
    second: int
    next_distance: float


class Run(NamedTuple):
    """One call's lines, and what the kernel reports about them."""

    source: Source
    line: Hashes
    times: np.ndarray
    growth: np.ndarray
    misses: np.ndarray  # a column of each line's distance from its node
    creators: np.ndarray  # by slot: the line that has just taken it, or -1
    insertion_due: np.ndarray
    misfits: (
        np.ndarray
    )  # one entry: the share of the latest lines that brought new words to a full gas
    scratch: Scratch


class _Placing(NamedTuple):
    """Where a line belongs, going by its words."""

    nearest: Match
    alike: int  # a node with the same form, or NO_NODE
    siblings: int
    role: int  # that a node of its own would have
    fits: bool
    used: int  # one more than the highest slot in use


@hot_kernel
def learn_lines(
    graph: Topology,
    rules: Rules,
    reservoir: Reservoir,
    nodes: Words,
    records: Records,
    run: Run,
    first: int,
    searched: int,
    by_letters: Match,
) -> int:
    """Learn lines from `first` on, up to one that needs a search by edit distance. Return its row.

    That line is left in `run.line`. `by_letters` is the search's result for the row `searched`.
    """
    used, line = _in_use(nodes, rules.capacity), run.line
    for row in range(first, len(run.growth)):
        read(run.source, row, line)
        alike, same = find(nodes, used, line)
        placing = _Placing(Match(same, 0.0, NO_NODE, 0.0), alike, 0, VARIANT, True, used)
        if same == NO_NODE:
            placing = _place(graph, reservoir, nodes, records, run, used)
        nearest, alike, siblings, role, fits, used = placing
        is_stranger, is_full = nearest.node == NO_NODE, graph.counters[COUNT] >= rules.capacity
        by_role = not is_full or run.misfits[0] <= IRREGULAR or alike != NO_NODE
        if row == searched:
            nearest = by_letters
            role = KIND if line.facts[WORDS] > 1 or nearest.distance > _STRANGE else VARIANT
        elif is_stranger and not (
            line.facts[WORDS] > 1 and by_role and _has_room(graph, rules, records, KIND)
        ):
            return row
        winner, distance, second, next_distance = nearest
        run.misses[row, 0] = distance
        is_misfit = is_full and (is_stranger or (role >= WITNESS and alike == NO_NODE))
        run.misfits[0] += _MISFIT_RATE * (is_misfit - run.misfits[0])

        begin_point(graph, run.growth[row])
        is_novel = _is_novel(graph, rules, distance)
        if winner == NO_NODE:
            creates = True
        elif by_role and not is_stranger and role != VARIANT:
            creates = _is_admitted(graph, rules, records, role, siblings)
        elif not is_stranger and (alike != NO_NODE or (by_role and siblings >= _VARIANTS)):
            creates = False
        else:
            is_due = run.insertion_due[0] and distance > 0 and _has_high_error(graph, winner)
            creates = (is_novel or is_due) and (
                is_stranger or not by_role or _has_room(graph, rules, records, COMBINATION)
            )
            if creates and not is_novel:
                graph.error[winner] *= 0.5
                run.insertion_due[0] = False
        if fits or alike != NO_NODE:
            graph.measured[winner if fits else alike] += 1  # its kind of line has recurred
        if creates:
            if is_full:
                gone = _cheapest(graph, rules, records)[0] if by_role else least_useful(graph)
                _remove(graph, reservoir, nodes, records, gone, _heir(graph, gone))
            slot = _create(graph, rules, nodes, records, line, placing, nearest, role, by_role)
            run.creators[slot], used = row, max(used, slot + 1)
        else:
            slot = winner
            record_win(graph, rules, winner, second, distance, next_distance)
            graph.example_at[winner] = graph.counters[SEEN]
            records.lines[winner] += fits
            if not is_stranger:
                is_own = not siblings or (fits and records.roles[winner] >= WITNESS)
                worth = records.worth[winner] if is_own else _worth_among(siblings)
                graph.utility[winner] += worth * graph.levels[WEIGHT]
        keep(reservoir, slot, run.misses, row, graph.counters[SEEN], run.times[row])
        run.insertion_due[0] |= end_point(graph, rules)
    return len(run.growth)


@inlined
def _worth_among(siblings: int) -> float:
    """The hundredth variant of a line adds next to nothing, however often it comes."""
    return SOLE_WORTH / (1 + siblings) ** 2


@helper
def _place(
    graph: Topology, reservoir: Reservoir, nodes: Words, records: Records, run: Run, used: int
) -> _Placing:
    """Place a line that has no node of its very own."""
    line, differences = run.line, run.scratch.differences
    while True:
        found = compare(nodes, used, line, differences)
        if found.nearest == NO_NODE:
            return _Placing(Match(NO_NODE, 1.0, NO_NODE, 1.0), NO_NODE, 0, KIND, False, used)
        node, role, fits, crowded = appraise(nodes, records, used, line, found, run.scratch)
        if crowded == NO_COLUMN:
            break
        _merge_codes(graph, reservoir, nodes, records, run, node, crowded)
        used = _in_use(nodes, used)
    alike = found.nearest if differences[found.nearest] == 0 else NO_NODE
    if fits and alike != NO_NODE:
        role = VARIANT
    second, distance = NO_NODE, share_of_words(differences[node], found)
    if fits and graph.degree[node] < 2:  # an edge says who is to inherit its mass
        for other in range(max(node - _NEAR_SLOTS, 0), min(node + _NEAR_SLOTS, used)):
            second = other if other != node and differences[other] == differences[node] else second
    return _Placing(Match(node, distance, second, distance), alike, found.size, role, fits, used)


@helper
def _merge_codes(
    graph: Topology,
    reservoir: Reservoir,
    nodes: Words,
    records: Records,
    run: Run,
    node: int,
    column: int,
) -> None:
    """Note that a form has many codes in a column, and merge its nodes that differ only there."""
    whole, count, alike = nodes.whole[node], 0, run.scratch.siblings
    for other in range(len(nodes.many)):
        if nodes.whole[other] == whole:
            nodes.many[other, column] |= MANY_CODES
            nodes.exact[other] = exact_hash(nodes, other, nodes.values[:, other])
            alike[count], count = other, count + 1
    for index in range(count):
        gone = heir = np.int64(alike[index])
        for other in alike[:count]:
            if nodes.exact[other] == nodes.exact[gone] and graph.ids[other] < graph.ids[heir]:
                heir = np.int64(other)
        if heir != gone:
            records.lines[heir] += records.lines[gone]
            for place in range(reservoir.kept_at.shape[1]):
                hand_over(reservoir, gone, place, heir)
            _remove(graph, reservoir, nodes, records, gone, heir)


@helper
def _create(
    graph: Topology,
    rules: Rules,
    nodes: Words,
    records: Records,
    line: Hashes,
    placing: _Placing,
    nearest: Match,
    role: int,
    is_kept: bool,
) -> int:
    """Give the line a node in the lowest free slot, and return that."""
    graph.counters[VACANT] = placing.used if placing.used == graph.counters[COUNT] else 0
    slot = create_node(graph, rules, nearest.node, nearest.distance)
    # Nodes of one form agree on which codes are many, and a variant knows what its model does.
    model = nearest.node if placing.fits else placing.alike
    for column in range(columns_of(line)):
        known = 0 if model == NO_NODE else nodes.many[model, column]
        nodes.many[slot, column] = known if placing.fits else known & MANY_CODES
    for column in range(columns_of(line), MAX_WORDS):
        nodes.many[slot, column] = 0
    store(line, nodes, slot)
    worth = _worth_among(0 if role >= WITNESS and is_kept else placing.siblings)
    records.roles[slot], records.lines[slot], records.worth[slot] = role, 1, worth
    if nearest.node == NO_NODE or (role >= WITNESS and placing.siblings and is_kept):
        graph.utility[slot] = SOLE_WORTH * graph.levels[WEIGHT]
    return slot


@inlined
def _heir(graph: Topology, node: int) -> int:
    """Return the neighbour that last shared one of the node's lines, or NO_NODE."""
    heir, latest = NO_NODE, np.inf
    for edge in range(graph.degree[node]):
        if edge_age(graph, node, edge) < latest:
            heir, latest = neighbour(graph, node, edge), edge_age(graph, node, edge)
    return heir


@helper
def _remove(
    graph: Topology, reservoir: Reservoir, nodes: Words, records: Records, node: int, heir: int
) -> None:
    clear(reservoir, node)
    remove_node(graph, node, heir)
    erase(nodes, node)
    records.roles[node], records.lines[node], records.worth[node] = VARIANT, 0, 0


@inlined
def _in_use(nodes: Words, used: int) -> int:
    while used and nodes.whole[used - 1] == 0:
        used -= 1
    return used


@helper
def _has_room(graph: Topology, rules: Rules, records: Records, role: int) -> bool:
    """Tell whether there is a free slot, or a node that ranks below this role and is no kind."""
    if graph.counters[COUNT] < rules.capacity:
        return True
    lowest = np.int8(KIND)
    for node in range(rules.capacity):
        lowest = min(lowest, records.roles[node])
    return bool(lowest < min(role, KIND))


@helper
def _cheapest(graph: Topology, rules: Rules, records: Records) -> tuple[int, float]:
    """Return the node of a full gas whose loss would cost least, and that cost."""
    best, lowest, least = 0, WITNESS, np.inf
    for node in range(rules.capacity):
        rank, cost = (
            min(records.roles[node], WITNESS),
            _cost(records.roles[node], graph.utility[node]),
        )
        if rank < lowest or (rank == lowest and cost < least):
            best, lowest, least = node, rank, cost
    return best, least


@inlined
def _cost(role: int, utility: float) -> float:
    return utility * (_KIND_WEIGHT if role > WITNESS else 1.0)


@inlined
def _is_admitted(graph: Topology, rules: Rules, records: Records, role: int, siblings: int) -> bool:
    """Tell whether a line with a new value, or a new combination of values, is to have a node."""
    if role == COMBINATION:
        return siblings < _COMBINATIONS and _has_room(graph, rules, records, role)
    if _has_room(graph, rules, records, role):
        return True
    return _cost(role, SOLE_WORTH * graph.levels[WEIGHT]) > _cheapest(graph, rules, records)[1]


@inlined
def _is_novel(graph: Topology, rules: Rules, distance: float) -> bool:
    """Tell whether a line this far from every node deserves a node of its own."""
    mean, weight = graph.levels[USUAL_DISTANCE] or distance, graph.levels[WEIGHT]
    if graph.counters[COUNT] < rules.capacity:
        graph.levels[USUAL_DISTANCE] = mean
        return distance > 0
    graph.levels[USUAL_DISTANCE] = mean + _MEAN_RATE * (min(distance, _WILD * mean) - mean)
    if distance * weight <= max(graph.levels[LEAST_UTILITY], _NOVELTY * mean * weight):
        return False
    graph.levels[LEAST_UTILITY] = graph.utility[least_useful(graph)]
    return distance * weight > graph.levels[LEAST_UTILITY]


@inlined
def _has_high_error(graph: Topology, node: int) -> bool:
    higher = 0
    for other in range(len(graph.error)):
        higher += graph.error[other] > 2 * graph.error[node]
    return higher == 0
