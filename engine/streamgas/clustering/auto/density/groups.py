"""Groups of nodes and the borders between them, as sums that a merge only has to add."""

from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, kernel, routine
from streamgas.clustering.auto.density.knn_graph import (
    NEIGHBOURS,
    RADIUS,
    SMOOTH_RADIUS,
    SPACING,
    TINY,
    KnnGraph,
)

NONE = -1
RANKS = (2, 5, 12, NEIGHBOURS)  # links are counted among this many nearest neighbours
# Columns of Borders.sums. Each side of a border has a row, for the links that start there.
AFFINITY, FLUX, TRAFFIC, RADIUS_WEIGHT, RADIUS_SUM, LINKS = range(6)
# Columns of Groups.sums: the ties of all its points, to its own and to others.
SIZE, VOLUME, FLUX_VOLUME, TRAFFIC_VOLUME, TRAITS = range(5)
# Columns of Groups.records: the greatest values among the borders that it has absorbed.
WIDEST_GAP, MOST_TRAFFIC, MOST_FLUX, MOST_LINKS = range(4)


class Borders(NamedTuple):
    """Row 2b and row 2b + 1 are the two sides of border b."""

    across: np.ndarray  # the group on the other side, or NONE once the border is gone
    following: np.ndarray  # the next side in its own group's list
    sums: np.ndarray
    end: np.ndarray  # its own point of the shortest link
    shortest: np.ndarray  # by border: the log of that link's length
    saddle: np.ndarray  # by border: the least smooth radius on any way across


class Groups(NamedTuple):
    """One row per group, under the index of one of its nodes."""

    of_node: np.ndarray
    next_node: np.ndarray  # the group's nodes, as a list that starts with its own
    last_node: np.ndarray
    first_side: np.ndarray
    sums: np.ndarray
    records: np.ndarray
    peak: np.ndarray  # the least smooth radius


@kernel
def single_nodes(graph: KnnGraph, edges: np.ndarray, traffic: np.ndarray) -> tuple[Groups, Borders]:
    """Make a group of each node. `edges` and `traffic` are the gas's, among these nodes."""
    count = len(graph.starts) - 1
    groups = Groups(
        np.arange(count), np.full(count, NONE), np.arange(count), np.full(count, NONE),
        np.zeros((count, TRAITS + graph.traits.shape[1])),
        np.zeros((count, MOST_LINKS + len(RANKS))), np.full(count, np.inf),
    )  # fmt: skip
    groups.records[:, WIDEST_GAP] = -1
    room = 2 * _count_pairs(graph)
    borders = Borders(
        np.full(room, NONE), np.full(room, NONE), np.zeros((room, LINKS + len(RANKS))),
        np.zeros(room, np.int64), np.full(room // 2, np.inf), np.full(room // 2, np.inf),
    )  # fmt: skip
    side_to, used = np.full(count, NONE), 0
    spacing = np.exp(graph.traits[:, SPACING])
    for node in range(count):
        _mark_sides(groups, borders, node, side_to, True)
        for point in range(graph.starts[node], graph.starts[node + 1]):
            _add_point(graph, groups, point)
            for rank in range(graph.neighbours.shape[1]):
                other = graph.node[graph.neighbours[point, rank]]
                if other != node and side_to[other] == NONE:
                    side_to[other] = used
                    _list_side(groups, borders, node, used, other)
                    _list_side(groups, borders, other, used + 1, node)
                    used += 2
                _add_link(graph, spacing, groups, borders, point, rank, side_to[other])
        _mark_sides(groups, borders, node, side_to, False)
    for edge in range(len(edges)):
        for node in (edges[edge, 0], edges[edge, 1]):
            groups.sums[node, TRAFFIC_VOLUME] += traffic[edge]
        side = groups.first_side[edges[edge, 0]]
        while side != NONE and borders.across[side] != edges[edge, 1]:
            side = borders.following[side]
        if side != NONE:
            borders.sums[side, TRAFFIC] += traffic[edge]
    return groups, borders


@helper
def both_sides(borders: Borders, side: int, column: int) -> float:
    """Return one of a border's sums over both of its sides."""
    return borders.sums[side, column] + borders.sums[side ^ 1, column]


@helper
def gap_of(graph: KnnGraph, borders: Borders, side: int) -> float:
    """Return the log of a border's shortest link over the wider spacing at its two ends."""
    near, far = borders.end[side], borders.end[side ^ 1]
    return borders.shortest[side // 2] - max(
        graph.traits[near, SPACING], graph.traits[far, SPACING]
    )


@helper
def gap_at_denser_end(graph: KnnGraph, borders: Borders, side: int) -> float:
    """Return the log of a border's shortest link over the narrower spacing at its two ends."""
    near, far = borders.end[side], borders.end[side ^ 1]
    return borders.shortest[side // 2] - min(
        graph.traits[near, SPACING], graph.traits[far, SPACING]
    )


@helper
def unite(
    graph: KnnGraph, groups: Groups, borders: Borders, side: int, side_to: np.ndarray
) -> None:
    """Merge the group that has this side of a border into the group across it.

    `side_to` is working space by group, which holds NONE before and after.
    """
    small, large = borders.across[side ^ 1], borders.across[side]
    _keep_records(graph, groups, borders, side)
    for column in range(groups.sums.shape[1]):
        groups.sums[large, column] += groups.sums[small, column]
    groups.peak[large] = min(groups.peak[large], groups.peak[small])
    groups.next_node[groups.last_node[large]] = small
    groups.last_node[large] = groups.last_node[small]
    node = small
    while node != NONE:
        groups.of_node[node] = large
        node = groups.next_node[node]

    borders.across[side] = borders.across[side ^ 1] = NONE
    _mark_sides(groups, borders, large, side_to, True)
    side = groups.first_side[small]
    while side != NONE:
        other, following = borders.across[side], borders.following[side]
        if other != NONE and side_to[other] == NONE:
            borders.across[side ^ 1] = large
            _list_side(groups, borders, large, side, other)
        elif other != NONE:
            _fold(borders, side, side_to[other])
        side = following
    groups.first_side[small] = NONE
    _mark_sides(groups, borders, large, side_to, False)


@routine
def _count_pairs(graph: KnnGraph) -> int:
    """Return at least the number of pairs of nodes that have a link."""
    last_from, count = np.full(len(graph.starts), NONE), 0
    for point in range(len(graph.node)):
        for other in graph.neighbours[point]:
            count += last_from[graph.node[other]] != graph.node[point]
            last_from[graph.node[other]] = graph.node[point]
    return count


@helper
def _add_point(graph: KnnGraph, groups: Groups, point: int) -> None:
    node = graph.node[point]
    groups.sums[node, SIZE] += 1
    for trait in range(graph.traits.shape[1]):
        groups.sums[node, TRAITS + trait] += graph.traits[point, trait]
    groups.peak[node] = min(groups.peak[node], graph.traits[point, SMOOTH_RADIUS])


@helper
def _add_link(
    graph: KnnGraph,
    spacing: np.ndarray,
    groups: Groups,
    borders: Borders,
    point: int,
    rank: int,
    side: int,
) -> None:
    other, length = graph.neighbours[point, rank], np.float64(graph.distances[point, rank])
    # A heavy-tailed kernel on the locally scaled distance (Zelnik-Manor and Perona, 2004).
    stretch = length * length / (spacing[point] * spacing[other])
    affinity = 1e-9 + 1 / ((1 + stretch / 2) ** 4 * (1 + (rank + 1) / 8))
    flux = affinity * min(graph.weights[point], graph.weights[other])
    groups.sums[graph.node[point], VOLUME] += affinity
    groups.sums[graph.node[point], FLUX_VOLUME] += flux
    if side == NONE:
        return
    borders.sums[side, AFFINITY] += affinity
    borders.sums[side, FLUX] += flux
    for place in range(len(RANKS)):
        borders.sums[side, LINKS + place] += rank < RANKS[place]
    for own_side, end in ((side, np.int64(point)), (side ^ 1, np.int64(other))):
        borders.sums[own_side, RADIUS_WEIGHT] += 1 / (rank + 1)
        borders.sums[own_side, RADIUS_SUM] += graph.traits[end, RADIUS] / (rank + 1)
    border, length = side // 2, np.log(length + TINY)
    if length < borders.shortest[border]:
        borders.shortest[border], borders.end[side], borders.end[side ^ 1] = length, point, other
    along = length + graph.traits[point, RADIUS] - graph.traits[point, SPACING]
    highest = max(graph.traits[point, SMOOTH_RADIUS], graph.traits[other, SMOOTH_RADIUS], along)
    borders.saddle[border] = min(borders.saddle[border], highest)


@helper
def _list_side(groups: Groups, borders: Borders, group: int, side: int, across: int) -> None:
    borders.across[side] = across
    borders.following[side] = groups.first_side[group]
    groups.first_side[group] = side


@helper
def _mark_sides(
    groups: Groups, borders: Borders, group: int, side_to: np.ndarray, is_set: bool
) -> None:
    """Enter a group's sides in `side_to` or clear them, and unlist those that are gone."""
    before, side = NONE, groups.first_side[group]
    while side != NONE:
        if borders.across[side] != NONE:
            side_to[borders.across[side]] = side if is_set else NONE
            before = side
        elif before == NONE:
            groups.first_side[group] = borders.following[side]
        else:
            borders.following[before] = borders.following[side]
        side = borders.following[side]


@helper
def _fold(borders: Borders, side: int, into: int) -> None:
    """Add one border to another that now parts the same two groups."""
    is_shorter = borders.shortest[side // 2] < borders.shortest[into // 2]
    for flip in range(2):
        for column in range(borders.sums.shape[1]):
            borders.sums[into ^ flip, column] += borders.sums[side ^ flip, column]
        if is_shorter:
            borders.end[into ^ flip] = borders.end[side ^ flip]
        borders.across[side ^ flip] = NONE
    borders.shortest[into // 2] = min(borders.shortest[into // 2], borders.shortest[side // 2])
    borders.saddle[into // 2] = min(borders.saddle[into // 2], borders.saddle[side // 2])


@helper
def _keep_records(graph: KnnGraph, groups: Groups, borders: Borders, side: int) -> None:
    small, large = borders.across[side ^ 1], borders.across[side]
    records = groups.records
    for column in range(records.shape[1]):
        if column == WIDEST_GAP:  # a stray or two make no gap
            value = gap_of(graph, borders, side) if groups.sums[small, SIZE] > 2 else -1.0
        elif column < MOST_LINKS:
            value = both_sides(borders, side, TRAFFIC if column == MOST_TRAFFIC else FLUX)
        else:
            value = both_sides(borders, side, LINKS + column - MOST_LINKS)
        records[large, column] = max(records[large, column], records[small, column], value)
