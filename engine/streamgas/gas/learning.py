"""The learning loop of the Growing Neural Gas (Fritzke, 1995), over vectors."""

import numpy as np

from streamgas.compiled import helper, hot_kernel, inlined
from streamgas.gas.edges import neighbour
from streamgas.gas.nodes import (
    CODE_RANGE,
    Nodes,
    Scratch,
    extent,
    hide,
    index,
    index_all,
    is_coded,
    pull,
)
from streamgas.gas.products import TILE
from streamgas.gas.search import rank_shortlist, scan, score_tile
from streamgas.gas.steps import (
    begin_point,
    end_point,
    found_node,
    is_novel,
    record_win,
    split_worst,
    winner_rate,
)
from streamgas.gas.topology import DROPPED, NO_NODE, Rules, Topology


@hot_kernel
def learn(
    graph: Topology,
    rules: Rules,
    nodes: Nodes,
    scratch: Scratch,
    points: np.ndarray,
    growth: np.ndarray,
    slack: float,
) -> None:
    """Learn points in order. A node is indexed again once its pulls add up to over `slack`."""
    changed = 0
    for point in range(len(points)):
        if is_coded(nodes):
            if point % TILE == 0:
                _index_changed(nodes, scratch, changed)
                changed = 0
                score_tile(nodes, scratch, points, point)
            found = rank_shortlist(nodes, scratch, points, point, changed, True)
        else:
            found = scan(nodes, points, point)
        winner, second, distance, next_distance = found

        begin_point(graph, growth[point])
        if winner == NO_NODE or is_novel(graph, rules, distance):
            winner = found_node(graph, rules, winner, distance)
            for j in range(points.shape[1]):
                nodes.rows[winner, j] = points[point, j]
            nodes.shift[winner] = np.inf
        else:
            pull(nodes, winner, points, point, winner_rate(graph, rules, winner))
            for edge in range(graph.degree[winner]):
                other = neighbour(graph, winner, edge)
                pull(nodes, other, points, point, rules.neighbour_rate)
                if nodes.shift[other] > 2 * slack:
                    index(nodes, other)
            record_win(graph, rules, winner, second, distance, next_distance)
            for place in range(graph.counters[DROPPED]):
                hide(nodes, np.int64(graph.dropped[place]))
        if nodes.shift[winner] > slack:
            changed = _note_change(nodes, scratch, winner, changed)

        if end_point(graph, rules):
            slot, worst, other = split_worst(graph, rules)
            if slot != NO_NODE:
                for j in range(points.shape[1]):
                    nodes.rows[slot, j] = 0.5 * (nodes.rows[worst, j] + nodes.rows[other, j])
                changed = _note_change(nodes, scratch, slot, changed)
    _index_changed(nodes, scratch, changed)


@inlined
def _note_change(nodes: Nodes, scratch: Scratch, node: int, changed: int) -> int:
    """Index a node now or, while a tile's scores are in use, list it for the tile's end."""
    if not is_coded(nodes):
        index(nodes, node)
        return 0
    nodes.shift[node] = 0
    scratch.listed[changed] = node
    return changed + 1


@helper
def _index_changed(nodes: Nodes, scratch: Scratch, changed: int) -> None:
    for place in range(changed):
        node = scratch.listed[place]
        if nodes.shift[node] < 0:
            continue
        if extent(nodes, node) > CODE_RANGE * nodes.step[0]:
            index_all(nodes)
            return
        index(nodes, node)
