"""What a point does to the gas's graph, whatever a node's position is.

Decay costs nothing per point: new points weigh more and more, and now and then every sum is
divided by the current weight.
"""

import numpy as np

from streamgas._native.compiling import helper, inlined
from streamgas._native.simd import LANES, bits, equal_mask, least, lesser, load, lowest_bit
from streamgas.gas.edges import connect, disconnect, edge_age, edge_to, neighbour
from streamgas.gas.topology import (
    COUNT,
    ERROR_WEIGHT,
    LEAST_UTILITY,
    MAX_DEGREE,
    NEXT_ID,
    ORDINARY,
    PROTECTED,
    PROTECTED_COUNT,
    SEEN,
    STRAY_MASS,
    UNTIL_SPLIT,
    VACANT,
    WEIGHT,
    Rules,
    Topology,
)
from streamgas.neighbours.index import NO_NODE

_MAX_WEIGHT = 1024.0  # float32 sums keep their digits below it
_CLOSE_CALL = 1.3  # a point is traffic on an edge if its far end is at most this much farther
# A fresher example costs a lookup in Python. One lasts this many points for each node of the gas,
# or one part in so many of a young stream.
_EXAMPLE_LIFE, _EXAMPLE_AGE = 32, 16


@inlined
def begin_point(graph: Topology, growth: float) -> None:
    """Let time pass: all that came before now weighs `growth` times less."""
    graph.levels[WEIGHT] *= growth
    if graph.levels[WEIGHT] > _MAX_WEIGHT:
        _reset_weight(graph)
    if graph.levels[ERROR_WEIGHT] > _MAX_WEIGHT:
        _reset_error_weight(graph)


@inlined
def end_point(graph: Topology, rules: Rules) -> bool:
    """Count the point and decay the errors. Tell whether an insertion is due."""
    graph.counters[SEEN] += 1
    graph.levels[ERROR_WEIGHT] *= rules.error_growth
    graph.counters[UNTIL_SPLIT] -= 1
    if graph.counters[UNTIL_SPLIT] > 0:
        return False
    graph.counters[UNTIL_SPLIT] = rules.insert_every
    return True


@inlined
def record_win(
    graph: Topology, rules: Rules, winner: int, second: int, distance: float, next_distance: float
) -> None:
    """Credit the winner, age its edges, join it to the second, and drop what is too old."""
    weight, seen = graph.levels[WEIGHT], graph.counters[SEEN]
    graph.mass[winner] += weight
    graph.error[winner] += distance * distance * graph.levels[ERROR_WEIGHT]
    graph.wins[winner] += 1
    if graph.example_at[winner] < seen - min(seen // _EXAMPLE_AGE, _EXAMPLE_LIFE * rules.seeds):
        graph.example_at[winner] = seen
    if second == NO_NODE:
        return
    graph.utility[winner] += max(0.0, next_distance - distance) * weight
    edge = edge_to(graph, winner, second)
    if edge >= MAX_DEGREE:
        edge = connect(graph, winner, second)
    graph.renewed[winner, edge] = graph.wins[winner] + graph.wins[second]
    graph.traffic[winner, edge] += weight * (next_distance <= _CLOSE_CALL * distance)
    oldest = 0
    for edge in range(graph.degree[winner]):
        oldest = max(oldest, edge_age(graph, winner, edge))
    if oldest > rules.max_edge_age:
        _drop_old_edges(graph, rules, winner)


@helper
def create_node(graph: Topology, rules: Rules, nearest: int, distance: float) -> int:
    """Give the current point a node, joined to the `nearest` if there is one. Return its slot."""
    slot = take_slot(graph, rules)
    graph.mass[slot] = graph.levels[WEIGHT]
    graph.example_at[slot] = graph.counters[SEEN]
    if nearest != NO_NODE:
        graph.utility[slot] = distance * graph.levels[WEIGHT]
        if nearest != slot:
            graph.utility[nearest] = graph.utility[nearest] or graph.utility[slot]
            connect(graph, slot, nearest)
    return slot


@helper
def take_slot(graph: Topology, rules: Rules) -> int:
    """Return a free slot, with a new id. The gas must not be full."""
    slot = graph.counters[VACANT]
    while graph.ids[slot] != NO_NODE:
        slot = (slot + 1) % rules.capacity
    graph.ids[slot], graph.utility[slot] = graph.counters[NEXT_ID], 0
    graph.counters[VACANT] = slot
    graph.counters[NEXT_ID] += 1
    graph.counters[COUNT] += 1
    return slot


@helper
def remove_node(graph: Topology, node: int, heir: int) -> None:
    """Free a slot. Its mass goes to the `heir`, or with NO_NODE to the strays."""
    while graph.degree[node] > 0:
        disconnect(graph, node, neighbour(graph, node, 0))
    if heir == NO_NODE:
        graph.levels[STRAY_MASS] += graph.mass[node]
    else:
        graph.mass[heir] += graph.mass[node]
        graph.utility[heir] += graph.utility[node] * (graph.standing[node] == ORDINARY)
    graph.counters[PROTECTED_COUNT] -= graph.standing[node] == PROTECTED
    graph.ids[node], graph.example_at[node], graph.standing[node] = NO_NODE, -1, ORDINARY
    graph.mass[node], graph.error[node], graph.utility[node] = 0, 0, np.inf
    graph.spread[node], graph.measured[node], graph.wins[node] = 0, 0, 0
    graph.counters[VACANT] = node
    graph.counters[COUNT] -= 1


@helper
def least_useful(graph: Topology) -> int:
    """Return the slot of the node whose loss would cost least."""
    return _extreme(graph.utility, 1)


@helper
def highest_error(graph: Topology) -> int:
    """Return the slot of the node that has lately fitted its points worst."""
    return _extreme(graph.error, -1)


@helper
def _drop_old_edges(graph: Topology, rules: Rules, node: int) -> None:
    for edge in range(graph.degree[node] - 1, -1, -1):
        if edge_age(graph, node, edge) <= rules.max_edge_age:
            continue
        other = neighbour(graph, node, edge)
        graph.renewed[node, edge] = graph.renewed[other, edge_to(graph, other, node)]
        if edge_age(graph, node, edge) <= rules.max_edge_age:
            continue
        if graph.degree[other] > 1:
            disconnect(graph, node, other)
        else:  # Fritzke drops the node too, but it may be all that a rare cluster has
            graph.renewed[node, edge] = graph.wins[node] + graph.wins[other]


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
def _reset_weight(graph: Topology) -> None:
    shrink = 1 / graph.levels[WEIGHT]
    for node in range(graph.mass.size):
        graph.mass[node] = _faded(graph.mass[node], shrink)
        graph.utility[node] = _faded(graph.utility[node], shrink)
        for edge in range(MAX_DEGREE):
            graph.traffic[node, edge] = _faded(graph.traffic[node, edge], shrink)
    for level in (LEAST_UTILITY, STRAY_MASS):
        graph.levels[level] = _faded(graph.levels[level], shrink)
    graph.levels[WEIGHT] = 1


@helper
def _reset_error_weight(graph: Topology) -> None:
    for node in range(graph.error.size):
        graph.error[node] = _faded(graph.error[node], 1 / graph.levels[ERROR_WEIGHT])
    graph.levels[ERROR_WEIGHT] = 1


@inlined
def _faded(value: float, shrink: float) -> float:
    """Scale a sum, stopping short of float32's subnormal numbers, which are slow."""
    return value * shrink if value * shrink > 1e-30 else 0.0
