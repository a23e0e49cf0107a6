"""Merging fine topics into main ones, by the odds that two are the same."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamgas.clustering.auto.levels.communities import Links
from streamgas.clustering.graph import renumbered

# The odds are even where two topics share this much of their links, share as many as the resolution
# expects, and have this cosine as seen from the middle of all topics.
_EVEN_SHARE, _EVEN_COSINE = 0.067, 0.55
_ODDS_PER_COSINE = 5.0
_TOWARD_TOGETHER, _TOWARD_APART = 1.0, 1.0  # log odds for the last clustering
# A topic that began late has younger points than the one that it first fell into.
_AGE_SPREAD = 0.6  # the coefficient of variation of the ages of a steady topic's points
_CHANCE_ERRORS, _MOST_BY_AGE = 2.0, 2.5  # each further standard error is worth one in log odds


class Evidence(NamedTuple):
    """What is known of each node, besides its links. All but `before` are sums over its points."""

    size: np.ndarray
    sums: np.ndarray  # encoded
    ages: np.ndarray  # each over the age that its node's share of the traffic would give it
    before: np.ndarray  # its last topic, or NOISE

    def means(self, labels: np.ndarray) -> np.ndarray:
        """Return the mean point of each label."""
        shares = 1 / np.bincount(labels, self.size)[labels]
        return csr_array((shares.astype(np.float32), (labels, np.arange(len(labels))))) @ self.sums


def merge_topics(
    links: Links, topic: np.ndarray, evidence: Evidence, middle: np.ndarray, resolution: float
) -> np.ndarray:
    """Merge topics that are each other's likeliest partners, until no odds are in favour."""
    while True:
        first, second, odds = _odds(links, topic, evidence, middle, resolution)
        rows = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > 0)]
        if not len(rows):
            return topic
        name, is_taken = np.arange(topic.max() + 1), np.zeros(topic.max() + 1, np.bool_)
        for one, other in zip(first[rows].tolist(), second[rows].tolist(), strict=True):
            if not (is_taken[one] or is_taken[other]):
                name[other] = one
            is_taken[one] = is_taken[other] = True
        topic = renumbered(name)[topic]


def _odds(
    links: Links, topic: np.ndarray, evidence: Evidence, middle: np.ndarray, resolution: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs of topics that might be one, and the log odds that they are."""
    between, size = links.between(topic), np.bincount(topic, evidence.size)
    first, second = between.ends()
    ties, volumes = between.matrix.data, between.degree[first] * between.degree[second]
    share, excess = ties / np.sqrt(volumes), ties * between.degree.sum() / volumes
    odds = np.log(share / _EVEN_SHARE * excess / resolution) / 2
    is_open = (first < second) & (
        odds + _ODDS_PER_COSINE * (1 - _EVEN_COSINE) + _TOWARD_TOGETHER > 0
    )
    first, second, odds = first[is_open], second[is_open], odds[is_open]

    ways = evidence.means(topic) - middle
    ways /= np.linalg.norm(ways, axis=1, keepdims=True) + 1e-30
    odds += _ODDS_PER_COSINE * (np.einsum("ij,ij->i", ways[first], ways[second]) - _EVEN_COSINE)

    past = csr_array((evidence.size / size[topic], (topic, evidence.before + 1)))[:, 1:]
    known, together = past.sum(axis=1), (past[first] * past[second]).sum(axis=1)
    odds += _TOWARD_TOGETHER * together - _TOWARD_APART * (known[first] * known[second] - together)

    age = np.log(np.bincount(topic, evidence.ages) / size)
    errors = np.abs(age[first] - age[second]) / np.sqrt(1 / size[first] + 1 / size[second])
    odds -= together * np.clip(errors / _AGE_SPREAD - _CHANCE_ERRORS, 0, _MOST_BY_AGE)
    return first, second, odds
