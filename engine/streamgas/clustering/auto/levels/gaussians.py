"""The Gaussian parts of a cluster: blobs that overlap, or lines that cross.

A mixture of many small Gaussians is fitted to the cluster's nodes, and then reduced by merging. The
stage with the best likelihood, less Schwarz's penalty, is kept.
That also cuts up an even line, and parts a core from its fringe, so such pieces are joined again.
"""

import numpy as np

from streamgas._native.compiling import helper, kernel, routine
from streamgas.clustering.auto.levels.mixtures import (
    add_moments,
    gaussian_cost,
    packed,
    reduce_mixture,
    sums_by_label,
)

_MOST_AXES = 8  # a wider cluster is judged in its leading principal axes
_LEAST_POINTS = 40
_MOST_PIECES = 48
_PIECES = 0.75  # times the root of the points per axis
_MARGIN, _MARGIN_PER_POINT = 4.0, 0.01  # of log-likelihood, in favour of the last parts
_LEAST_BEND = 0.12  # log-likelihood per point that two parts lose as one, if their shapes differ
_ELONGATION = 3.0  # of the variance along a line over that across it
_AROUND = 2.0  # standard deviations between the means of a core and its fringe
_HEAVIEST = 4  # times the mean: the most that one point weighs


def gaussian_parts(
    points: np.ndarray, weights: np.ndarray, node: np.ndarray, before: np.ndarray
) -> np.ndarray:
    """Return each node's part, numbered from 0, for one cluster's points in order of `node`.

    Every node has a point. `before` numbers the parts that the nodes were in.
    """
    if len(points) < _LEAST_POINTS or len(before) < 2:
        return np.zeros(len(before), np.int64)
    points = points - points.mean(axis=0, dtype=np.float64)
    if points.shape[1] > _MOST_AXES:
        points = points @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_AXES:]
    pieces = int(np.clip(_PIECES * np.sqrt(len(points) / points.shape[1]), 2, _MOST_PIECES))
    weights = np.minimum(weights, _HEAVIEST * weights.mean())
    weights *= weights.sum() / (weights @ weights)  # so that they add up to the effective count
    return _best_parts(np.ascontiguousarray(points), weights, node, before, pieces)


@kernel
def _best_parts(
    points: np.ndarray, weights: np.ndarray, node: np.ndarray, before: np.ndarray, count: int
) -> np.ndarray:
    size = points.shape[1] + 1
    moments, row = np.zeros((len(before), size, size)), np.ones(size)
    for point in range(len(points)):
        for i in range(1, size):
            row[i] = points[point, i - 1]
        for i in range(size):
            for j in range(size):
                moments[node[point], i, j] += weights[point] * row[i] * row[j]
    pieces, total = _pieces(moments, count), weights.sum()

    # Each part's covariance is drawn toward half that of the pieces, as if by a few more points.
    prior, sums, trace = np.zeros((size, size)), sums_by_label(moments, pieces), 1e-60
    for piece in range(len(sums)):
        for i in range(1, size):
            for j in range(1, size):
                scatter = (
                    sums[piece, i, j] - sums[piece, 0, i] * sums[piece, 0, j] / sums[piece, 0, 0]
                )
                prior[i, j] += scatter * size / 2 / total
    for i in range(1, size):
        trace += abs(prior[i, i])
    for i in range(1, size):
        prior[i, i] += 2e-3 * trace / size
    penalty = np.log(total + 1) * size * (size + 1) / 4
    margin = _MARGIN + _MARGIN_PER_POINT * total
    old, old_cost = reduce_mixture(moments, before, prior, penalty, margin)
    new = reduce_mixture(moments, pieces, prior, penalty, 0.0)[0]
    new = _joined(new, sums_by_label(moments, new), prior)
    new, new_cost = reduce_mixture(moments, new, prior, penalty, 0.0)
    return new if new_cost < old_cost - margin else old


@routine
def _pieces(moments: np.ndarray, count: int) -> np.ndarray:
    """Deal the nodes out to seeds, each as far from the others as its points make likely."""
    nearest, piece, seed = np.full(len(moments), np.inf), np.zeros(len(moments), np.int64), 0
    for number in range(count):
        farthest, most = 0, 0.0
        for node in range(len(moments)):
            square = 0.0
            for j in range(1, moments.shape[1]):
                here, there = moments[node, 0], moments[seed, 0]
                square += (here[j] / here[0] - there[j] / there[0]) ** 2
            if square < nearest[node]:
                nearest[node], piece[node] = square, number
            if nearest[node] * moments[node, 0, 0] > most:
                farthest, most = node, nearest[node] * moments[node, 0, 0]
        if most == 0:
            break
        seed = farthest
    return packed(piece)


@routine
def _joined(labels: np.ndarray, sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Join the parts that continue each other, the likeliest first."""
    work, nothing, alone = np.empty(prior.shape), np.zeros(prior.shape), np.empty(len(sums))
    while True:
        into, gone, least = 0, 0, _LEAST_BEND
        for first in range(len(sums)):
            one = sums[first]
            alone[first] = gaussian_cost(one, nothing, prior, work)
            for second in range(first if one[0, 0] > 0 else 0):
                other = sums[second]
                if other[0, 0] > 0 and _are_in_line(one, other):
                    count, share = one[0, 0] + other[0, 0], one[0, 0] / (one[0, 0] + other[0, 0])
                    loss = gaussian_cost(one, other, prior, work) - alone[first] - alone[second]
                    loss = loss / count + share * np.log(share) + (1 - share) * np.log(1 - share)
                    if loss < least:
                        into, gone, least = second, first, loss
        if into == gone:
            return packed(labels)
        add_moments(sums[into], sums[gone], 1.0)
        sums[gone, 0, 0] = 0
        for node in range(len(labels)):
            labels[node] = into if labels[node] == gone else labels[node]


@helper
def _are_in_line(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two parts lie end to end, or one around the other."""
    length, along, trace, count = 1e-300, 0.0, 0.0, one[0, 0] + other[0, 0]
    for i in range(1, len(one)):
        step = other[0, i] / other[0, 0] - one[0, i] / one[0, 0]
        length += step * step
        for j in range(1, len(one)):
            means = one[0, i] * one[0, j] / one[0, 0] + other[0, i] * other[0, j] / other[0, 0]
            covariance = (one[i, j] + other[i, j] - means) / count
            along += step * covariance * (other[0, j] / other[0, 0] - one[0, j] / one[0, 0])
            trace += covariance * (i == j)
    along /= length
    is_long = along * (len(one) - 2) > _ELONGATION * (trace - along) and len(one) > 2
    return is_long or length < _AROUND**2 * along
