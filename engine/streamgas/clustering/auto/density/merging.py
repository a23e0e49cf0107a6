"""Merging groups of nodes, the most closely tied first, unless their border holds them apart."""

import heapq
from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, kernel, routine
from streamgas.clustering.auto.density.border_features import (
    BORDER_FEATURES,
    describe_border,
    outward_affinity,
)
from streamgas.clustering.auto.density.classifier import Classifier, logit
from streamgas.clustering.auto.density.groups import (
    AFFINITY,
    NONE,
    SIZE,
    TRAFFIC,
    TRAITS,
    VOLUME,
    Borders,
    Groups,
    both_sides,
    gap_at_denser_end,
    unite,
)
from streamgas.clustering.auto.density.knn_graph import FLATNESS, TINY, KnnGraph

# The classifier also sees the mean of the borders that stand: a doubtful valley counts for more
# among overlapping blobs than among filled shapes.
MERGE_FEATURES = (*BORDER_FEATURES, *(f"standing_{n}" for n in BORDER_FEATURES), "standing_count")
SURE = 12.0  # the log odds of a verdict that needed no classifier
_COUNT = len(BORDER_FEATURES)
_TIE_SHARE = BORDER_FEATURES.index("small_share_of_outward_ties")
_SWEEPS = (-3.0, -1.5, 0.0)  # each merges below these log odds: the sure cases first
_LEAST_JUDGED = 20  # points; a smaller group joins unjudged, unless a gap shows
_VISIBLE_GAP = -0.3  # the log of the shortest link over the spacing at its denser end
_GAP_RANK = 4  # of the neighbour whose distance a gap is compared with
_PLAIN_GAP, _LEAST_PLAIN_GAP = np.log(8), np.log(1.5)  # at one side, and at both in any space
_EMPTY_BALL = np.log(24)  # a ball across a plain gap would hold this many times the points
_HANDFUL = 64  # points; among fewer, a small group's neighbours lie across the gap, so all count
_FAINT = 0.02  # of a group's outward ties: a border with less for both sides stands unjudged
# Along many points in few dimensions, some valley shows by chance. So from this many on, a border
# must have log odds of one over the dimension to stand.
_MANY = 600
_REGROWTH = 1.15  # a border that stands is judged again once a side has grown by this


class Prior(NamedTuple):
    """What the last clustering said of each node, and how far to lean toward it."""

    cluster: np.ndarray  # numbered from 0, or NONE
    is_heard: np.ndarray  # by node: whether it has won a point since
    caution: np.ndarray  # by node: log odds toward keeping its borders
    pace: np.ndarray  # by node: how many times shorter its memory is than the longest
    is_settled: np.ndarray  # by cluster: whether its evidence is the same, so that it must stay
    toward_together: np.ndarray  # by cluster, in log odds
    toward_apart: np.ndarray  # the same; of two clusters, the lesser counts


@kernel
def merge(
    graph: KnnGraph,
    groups: Groups,
    borders: Borders,
    classifier: Classifier,
    prior: Prior,
    log: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Merge `groups` in place, until every border that is left stands.

    Return the merges in order, as rows of the smaller group, the larger, the log odds and the
    smaller's size; then the log odds of each border; then the number of rows written to `log`.
    For training, each row there is a verdict: its features, both groups and the merges so far.
    """
    count = len(groups.of_node)
    # By group: its commonest earlier cluster, and how many of its points were in that.
    votes = np.column_stack((prior.cluster, groups.sums[:, SIZE].astype(np.int64)))
    # By border, the last log odds. By side, its group's size then, or 0 if not in this sweep.
    logits, judged_sizes = np.zeros(len(borders.shortest)), np.zeros(len(borders.across))
    merges, merged, logged = np.empty((count, 4)), 0, 0
    features, side_to = np.zeros(2 * _COUNT + 1), np.full(count, NONE)
    for limit in _SWEEPS:
        judged_sizes[:] = 0
        standing = {NONE: features[:_COUNT].copy()}  # by border; this entry only gives the type
        queue = [(-np.inf, group) for group in range(count) if groups.of_node[group] == group]
        while queue:
            key, group = heapq.heappop(queue)
            side, pull = _strongest_open_side(groups, borders, judged_sizes, group)
            if side == NONE:
                continue
            if pull < -0.999 * key:  # its place in the queue was out of date
                heapq.heappush(queue, (-pull, group))
                continue
            if groups.sums[group, SIZE] > groups.sums[borders.across[side], SIZE]:
                side ^= 1
            small, large = borders.across[side ^ 1], borders.across[side]
            odds = _plain_verdict(graph, groups, borders, prior, votes, side)
            if odds == 0:
                describe_border(graph, groups, borders, side, features)
                odds = logit(classifier, features) + _bias(groups, prior, votes, small, large)
                if odds > limit:
                    standing[side // 2] = features[:_COUNT].copy()
                if logged < len(log):
                    log[logged, : len(features)] = features
                    log[logged, -3], log[logged, -2], log[logged, -1] = small, large, merged
                    logged += 1
            if odds > limit:
                logits[side // 2] = odds
                judged_sizes[side] = groups.sums[small, SIZE]
                judged_sizes[side ^ 1] = groups.sums[large, SIZE]
            else:
                merges[merged, 0], merges[merged, 1] = small, large
                merges[merged, 2], merges[merged, 3] = odds, groups.sums[small, SIZE]
                merged, group = merged + 1, large
                _pool_votes(votes, small, large)
                unite(graph, groups, borders, side, side_to)
            heapq.heappush(queue, (-np.inf, group))
        _average_standing(groups, borders, standing, features[_COUNT:])
    return merges[:merged], logits, logged


@helper
def _strongest_open_side(
    groups: Groups, borders: Borders, judged_sizes: np.ndarray, group: int
) -> tuple[int, float]:
    """Return the side of the group's border with most ties for its size, of those not decided."""
    best, strongest, side = NONE, 0.0, groups.first_side[group]
    while side != NONE:
        other = borders.across[side]
        if other != NONE and (
            groups.sums[group, SIZE] > _REGROWTH * judged_sizes[side]
            or groups.sums[other, SIZE] > _REGROWTH * judged_sizes[side ^ 1]
        ):
            own, others = groups.sums[group, VOLUME], groups.sums[other, VOLUME]
            pull = both_sides(borders, side, AFFINITY) / (
                min(own, others) * np.sqrt(max(own, others))
            )
            if pull > strongest:
                best, strongest = side, pull
        side = borders.following[side]
    return best, strongest


@helper
def _plain_verdict(
    graph: KnnGraph, groups: Groups, borders: Borders, prior: Prior, votes: np.ndarray, side: int
) -> float:
    """Return the log odds of a border that needs no classifier, or else 0."""
    small, large = borders.across[side ^ 1], borders.across[side]
    first, second = votes[small, 0], votes[large, 0]
    if min(first, second) != NONE and prior.is_settled[first] and prior.is_settled[second]:
        return -SURE if first == second else SURE
    affinity = both_sides(borders, side, AFFINITY)
    outward = min(
        outward_affinity(groups, borders, small), outward_affinity(groups, borders, large)
    )
    if affinity < _FAINT * outward or _is_plain_gap(graph, groups, borders, side):
        return SURE
    has_gap = gap_at_denser_end(graph, borders, side) > _VISIBLE_GAP
    is_new_pair = min(first, second) == NONE or first == second
    return (
        -SURE if groups.sums[small, SIZE] < _LEAST_JUDGED and is_new_pair and not has_gap else 0.0
    )


@helper
def _is_plain_gap(graph: KnnGraph, groups: Groups, borders: Borders, side: int) -> bool:
    """Tell whether a border is far wider than the spacing beside it, however few points it has.

    The more dimensions the points fill, the less their spacing varies. So a narrower gap is plain
    there, if both sides show it and the gas has counted no traffic across.
    """
    rank, shortest = min(_GAP_RANK, graph.distances.shape[1]) - 1, borders.shortest[side // 2]
    if len(graph.weights) < _HANDFUL:
        close = 0
        for spacing in graph.distances[:, rank]:
            close += shortest - np.log(spacing + TINY) > _PLAIN_GAP
        if 3 * close > len(graph.weights):
            return True
    is_mutual = both_sides(borders, side, TRAFFIC) == 0
    for own in (side, side ^ 1):
        end, sums = borders.end[own], groups.sums[borders.across[own ^ 1]]
        spacing = graph.distances[end, rank]
        for near in range(rank + 1):
            spacing = max(spacing, graph.distances[graph.neighbours[end, near], rank])
        gap = shortest - np.log(spacing + TINY)
        empty = _EMPTY_BALL * sums[TRAITS + FLATNESS] / sums[SIZE]
        if gap > max(_PLAIN_GAP, empty):
            return True
        is_mutual &= gap > max(_LEAST_PLAIN_GAP, empty)
    return is_mutual


@helper
def _bias(groups: Groups, prior: Prior, votes: np.ndarray, small: int, large: int) -> float:
    """Lean toward the last clustering, so that doubt makes no events."""
    first, second = votes[small, 0], votes[large, 0]
    caution = max(prior.caution[small], prior.caution[large])
    caution -= groups.sums[small, TRAITS + FLATNESS] / max(groups.sums[small, SIZE], _MANY)
    if min(first, second) == NONE:
        return caution
    purity = votes[small, 1] / groups.sums[small, SIZE] * votes[large, 1] / groups.sums[large, SIZE]
    if first == second:
        return caution - purity * prior.toward_together[first]
    return caution + purity * min(prior.toward_apart[first], prior.toward_apart[second])


@helper
def _pool_votes(votes: np.ndarray, small: int, large: int) -> None:
    if votes[small, 0] == votes[large, 0]:
        votes[large, 1] += votes[small, 1]
    elif votes[small, 1] > votes[large, 1]:
        votes[large, 0], votes[large, 1] = votes[small, 0], votes[small, 1]


@routine
def _average_standing(
    groups: Groups, borders: Borders, standing: dict[int, np.ndarray], out: np.ndarray
) -> None:
    """Write the weighted mean features of the borders that stand, and the log of their count."""
    out[:] = 0
    total = 1e-300
    for border, features in standing.items():
        first, second = borders.across[2 * border], borders.across[2 * border + 1]
        if border != NONE and first != NONE:
            size = min(groups.sums[first, SIZE], groups.sums[second, SIZE])
            weight = size * np.exp(features[_TIE_SHARE])
            total, out[-1] = total + weight, out[-1] + (size >= _LEAST_JUDGED)
            for j in range(_COUNT):
                out[j] += weight / total * (features[j] - out[j])
    out[-1] = np.log1p(out[-1])
