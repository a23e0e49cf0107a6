"""The gas as a graph: nodes, edges, ages, masses and errors, whatever a node's position is.

Decay costs nothing per point: new points weigh more and more, and now and then every sum is
divided by the current weight.
"""

from typing import NamedTuple

import numpy as np

from streamgas.compiled import helper, hot_kernel, inlined
from streamgas.gas.arrays import aligned, round_up
from streamgas.gas.lanes import (
    LANES,
    WIDE_LANES,
    bits,
    equal_mask,
    least,
    lesser,
    load,
    lowest_bit,
)
from streamgas.settings import ModelSettings

MAX_DEGREE = LANES
NO_NODE = -1
SEEN, NEXT_ID, COUNT, UNTIL_SPLIT, DROPPED = range(5)  # Topology.counters
WEIGHT, ERROR_WEIGHT, LEAST_UTILITY, MEAN_DISTANCE = range(4)  # Topology.levels
_MAX_WEIGHT = 1024.0
_MEAN_DISTANCE_RATE = 1 / 512


class Rules(NamedTuple):
    capacity: int
    insert_every: int
    winner_rate: float
    neighbour_rate: float
    max_edge_age: int
    error_growth: float
    # Beyond Fritzke. With 0, infinity and infinity, the gas is the textbook's.
    settling: float = 1.0  # a light node moves by this over its mass: it is its points' mean
    novelty: float = 2.0  # a point this many mean distances away may found a node
    lasting_mass: float = 2.0  # a node this heavy outlives its last edge

    @classmethod
    def of(cls, settings: ModelSettings) -> "Rules":
        return cls(
            int(settings.max_nodes),
            int(settings.insert_every),
            float(settings.winner_rate),
            float(settings.neighbour_rate),
            int(settings.max_edge_age),
            1 / float(settings.error_decay),
        )


class Topology(NamedTuple):
    """One row per slot. Masses and utilities are in units of `levels[WEIGHT]`."""

    ids: np.ndarray  # NO_NODE in a free slot
    mass: np.ndarray
    error: np.ndarray
    utility: np.ndarray  # how much farther its points would be without it; infinite if free
    wins: np.ndarray
    example_at: np.ndarray  # the stream position of a point that it won lately, or -1
    degree: np.ndarray
    neighbours: np.ndarray  # NO_NODE past the degree
    renewed: np.ndarray  # both ends' wins, summed, when this end last renewed the edge
    edge_mass: np.ndarray  # of the points that had this end first and the other second
    dropped: np.ndarray  # the slots that the last win freed; counters[DROPPED] of them
    counters: np.ndarray
    levels: np.ndarray

    @classmethod
    def empty(cls, rules: Rules) -> "Topology":
        slots = round_up(rules.capacity, WIDE_LANES)
        edges = (slots, MAX_DEGREE)
        return cls(
            ids=np.full(slots, NO_NODE, np.int64),
            mass=np.zeros(slots),
            error=aligned((slots,), np.float32),
            utility=aligned((slots,), np.float32, np.inf),
            wins=np.zeros(slots, np.int64),
            example_at=np.full(slots, -1, np.int64),
            degree=np.zeros(slots, np.int32),
            neighbours=aligned(edges, np.int32, NO_NODE),
            renewed=aligned(edges, np.int64),
            edge_mass=aligned(edges, np.float32),
            dropped=np.zeros(MAX_DEGREE, np.int32),
            counters=np.array([0, 0, 0, rules.insert_every, 0], np.int64),
            levels=np.array([1.0, 1.0, 0.0, 0.0]),
        )


@inlined
def begin_point(graph: Topology, growth: float) -> None:
    """Let time pass: all that came before now weighs `growth` times less."""
    graph.levels[WEIGHT] *= growth
    if graph.levels[WEIGHT] > _MAX_WEIGHT or graph.levels[ERROR_WEIGHT] > _MAX_WEIGHT:
        _reset_weights(graph)


@inlined
def end_point(graph: Topology, rules: Rules) -> bool:
    """Count the point and decay the errors. Tell whether a split is due."""
    graph.counters[SEEN] += 1
    graph.levels[ERROR_WEIGHT] *= rules.error_growth
    graph.counters[UNTIL_SPLIT] -= 1
    if graph.counters[UNTIL_SPLIT] > 0:
        return False
    graph.counters[UNTIL_SPLIT] = rules.insert_every
    return True


@inlined
def is_novel(graph: Topology, rules: Rules, distance: float) -> bool:
    """Tell whether a point this far from every node deserves a node of its own."""
    mean = graph.levels[MEAN_DISTANCE]
    if graph.counters[COUNT] < rules.capacity:
        return graph.counters[COUNT] < 1 or (distance > 0 and rules.novelty < np.inf)
    # Capped, so that one wild point does not blind the gas to the next.
    step = min(distance, 8 * mean) if mean > 0 else distance
    graph.levels[MEAN_DISTANCE] += _MEAN_DISTANCE_RATE * (step - mean)
    gain = distance * graph.levels[WEIGHT]
    if gain <= max(graph.levels[LEAST_UTILITY], rules.novelty * mean * graph.levels[WEIGHT]):
        return False
    graph.levels[LEAST_UTILITY] = graph.utility[_least_useful(graph)]
    return gain > graph.levels[LEAST_UTILITY]


@helper
def found_node(graph: Topology, rules: Rules, nearest: int, distance: float) -> int:
    """Give the point a node, recycling the least useful if need be. Return its slot."""
    slot = _take_slot(graph, rules)
    graph.mass[slot] = graph.levels[WEIGHT]
    graph.example_at[slot] = graph.counters[SEEN]
    if nearest != NO_NODE:
        graph.utility[slot] = distance * graph.levels[WEIGHT]
        graph.levels[MEAN_DISTANCE] = graph.levels[MEAN_DISTANCE] or distance
        if nearest != slot:
            graph.utility[nearest] = graph.utility[nearest] or graph.utility[slot]
            _connect(graph, slot, nearest)
    return slot


@inlined
def winner_rate(graph: Topology, rules: Rules, winner: int) -> float:
    weight = graph.levels[WEIGHT]
    return max(rules.winner_rate, rules.settling * weight / (graph.mass[winner] + weight))


@inlined
def record_win(
    graph: Topology, rules: Rules, winner: int, second: int, distance: float, next_distance: float
) -> None:
    """Credit the winner, age its edges, join it to the second, and drop what is too old."""
    weight, seen = graph.levels[WEIGHT], graph.counters[SEEN]
    graph.mass[winner] += weight
    graph.error[winner] += distance * distance * graph.levels[ERROR_WEIGHT]
    graph.wins[winner] += 1
    if graph.example_at[winner] < max(0, seen - 64 * rules.capacity):
        graph.example_at[winner] = seen
    graph.counters[DROPPED] = 0
    if second == NO_NODE:
        return
    graph.utility[winner] += max(0.0, next_distance - distance) * weight
    edge = _edge_to(graph, winner, second)
    if edge >= MAX_DEGREE:
        edge = _connect(graph, winner, second)
    graph.renewed[winner, edge] = graph.wins[winner] + graph.wins[second]
    graph.edge_mass[winner, edge] += weight
    oldest = 0
    for edge in range(graph.degree[winner]):
        oldest = max(oldest, _age(graph, winner, edge))
    if oldest > rules.max_edge_age:
        _drop_old_edges(graph, rules, winner)


@helper
def split_worst(graph: Topology, rules: Rules) -> tuple[int, int, int]:
    """Insert a node between the one of highest error and its worst neighbour.

    Return the three slots, the new one first, or NO_NODE if there is nothing to split.
    """
    worst = _highest_error(graph)
    if graph.error[worst] == 0 or graph.degree[worst] == 0:
        graph.error[worst] = 0  # or a lone node would block every later split
        return NO_NODE, NO_NODE, NO_NODE
    other = np.int64(graph.neighbours[worst, 0])
    for edge in range(1, graph.degree[worst]):
        if graph.error[graph.neighbours[worst, edge]] > graph.error[other]:
            other = np.int64(graph.neighbours[worst, edge])
    if graph.counters[COUNT] >= rules.capacity:
        victim = _least_useful(graph)
        graph.levels[LEAST_UTILITY] = graph.utility[victim]
        if victim in (worst, other):
            return NO_NODE, NO_NODE, NO_NODE
    slot = _take_slot(graph, rules)
    _disconnect(graph, worst, other)
    _connect(graph, slot, worst)
    _connect(graph, slot, other)
    graph.error[worst] *= 0.5
    graph.error[other] *= 0.5
    graph.error[slot] = graph.error[worst]
    # It starts with no mass, since the edge may span a void; with its parent's utility, so
    # that it has time to earn some.
    graph.utility[slot] = 0.5 * graph.utility[worst]
    return slot, worst, other


@hot_kernel
def connect_all(graph: Topology, pairs: np.ndarray) -> None:
    """Add distinct edges to a graph that has none."""
    for i in range(len(pairs)):
        _connect(graph, pairs[i, 0], pairs[i, 1])


@inlined
def _edge_to(graph: Topology, node: int, other: int) -> int:
    """Return the edge's place in the node's row, or at least MAX_DEGREE if there is none."""
    return lowest_bit(equal_mask(load(graph.neighbours, node * MAX_DEGREE), other))


@inlined
def _age(graph: Topology, node: int, edge: int) -> int:
    """An upper bound on the edge's age: the other end may have renewed it since."""
    return graph.wins[node] + graph.wins[graph.neighbours[node, edge]] - graph.renewed[node, edge]


@helper
def _drop_old_edges(graph: Topology, rules: Rules, node: int) -> None:
    for edge in range(graph.degree[node] - 1, -1, -1):
        if _age(graph, node, edge) <= rules.max_edge_age:
            continue
        other = np.int64(graph.neighbours[node, edge])
        graph.renewed[node, edge] = graph.renewed[other, _edge_to(graph, other, node)]
        if _age(graph, node, edge) <= rules.max_edge_age:
            continue
        _disconnect(graph, node, other)
        light = graph.mass[other] < rules.lasting_mass * graph.levels[WEIGHT]
        if graph.degree[other] == 0 and light:
            graph.mass[node] += graph.mass[other]
            _free(graph, other)
            graph.dropped[graph.counters[DROPPED]] = other
            graph.counters[DROPPED] += 1


@helper
def _connect(graph: Topology, node: int, other: int) -> int:
    """Add an edge, in place of the oldest where a row is full. Return its place for `node`."""
    for end, far_end in ((other, node), (node, other)):
        if graph.degree[end] == MAX_DEGREE:
            oldest = 0
            for edge in range(MAX_DEGREE):
                oldest = max(oldest, _age(graph, end, edge) * MAX_DEGREE + edge)
            _disconnect(graph, end, np.int64(graph.neighbours[end, oldest % MAX_DEGREE]))
        edge = graph.degree[end]
        graph.degree[end] += 1
        graph.neighbours[end, edge] = far_end
        graph.renewed[end, edge] = graph.wins[node] + graph.wins[other]
        graph.edge_mass[end, edge] = 0
    return graph.degree[node] - 1


@helper
def _disconnect(graph: Topology, node: int, other: int) -> None:
    for end, far_end in ((node, other), (other, node)):
        edge, last = _edge_to(graph, end, far_end), graph.degree[end] - 1
        graph.neighbours[end, edge] = graph.neighbours[end, last]
        graph.renewed[end, edge] = graph.renewed[end, last]
        graph.edge_mass[end, edge] = graph.edge_mass[end, last]
        graph.neighbours[end, last] = NO_NODE
        graph.degree[end] = last


@helper
def _take_slot(graph: Topology, rules: Rules) -> int:
    """Return a slot with a new id, retiring the least useful node when the gas is full."""
    if graph.counters[COUNT] >= rules.capacity:
        slot = _least_useful(graph)
        _retire(graph, slot)
    else:
        slot = graph.counters[COUNT]  # free as long as the gas has only grown
        while graph.ids[slot] != NO_NODE:
            slot = (slot + 1) % rules.capacity
    graph.ids[slot] = graph.counters[NEXT_ID]
    graph.utility[slot] = 0
    graph.counters[NEXT_ID] += 1
    graph.counters[COUNT] += 1
    return slot


@helper
def _retire(graph: Topology, node: int) -> None:
    """Remove a node, leaving its mass to the neighbour that shared most of its points."""
    heir, strongest = NO_NODE, -1.0
    while graph.degree[node] > 0:
        other = np.int64(graph.neighbours[node, 0])
        if graph.edge_mass[node, 0] > strongest:
            heir, strongest = other, graph.edge_mass[node, 0]
        _disconnect(graph, node, other)
    if heir != NO_NODE:
        graph.mass[heir] += graph.mass[node]
        graph.utility[heir] += graph.utility[node]
    _free(graph, node)


@helper
def _free(graph: Topology, node: int) -> None:
    graph.ids[node], graph.example_at[node] = NO_NODE, -1
    graph.mass[node], graph.error[node], graph.utility[node] = 0, 0, np.inf
    graph.counters[COUNT] -= 1


@helper
def _least_useful(graph: Topology) -> int:
    return _extreme(graph.utility, 1)


@helper
def _highest_error(graph: Topology) -> int:
    return _extreme(graph.error, -1)


@inlined
def _extreme(values: np.ndarray, sign: int) -> int:
    """Return the first place of the least of `sign * values`, where no value is negative."""
    best = bits(load(values, 0)) * sign
    for start in range(LANES, values.size, LANES):
        best = lesser(best, bits(load(values, start)) * sign)
    wanted, start = least(best) * sign, 0
    while equal_mask(bits(load(values, start)), wanted) == 0:
        start += LANES
    return start + lowest_bit(equal_mask(bits(load(values, start)), wanted))


@helper
def _reset_weights(graph: Topology) -> None:
    shrink, error_shrink = 1 / graph.levels[WEIGHT], 1 / graph.levels[ERROR_WEIGHT]
    for node in range(graph.mass.size):
        graph.mass[node] *= shrink
        graph.error[node] = _faded(graph.error[node], error_shrink)
        graph.utility[node] = _faded(graph.utility[node], shrink)
        for edge in range(MAX_DEGREE):
            graph.edge_mass[node, edge] = _faded(graph.edge_mass[node, edge], shrink)
    graph.levels[LEAST_UTILITY] *= shrink
    graph.levels[WEIGHT] = graph.levels[ERROR_WEIGHT] = 1


@inlined
def _faded(value: float, shrink: float) -> float:
    """Scale a float32 sum, stopping short of subnormal numbers, which are slow."""
    return value * shrink if value * shrink > 1e-30 else 0.0
