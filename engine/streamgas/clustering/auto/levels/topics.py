"""Topics: wide clusters that overlap, as those of embeddings do, found as communities.

No valley of density parts such clusters, so they are told apart by where their points' neighbours
lie. A cluster that hardly has neighbours in others is plain, and is left as it is.
"""

from typing import NamedTuple

import numpy as np

from streamgas.clustering.auto.density.knn_graph import KnnGraph
from streamgas.clustering.auto.density.partition import Region
from streamgas.clustering.auto.levels.communities import Links
from streamgas.clustering.graph import NOISE, renumbered

_LEAST_WIDTH = 48  # columns
_GAP, _GAP_RANK = 1.5, 4  # a neighbour this much farther than the one of that rank is not linked
_RANK_OFFSET = 4  # a link weighs one over the neighbour's rank plus this
_PLAIN_LEAK = 0.01  # of a cluster's links
_MOST_CUT = 0.3  # of a topic's links; a split that cuts more would part a shapeless cloud too
_ROUNDS = 3
_MAIN, _FINE = 0.8, 2.5  # times the estimated resolution
# So that doubt makes no events, topics part at a resolution this much lower, and merge at one this
# much higher. A node changes its topic for a gain of this share of its links.
_HYSTERESIS, _INERTIA = 1.6, 0.1


class Topics(NamedTuple):
    """The result, by node of a region."""

    overlaps: np.ndarray  # whether its cluster is a topic
    cluster: np.ndarray
    fine: np.ndarray  # NOISE outside the topics


def find_topics(
    region: Region, cluster: np.ndarray, before: np.ndarray, fine_before: np.ndarray
) -> Topics:
    """Regroup the clusters that overlap, given by owner. `before` is the last topic, or NOISE."""
    found = Topics(np.zeros(len(cluster), np.bool_), cluster, np.full(len(cluster), NOISE))
    if region.points.shape[1] >= _LEAST_WIDTH:
        found = _regrouped(_links(region.graph, cluster), cluster, before, fine_before)
    return Topics(*(column[region.host] for column in found))


def _regrouped(
    links: Links, cluster: np.ndarray, before: np.ndarray, fine_before: np.ndarray
) -> Topics:
    leaks = np.bincount(cluster + 1, links.degree - links.inside(cluster))
    overlaps = (leaks > _PLAIN_LEAK * np.bincount(cluster + 1, links.degree))[cluster + 1]
    overlaps |= (np.bincount(cluster + 1, before != NOISE) > np.bincount(cluster + 1) / 2)[
        cluster + 1
    ]
    overlaps &= cluster != NOISE
    fine = np.full(len(cluster), NOISE)
    if not overlaps.any():
        return Topics(overlaps, cluster, fine)
    links = links.within(overlaps)
    is_known = overlaps & (before != NOISE)
    topic = _seeded(is_known, before, cluster)
    if 2 * is_known.sum() > overlaps.sum():
        resolution, slack, inertia = _MAIN * links.resolution_of(topic), _HYSTERESIS, _INERTIA
        topic = _revised(links, topic, resolution, slack, inertia, _MOST_CUT)
    else:
        slack, inertia = 1.0, 0.0
        for _ in range(_ROUNDS):
            resolution = _MAIN * links.resolution_of(topic)
            topic = _revised(links, topic, resolution, slack, inertia, _MOST_CUT)
    part = _seeded(is_known, fine_before, topic)
    part = renumbered(part * len(topic) + topic)
    part = _revised(links.within(topic), part, _FINE / _MAIN * resolution, slack, inertia, 1.0)
    fine[overlaps] = part[overlaps]
    return Topics(overlaps, renumbered(np.where(overlaps, len(topic) + topic, cluster)), fine)


def _links(graph: KnnGraph, cluster: np.ndarray) -> Links:
    """Sum the links between the clustered points by their nodes."""
    limit = _GAP * graph.distances[:, min(_GAP_RANK, graph.distances.shape[1] - 1), None]
    is_member = cluster[graph.node] != NOISE
    is_link = (graph.distances <= limit) & is_member[:, None] & is_member[graph.neighbours]
    points, ranks = np.nonzero(is_link)
    others = graph.node[graph.neighbours[points, ranks]]
    return Links.of(graph.node[points], others, 1 / (ranks + _RANK_OFFSET), len(cluster))


def _seeded(is_known: np.ndarray, before: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Return the known labels. Any other node has the commonest in its group of `otherwise`."""
    size = before.max() + 2
    pairs, votes = np.unique((otherwise * size + before)[is_known], return_counts=True)
    groups, labels = np.divmod(pairs[np.argsort(votes, kind="stable")], size)
    default = size + np.arange(otherwise.max() + 2)
    default[groups] = labels
    return renumbered(np.where(is_known, before, default[otherwise]))


def _revised(
    links: Links, labels: np.ndarray, resolution: float, slack: float, inertia: float, cut: float
) -> np.ndarray:
    """Split, merge and then tidy communities. No split severs more than `cut` of one's links."""
    labels = links.moved(labels, resolution, inertia)
    parts = links.within(labels).communities(resolution / slack)
    kept, had = (np.bincount(labels, links.inside(each)) for each in (parts, labels))
    is_split = (kept >= (1 - cut) * had)[labels] & (links.inside(labels) > 0)
    labels = renumbered(np.where(is_split, len(labels) + parts, labels))
    labels = links.between(labels).communities(resolution * slack)[labels]
    return links.moved(labels, resolution, inertia)
