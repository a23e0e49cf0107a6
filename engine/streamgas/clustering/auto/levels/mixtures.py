"""Mixtures of Gaussians over nodes, fitted and reduced.

A set of points is summed up by its *moments*: the weighted sum of (1, x)(1, x)'. A `prior` of that
shape is added to every part's scatter, as if by a few more points.
"""

import numpy as np

from streamgas._native.compiling import helper, routine

_SHRINKAGE, _STEPS = 0.88, 3  # of the parts, from stage to stage; and of refitting, at each
_NEGLIGIBLE = 7.0  # log odds against a part


@routine
def reduce_mixture(
    moments: np.ndarray, labels: np.ndarray, prior: np.ndarray, penalty: float, margin: float
) -> tuple[np.ndarray, float]:
    """Merge down to one part. Return the first stage, or a later one that is `margin` better."""
    best, least, sums = labels, np.inf, sums_by_label(moments, labels)
    while True:
        for _ in range(_STEPS):
            sums, labels, cost = _refitted(moments, sums, prior)
        if cost + len(sums) * penalty < least - margin:
            best, least = packed(labels), cost + len(sums) * penalty
        if len(sums) == 1:
            return best, least
        sums = _merged(sums, prior, min(int(_SHRINKAGE * len(sums) + 0.5), len(sums) - 1))


@routine
def _merged(sums: np.ndarray, prior: np.ndarray, wanted: int) -> np.ndarray:
    """Merge parts, first those that are most like one Gaussian together (Runnalls, 2007)."""
    work, nothing, count = np.empty(prior.shape), np.zeros(prior.shape), len(sums)
    costs = np.empty((count, count))  # of two parts as one, and on the diagonal of each alone
    for first in range(count):
        for second in range(first + 1):
            other = sums[second] if second < first else nothing
            costs[first, second] = gaussian_cost(sums[first], other, prior, work)
    for _ in range(count - wanted):
        into, gone, least = 0, 0, np.inf
        for first in range(count):
            for second in range(first if sums[first, 0, 0] > 0 else 0):
                rise = costs[first, second] - costs[first, first] - costs[second, second]
                if sums[second, 0, 0] > 0 and rise < least:
                    into, gone, least = second, first, rise
        add_moments(sums[into], sums[gone], 1.0)
        sums[gone, 0, 0] = 0
        for part in range(count):
            other = sums[part] if part != into else nothing
            costs[max(into, part), min(into, part)] = gaussian_cost(sums[into], other, prior, work)
    return _occupied(sums)


@routine
def _refitted(
    moments: np.ndarray, sums: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Take one step of expectation maximisation, in which a node's points share their odds.

    Return the parts' new moments, each node's likeliest part, and minus the log-likelihood.
    """
    forms, flat = _quadratic_forms(sums, prior), moments.reshape(len(moments), prior.size)
    fresh, labels = np.zeros(sums.shape), np.zeros(len(moments), np.int64)
    odds, total = np.empty(len(sums)), 0.0
    for node in range(len(moments)):
        count, least, whole = flat[node, 0], np.inf, 0.0
        for part in range(len(sums)):
            cost = 0.0
            for j in range(prior.size):
                cost += flat[node, j] * forms[part, j]
            odds[part] = cost / count
            if odds[part] < least:
                least, labels[node] = odds[part], part
        for part in range(len(sums)):
            odds[part] = np.exp(least - odds[part]) if odds[part] < least + _NEGLIGIBLE else 0.0
            whole += odds[part]
        for part in range(len(sums)):
            if odds[part] > 0:
                add_moments(fresh[part], moments[node], odds[part] / whole)
        total += count * (least - np.log(whole))
    return _occupied(fresh), labels, total


@routine
def _quadratic_forms(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return for each part the row whose product with some moments is their cost in it."""
    size, factor, nothing = len(prior), np.empty(prior.shape), np.zeros(prior.shape)
    forms = np.zeros((len(sums), prior.size))
    for part in range(len(sums)):
        count = sums[part, 0, 0]
        forms[part, 0] = gaussian_cost(sums[part], nothing, prior, factor) / count - np.log(count)
        white = np.zeros(prior.shape)  # its rows take (1, x) to coordinates of unit variance
        for i in range(1, size):
            white[i, 0], white[i, i] = -sums[part, 0, i] / count, 1.0
            for j in range(i + 1):
                for k in range(1, i):
                    white[i, j] -= factor[i, k] * white[k, j]
                white[i, j] /= factor[i, i]
            for j in range(i + 1):
                for k in range(i + 1):
                    forms[part, j * size + k] += white[i, j] * white[i, k] / 2
    return forms


@routine
def _occupied(sums: np.ndarray) -> np.ndarray:
    count = 0
    for part in range(len(sums)):
        if sums[part, 0, 0] > 1e-6:
            for i in range(sums.shape[1]):
                for j in range(sums.shape[1]):
                    sums[count, i, j] = sums[part, i, j]
            count += 1
    return sums[:count]


@helper
def gaussian_cost(
    first: np.ndarray, second: np.ndarray, prior: np.ndarray, factor: np.ndarray
) -> float:
    """Return minus the log-likelihood, but for a constant, of two sets of points as one Gaussian.

    The Cholesky factor of their covariance is left in `factor`, from row and column 1 on.
    """
    size, count, log_volume = len(prior), first[0, 0] + second[0, 0] + 1e-300, 0.0
    for i in range(1, size):
        for j in range(1, i + 1):
            means = (first[0, i] + second[0, i]) * (first[0, j] + second[0, j]) / count
            value = (first[i, j] + second[i, j] - means + prior[i, j]) / (count + size)
            for k in range(1, j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = value / factor[j, j] if j < i else np.sqrt(max(value, 1e-80))
        log_volume += np.log(factor[i, i])
    return count * log_volume


@routine
def sums_by_label(moments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sums = np.zeros((labels.max() + 1, moments.shape[1], moments.shape[1]))
    for node in range(len(labels)):
        add_moments(sums[labels[node]], moments[node], 1.0)
    return sums


@helper
def add_moments(total: np.ndarray, moments: np.ndarray, share: float) -> None:
    for i in range(len(total)):
        for j in range(len(total)):
            total[i, j] += share * moments[i, j]


@routine
def packed(labels: np.ndarray) -> np.ndarray:
    """Number the labels from 0, in order of appearance."""
    number, packed, count = np.full(labels.max() + 1, -1), np.empty(len(labels), np.int64), 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]], count = count, count + 1
        packed[node] = number[labels[node]]
    return packed
