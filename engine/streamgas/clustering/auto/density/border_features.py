"""Describing the border between two groups of nodes, for the merge classifier.

No feature depends on units. Radii become densities by the number of dimensions that a side fills.
"""

import numpy as np

from streamgas._native.compiling import helper, routine
from streamgas.clustering.auto.density import groups as g
from streamgas.clustering.auto.density import knn_graph as k
from streamgas.clustering.auto.density.groups import NONE, RANKS, Borders, Groups, both_sides
from streamgas.clustering.auto.density.knn_graph import KnnGraph
from streamgas.clustering.auto.density.valleys import VALLEY_FEATURES, measure_valley

_SHARED = (
    "width", "gap", "gap_at_denser_end", "traffic", "flux", "link_balance",
    "background_variation", "background_flatness",
    *(f"links_within_{rank}" for rank in RANKS),
)  # fmt: skip
_OF_A_SIDE = (
    "share_of_outward_ties", "share_of_ties", "share_of_flux", "size", "weight", "flatness",
    "outer_flatness", "evenness", "density_variation", "fall_at_border", "fall_at_saddle",
    "fall_from_peak", "density_ratio", "extent", "gap_in_spacings", "inner_gap", "inner_traffic",
    "inner_flux", "traffic_volume", "above_background",
    *(f"inner_links_within_{rank}" for rank in RANKS),
)  # fmt: skip
BORDER_FEATURES = (
    *_SHARED,
    *(f"{side}_{name}" for side in ("small", "large") for name in _OF_A_SIDE),
    *(f"{scope}_{name}" for scope in ("local", "whole") for name in VALLEY_FEATURES),
)
_SHARED_COUNT, _SIDE_COUNT, _VALLEY_COUNT = len(_SHARED), len(_OF_A_SIDE), len(VALLEY_FEATURES)
_LOCAL_POINTS = 48  # on each side of the place where the groups are nearest
_LEAST_EXAMINED, _MOST_EXAMINED = 256, 2048  # points of a side; it depends on the smaller one


@routine
def describe_border(
    graph: KnnGraph, groups: Groups, borders: Borders, side: int, out: np.ndarray
) -> None:
    """Write the BORDER_FEATURES into `out`. `side` is that of the smaller group."""
    small, large = borders.across[side ^ 1], borders.across[side]
    near, far = borders.end[side], borders.end[side ^ 1]
    valleys = _SHARED_COUNT + 2 * _SIDE_COUNT
    near_rows, far_rows = _around(graph, groups, near), _around(graph, groups, far)
    local_weights = graph.weights[near_rows], graph.weights[far_rows]
    measure_valley(graph.points, (near_rows, far_rows), local_weights, out[valleys:])
    most = min(max(8 * int(groups.sums[small, g.SIZE]), _LEAST_EXAMINED), _MOST_EXAMINED)
    small_rows, small_weights = _members(graph, groups, small, most)
    large_rows, large_weights = _members(graph, groups, large, most)
    sides, weights = (small_rows, large_rows), (small_weights, large_weights)
    extents = measure_valley(graph.points, sides, weights, out[valleys + _VALLEY_COUNT :])

    last = g.LINKS + len(RANKS) - 1
    out[0] = np.log(graph.points.shape[1])
    out[1] = max(g.gap_of(graph, borders, side), -3.0)
    out[2] = max(g.gap_at_denser_end(graph, borders, side), -3.0)
    out[3] = np.log1p(both_sides(borders, side, g.TRAFFIC))
    out[4] = np.log1p(both_sides(borders, side, g.FLUX))
    out[5] = np.log((borders.sums[side, last] + 1) / (borders.sums[side ^ 1, last] + 1))
    out[6] = np.arcsinh(graph.background[2] - graph.background[0])
    out[7] = np.log(graph.background[3])
    for place in range(len(RANKS)):
        out[8 + place] = np.log1p(both_sides(borders, side, g.LINKS + place))
    for flip in range(2):
        first = _SHARED_COUNT + flip * _SIDE_COUNT
        _describe_side(graph, groups, borders, side ^ flip, extents[flip], out[first:])


@helper
def outward_affinity(groups: Groups, borders: Borders, group: int) -> float:
    """Return the affinity across all of a group's borders."""
    total, side = 0.0, groups.first_side[group]
    while side != NONE:
        if borders.across[side] != NONE:
            total += both_sides(borders, side, g.AFFINITY)
        side = borders.following[side]
    return total


@routine
def _describe_side(
    graph: KnnGraph, groups: Groups, borders: Borders, side: int, extent: float, out: np.ndarray
) -> None:
    group, other = borders.across[side ^ 1], borders.across[side]
    sums, records, peak = groups.sums[group], groups.records[group], groups.peak[group]
    mean = sums[g.TRAITS :] / sums[g.SIZE]
    dimensions = 1 / max(mean[k.FLATNESS], k.LEAST_FLATNESS)  # turns radii into densities
    affinity = both_sides(borders, side, g.AFFINITY)
    at_border = borders.sums[side, g.RADIUS_SUM] / borders.sums[side, g.RADIUS_WEIGHT]
    other_radius = groups.sums[other, g.TRAITS + k.RADIUS] / groups.sums[other, g.SIZE]
    values = (
        np.log(affinity / outward_affinity(groups, borders, group)),
        np.log(affinity / sums[g.VOLUME]),
        np.log(both_sides(borders, side, g.FLUX) / sums[g.FLUX_VOLUME]),
        np.log(sums[g.SIZE]),
        np.log(mean[k.WEIGHT]),
        np.log(dimensions),
        np.arcsinh(mean[k.OUTER_FLATNESS] * dimensions),
        np.arcsinh(mean[k.EVENNESS] * dimensions),
        np.arcsinh(np.sqrt(max(mean[k.RADIUS_SQUARED] - mean[k.RADIUS] ** 2, 0)) * dimensions),
        np.arcsinh((at_border - mean[k.RADIUS]) * dimensions),
        np.arcsinh((borders.saddle[side // 2] - peak) * dimensions),
        np.arcsinh((mean[k.SMOOTH_RADIUS] - peak) * dimensions),
        np.arcsinh((mean[k.RADIUS] - other_radius) * dimensions),
        max(extent - mean[k.SPACING], -3.0),
        max(borders.shortest[side // 2] - mean[k.SPACING], -5.0),
        records[g.WIDEST_GAP],
        np.log1p(records[g.MOST_TRAFFIC]),
        np.log1p(records[g.MOST_FLUX]),
        np.log1p(sums[g.TRAFFIC_VOLUME]),
        np.arcsinh((graph.background[1] - mean[k.RADIUS]) * dimensions),
    )
    for place, value in enumerate(values):
        out[place] = value
    for place in range(len(RANKS)):
        out[len(values) + place] = np.log1p(records[g.MOST_LINKS + place])


@routine
def _members(
    graph: KnnGraph, groups: Groups, group: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `most` of a group's points, with weights that stand for them all."""
    size = int(groups.sums[group, g.SIZE])
    stride = (size - 1) // most + 1
    rows, weights = np.empty(size // stride + 1, np.int64), np.empty(size // stride + 1)
    count, skipped, node = 0, 0, group
    while node != NONE:
        point = graph.starts[node] + skipped
        while point < graph.starts[node + 1]:
            rows[count], weights[count] = point, stride * graph.weights[point]
            count, point = count + 1, point + stride
        skipped, node = point - graph.starts[node + 1], groups.next_node[node]
    return rows[:count], weights[:count]


@routine
def _around(graph: KnnGraph, groups: Groups, start: int) -> np.ndarray:
    """Return the points of its own group that the fewest links lead to from `start`."""
    rows, count, visited = np.full(_LOCAL_POINTS, start), 1, 0
    group = groups.of_node[graph.node[start]]
    wanted = min(_LOCAL_POINTS, int(groups.sums[group, g.SIZE]))
    while visited < count < wanted:
        for other in graph.neighbours[rows[visited]]:
            if count < wanted and groups.of_node[graph.node[other]] == group:
                matches = 0
                for row in range(_LOCAL_POINTS):
                    matches += rows[row] == other
                if matches == 0:
                    rows[count], count = other, count + 1
        visited += 1
    return rows[:count]
