"""The Gaussian parts of a cluster: blobs that overlap, or lines that cross.

This is model-based agglomeration (Banfield and Raftery, 1993) over nodes. Small pieces merge two
at a time, and the stage with the best classification likelihood, less Schwarz's penalty, is kept.
A set of points is summed up by its *moments*: the sum of (1, x)(1, x)'.
"""

import numpy as np

from streamgas._native.compiling import helper, kernel, routine

_MOST_AXES = 8  # a wider cluster is judged in its leading principal axes
_LEAST_POINTS = 40
_MOST_PIECES = 48
_PIECES = 0.75  # times the root of the points per axis
_MARGIN, _MARGIN_PER_POINT = 4.0, 0.01  # of log-likelihood, in favour of the last parts
_REASSIGN_AT = 0.7  # of the pieces that there were at the last time


def gaussian_parts(points: np.ndarray, node: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return each node's part, numbered from 0, for one cluster's points in order of `node`.

    Every node has a point. `before` numbers the parts that the nodes were in.
    """
    if len(points) < _LEAST_POINTS or len(before) < 2:
        return np.zeros(len(before), np.int64)
    points = points - points.mean(axis=0, dtype=np.float64)
    if points.shape[1] > _MOST_AXES:
        points = points @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_AXES:]
    pieces = int(np.clip(_PIECES * np.sqrt(len(points) / points.shape[1]), 2, _MOST_PIECES))
    return _best_parts(np.ascontiguousarray(points), node, before, pieces)


@kernel
def _best_parts(points: np.ndarray, node: np.ndarray, before: np.ndarray, count: int) -> np.ndarray:
    size = points.shape[1] + 1
    moments, row = np.zeros((len(before), size, size)), np.ones(size)
    for point in range(len(points)):
        for i in range(1, size):
            row[i] = points[point, i - 1]
        for i in range(size):
            for j in range(size):
                moments[node[point], i, j] += row[i] * row[j]
    pieces = _pieces(moments, count)

    # Each part's covariance is drawn toward half that of the pieces, as if by a few more points.
    prior, sums, trace = np.zeros((size, size)), _sums(moments, pieces), 1e-60
    for piece in range(len(sums)):
        for i in range(1, size):
            for j in range(1, size):
                scatter = (
                    sums[piece, i, j] - sums[piece, 0, i] * sums[piece, 0, j] / sums[piece, 0, 0]
                )
                prior[i, j] += scatter * size / 2 / len(points)
    for i in range(1, size):
        trace += abs(prior[i, i])
    for i in range(1, size):
        prior[i, i] += 2e-3 * trace / size
    penalty = np.log(len(points)) * size * (size + 1) / 4
    margin = _MARGIN + _MARGIN_PER_POINT * len(points)
    old, old_cost = _agglomerate(moments, before, prior, penalty, margin)
    new, new_cost = _agglomerate(moments, pieces, prior, penalty, 0.0)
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
    return _packed(piece)


@routine
def _agglomerate(
    moments: np.ndarray, labels: np.ndarray, prior: np.ndarray, penalty: float, margin: float
) -> tuple[np.ndarray, float]:
    """Merge down to one part. Return the first stage, or a later one that is `margin` better."""
    best, least, work = labels, np.inf, np.empty(prior.shape)
    nothing = np.zeros(prior.shape)
    while True:
        labels = _reassigned(moments, _reassigned(moments, labels, prior), prior)
        sums = _sums(moments, labels)
        count, costs = len(sums), np.empty((len(sums), len(sums)))
        for first in range(count):
            for second in range(first + 1):
                other = sums[second] if second < first else nothing
                costs[first, second] = _cost(sums[first], other, prior, work)
        for left in range(count, int(_REASSIGN_AT * count), -1):
            total, into, gone, rise = left * penalty, 0, 0, np.inf
            for first in range(count):
                total += costs[first, first] if sums[first, 0, 0] > 0 else 0.0
                for second in range(first if sums[first, 0, 0] > 0 else 0):
                    change = costs[first, second] - costs[first, first] - costs[second, second]
                    if sums[second, 0, 0] > 0 and change < rise:
                        into, gone, rise = second, first, change
            if total < least - margin:
                best, least = _packed(labels), total
            if rise == np.inf:
                return best, least
            _add(sums[into], sums[gone])
            sums[gone, 0, 0] = 0
            for node in range(len(labels)):
                labels[node] = into if labels[node] == gone else labels[node]
            for other_part in range(count):
                other = sums[other_part] if other_part != into else nothing
                low, high = min(into, other_part), max(into, other_part)
                costs[high, low] = _cost(sums[into], other, prior, work)
        labels = _packed(labels)


@routine
def _reassigned(moments: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Give each node to the part under which its points are likeliest."""
    sums, size = _sums(moments, labels), len(prior)
    flat, least = moments.reshape(len(moments), size * size), np.full(len(moments), np.inf)
    best, factor, nothing = (
        np.zeros(len(moments), np.int64),
        np.empty(prior.shape),
        np.zeros(prior.shape),
    )
    for part in range(len(sums)):
        constant = 2 * _cost(sums[part], nothing, prior, factor) / sums[part, 0, 0]
        # The rows of `white` take (1, x) to independent coordinates of unit variance.
        white, form = np.zeros((size, size)), np.zeros(size * size)
        for i in range(1, size):
            white[i, 0], white[i, i] = -sums[part, 0, i] / sums[part, 0, 0], 1.0
            for j in range(i + 1):
                for k in range(1, i):
                    white[i, j] -= factor[i, k] * white[k, j]
                white[i, j] /= factor[i, i]
            for j in range(size * size):
                form[j] += white[i, j // size] * white[i, j % size]
        form[0] += constant
        for node in range(len(moments)):
            cost = 0.0
            for j in range(size * size):
                cost += flat[node, j] * form[j]
            if cost < least[node]:
                least[node], best[node] = cost, part
    return _packed(best)


@helper
def _cost(first: np.ndarray, second: np.ndarray, prior: np.ndarray, factor: np.ndarray) -> float:
    """Return minus the log-likelihood, but for a constant, of two sets of points as one part.

    The Cholesky factor of their covariance is left in `factor`, from row and column 1 on.
    """
    size, count, log_volume = len(prior), max(first[0, 0] + second[0, 0], 1.0), 0.0
    for i in range(1, size):
        for j in range(1, i + 1):
            means = (first[0, i] + second[0, i]) * (first[0, j] + second[0, j]) / count
            value = (first[i, j] + second[i, j] - means + prior[i, j]) / (count + size)
            for k in range(1, j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = value / factor[j, j] if j < i else np.sqrt(max(value, 1e-80))
        log_volume += np.log(factor[i, i])
    return count * (log_volume - np.log(count))


@routine
def _sums(moments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sums = np.zeros((labels.max() + 1, moments.shape[1], moments.shape[1]))
    for node in range(len(labels)):
        _add(sums[labels[node]], moments[node])
    return sums


@helper
def _add(total: np.ndarray, moments: np.ndarray) -> None:
    for i in range(len(total)):
        for j in range(len(total)):
            total[i, j] += moments[i, j]


@routine
def _packed(labels: np.ndarray) -> np.ndarray:
    """Number the labels from 0, in order of appearance."""
    number, packed, count = np.full(labels.max() + 1, -1), np.empty(len(labels), np.int64), 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]], count = count, count + 1
        packed[node] = number[labels[node]]
    return packed
