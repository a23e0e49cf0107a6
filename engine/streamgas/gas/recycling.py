"""Choosing the node that makes way for a new one, in a gas of vectors.

A node that has won nothing since it was made goes first. Next is the least useful, as in
Fritzke's GNG-U (1997), unless it is all that the gas has of some cluster. Such a node is
protected, and the gas grows to make up for it.
"""

import numpy as np

from streamgas._native.compiling import helper
from streamgas.gas.edges import connect, edge_to, neighbour
from streamgas.gas.sample import Reservoir, clear, count_kept, hand_over
from streamgas.gas.spreads import limit_of
from streamgas.gas.steps import least_useful, remove_node
from streamgas.gas.topology import (
    COUNT,
    MAX_DEGREE,
    NEXT_PROBATION,
    ON_PROBATION,
    ORDINARY,
    PROTECTED,
    PROTECTED_COUNT,
    SEEN,
    USUAL_DISTANCE,
    WEIGHT,
    Rules,
    Topology,
)
from streamgas.neighbours.index import (
    NO_NODE,
    NodeIndex,
    distance_between,
    hide,
    index,
    pull,
    return_to_sphere,
)

_PROVEN_WINS = 2  # with its first point that makes three, and noise seldom repeats a place twice
_LONGEST_SILENCE = 2**24  # points, after which a node is no longer protected
_MOST_REPRIEVES = 64  # in one search for a node to remove, to bound its time
_REPRIEVE = 16  # usual points' worth of utility, so that the next check is far off
_NEARLY_ALL = 0.9  # of two nodes' mass: an heir that had less than the rest takes the other's place
_UNPROTECTED_SHARE = 4  # one in this many of the first nodes is kept free to follow the stream


@helper
def make_room(
    graph: Topology, rules: Rules, nodes: NodeIndex, reservoir: Reservoir, spared: int, price: float
) -> bool:
    """See that a slot is free, at a cost in utility of at most `price`. Tell whether one is.

    The node `spared` is never removed.
    """
    if graph.counters[COUNT] < rules.capacity:
        return True
    own_utility, graph.utility[spared] = graph.utility[spared], np.inf
    for _ in range(_MOST_REPRIEVES):
        node = least_useful(graph)
        heir = _heir_of(graph, nodes, node)
        if heir != NO_NODE or not _protect(graph, rules, reservoir, node):
            break
        bonus = _REPRIEVE * graph.levels[USUAL_DISTANCE] * graph.levels[WEIGHT]
        graph.utility[node] = min(2 * graph.utility[node] + bonus, 1e30)
    graph.utility[spared] = own_utility
    if graph.utility[node] > price:
        return False
    _remove(graph, nodes, reservoir, node, heir)
    return True


@helper
def make_room_on_probation(
    graph: Topology, rules: Rules, nodes: NodeIndex, reservoir: Reservoir, spared: int
) -> None:
    """Free a slot for a node that will be on probation, and end the oldest probation.

    That node goes if it has won nothing, or if it has gone quiet and another can take its points.
    """
    node = graph.probation[graph.counters[NEXT_PROBATION]]
    if node != NO_NODE and graph.standing[node] == ON_PROBATION and node != spared:
        heir = _heir_of(graph, nodes, node)
        silence = graph.counters[SEEN] - reservoir.kept_at[node, reservoir.newest[node]]
        is_idle = graph.wins[node] == 0 and not _has_inherited(reservoir, node)
        if is_idle or (heir != NO_NODE and silence > rules.seeds):
            _remove(graph, nodes, reservoir, node, heir)
    if node != NO_NODE and graph.standing[node] == ON_PROBATION:
        graph.standing[node] = ORDINARY
    make_room(graph, rules, nodes, reservoir, spared, np.inf)


@helper
def put_on_probation(graph: Topology, node: int) -> None:
    """Give a node that was made on little evidence some time to prove itself."""
    graph.standing[node], graph.probation[graph.counters[NEXT_PROBATION]] = ON_PROBATION, node
    graph.counters[NEXT_PROBATION] = (graph.counters[NEXT_PROBATION] + 1) % len(graph.probation)


@helper
def _heir_of(graph: Topology, nodes: NodeIndex, node: int) -> int:
    """Return the nearest node that could take over this one's points, or NO_NODE."""
    heir, nearest = NO_NODE, limit_of(graph, node)
    for edge in range(graph.degree[node]):
        other = neighbour(graph, node, edge)
        distance = distance_between(nodes, nodes.rows, node, nodes.rows, other)
        if distance <= nearest:
            heir, nearest = other, distance
    if heir != NO_NODE or graph.standing[node] != ORDINARY:
        return heir
    for other in range(len(graph.ids)):  # an edge to a near node may have aged out
        if other != node and graph.ids[other] != NO_NODE:
            distance = distance_between(nodes, nodes.rows, node, nodes.rows, other)
            if distance <= nearest:
                heir, nearest = other, distance
    return heir


@helper
def _protect(graph: Topology, rules: Rules, reservoir: Reservoir, node: int) -> bool:
    """Tell whether a node that stands alone should stay, and count it if it does."""
    silence = graph.counters[SEEN] - reservoir.kept_at[node, reservoir.newest[node]]
    if silence > _LONGEST_SILENCE or graph.mass[node] < rules.faded_mass * graph.levels[WEIGHT]:
        return False
    if graph.standing[node] == PROTECTED:
        return True
    if graph.wins[node] < _PROVEN_WINS and not _has_inherited(reservoir, node):
        return graph.standing[node] == ON_PROBATION
    if graph.counters[PROTECTED_COUNT] + 2 + rules.seeds // _UNPROTECTED_SHARE > rules.capacity:
        return False
    graph.standing[node] = PROTECTED
    graph.counters[PROTECTED_COUNT] += 1
    return True


@helper
def _has_inherited(reservoir: Reservoir, node: int) -> bool:
    """Tell whether a node that has won little holds many points, which another node won."""
    return count_kept(reservoir, node) > max(_PROVEN_WINS, reservoir.kept_at.shape[1] // 2)


@helper
def _remove(graph: Topology, nodes: NodeIndex, reservoir: Reservoir, node: int, heir: int) -> None:
    if heir != NO_NODE:
        share = graph.mass[node] / max(graph.mass[node] + graph.mass[heir], 1e-30)
        gap = distance_between(nodes, nodes.rows, node, nodes.rows, heir)
        graph.spread[heir] += share * (np.hypot(gap, graph.spread[node]) - graph.spread[heir])
        if share > _NEARLY_ALL:  # else a cluster's last node would be one of its outlying points
            pull(nodes, heir, nodes.rows, node, share)
            if nodes.on_sphere:
                return_to_sphere(nodes, heir)
            index(nodes, heir)
            graph.spread[heir], graph.measured[heir] = graph.spread[node], graph.measured[node]
        for place in range(reservoir.kept_at.shape[1]):
            hand_over(reservoir, node, place, heir)
        for edge in range(graph.degree[node] - 1, -1, -1):
            _pass_on_edge(graph, node, edge, heir)
    clear(reservoir, node)
    remove_node(graph, node, heir)
    hide(nodes, node)


@helper
def _pass_on_edge(graph: Topology, node: int, edge: int, heir: int) -> None:
    """Move an edge's traffic to the heir, so that its border does not look like a gap."""
    other = neighbour(graph, node, edge)
    traffic = graph.traffic[node, edge] + graph.traffic[other, edge_to(graph, other, node)]
    if other == heir or traffic == 0:
        return
    place = edge_to(graph, heir, other)
    if place >= MAX_DEGREE and max(graph.degree[heir], graph.degree[other]) < MAX_DEGREE:
        place = connect(graph, heir, other)
    if place < MAX_DEGREE:
        graph.traffic[heir, place] += traffic
