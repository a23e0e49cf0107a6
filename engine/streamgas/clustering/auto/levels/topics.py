"""Topics: wide clusters that overlap, as those of embeddings do.

No valley of density parts such clusters. The fine ones are communities among the points' nearest
neighbours, and the main ones are merged from those. A cluster that hardly has neighbours in others
is plain, and is left as it is.
"""

from typing import NamedTuple

import numpy as np

from streamgas.clustering.auto.density.knn_graph import SPACING, KnnGraph
from streamgas.clustering.auto.density.partition import LEAST_NEW, LEAST_POINTS, Region, main_parts
from streamgas.clustering.auto.levels.communities import Links
from streamgas.clustering.auto.levels.topic_merging import Evidence, merge_topics
from streamgas.clustering.graph import NOISE, renumbered
from streamgas.neighbours.finder import Finder

_LEAST_WIDTH = 48  # columns
_GAP, _GAP_RANK = 1.5, 4  # a neighbour this much farther than the one of that rank is not linked
_RANK_OFFSET = 4  # a link weighs one over the neighbour's rank plus this
_PLAIN_LEAK = 0.01  # of a cluster's links
_LOOSEST = 0.95  # of the topics' nodes: noise that is no looser may join them
_OLDEST = 3  # times the mean: the most that one point's age counts for
_ROUNDS = 3  # of estimating the resolution, at the first time
_FINE = 2.5  # times the estimated resolution
_LEAST_STAYING = 10  # points in a fine topic that has links to others
# So that doubt makes no events, fine topics part at a resolution this much lower, and merge at one
# this much higher. A node moves for a gain of this share of its links.
_HYSTERESIS, _INERTIA = 1.6, 0.1
# Of a main topic's links, so many must stay inside it, and so many points' worth more. Otherwise it
# is only a gathering of leftovers. A new one needs more by the margin, and an old one less.
_COHESION, _COHESION_POINTS, _COHESION_MARGIN = 0.3, 5, 0.1


class Topics(NamedTuple):
    """The result, by node of a region."""

    overlaps: np.ndarray  # whether its cluster is a topic
    cluster: np.ndarray
    fine: np.ndarray  # NOISE outside the topics


def find_topics(
    region: Region, cluster: np.ndarray, before: np.ndarray, fine_before: np.ndarray
) -> Topics:
    """Regroup the clusters that overlap, given by owner. `before` is the last topic, or NOISE."""
    graph, cluster, fine = region.graph, cluster.copy(), np.full(len(cluster), NOISE)
    if region.points.shape[1] >= _LEAST_WIDTH:
        links = _links(graph)
        overlaps = _are_overlapping(graph, links, cluster, before != NOISE)
        if overlaps.any():
            evidence = Evidence(*(column[overlaps] for column in _evidence(region, before)))
            topic, part = _regrouped(links.among(overlaps), evidence, fine_before[overlaps])
            counts = np.bincount(topic, evidence.size)[topic] >= LEAST_POINTS
            cluster[overlaps] = np.where(counts, len(cluster) + topic, NOISE)
            fine[overlaps] = np.where(counts, part, NOISE)
    return Topics(*(each[region.host] for each in (fine != NOISE, renumbered(cluster), fine)))


def _links(graph: KnnGraph) -> Links:
    """Sum the links between the points by their nodes."""
    limit = _GAP * graph.distances[:, min(_GAP_RANK, graph.distances.shape[1] - 1), None]
    points, ranks = np.nonzero(graph.distances <= limit)
    others, count = graph.node[graph.neighbours[points, ranks]], len(graph.starts) - 1
    return Links.of(graph.node[points], others, 1 / (ranks + _RANK_OFFSET), count)


def _are_overlapping(
    graph: KnnGraph, links: Links, cluster: np.ndarray, was_topic: np.ndarray
) -> np.ndarray:
    """Mark the nodes of the clusters that have links to others, or that were topics before."""
    label, is_noise = cluster + 1, cluster == NOISE
    linked, inside = (np.bincount(label, links.inside(each)) for each in (is_noise, label))
    is_topic = linked - inside > _PLAIN_LEAK * linked
    is_topic |= 2 * np.bincount(label, was_topic) > np.bincount(label)
    overlaps = is_topic[label] & ~is_noise
    if not overlaps.any():
        return overlaps
    # Among topics, what passes for noise may be a whole topic that is looser than most.
    spacing = np.bincount(graph.node, graph.traits[:, SPACING]) / np.diff(graph.starts)
    return overlaps | is_noise & (spacing <= np.quantile(spacing[overlaps], _LOOSEST))


def _evidence(region: Region, before: np.ndarray) -> Evidence:
    starts, ages = region.graph.starts, (region.ages + 1) * region.graph.weights
    ages = np.minimum(ages, _OLDEST * ages.mean())
    sums, ages = (np.add.reduceat(each, starts[:-1]) for each in (region.points, ages))
    return Evidence(np.diff(starts), sums, ages, before)


def _regrouped(
    links: Links, evidence: Evidence, fine_before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's main and fine topic."""
    size, before = evidence.size, evidence.before
    if 2 * np.count_nonzero(before != NOISE) > len(before):
        topic = _or_alone(before)
        resolution = links.resolution_of(topic)
        part = _or_alone(np.where(before != NOISE, fine_before, NOISE))
        part = _revised(links, part, size, _FINE * resolution)
    else:
        resolution = 1.0
        for _ in range(_ROUNDS):
            topic = links.communities(resolution)
            resolution = links.resolution_of(topic)
        part = links.communities(_FINE * resolution)
    part = renumbered(links.dissolved(part, np.bincount(part, size)[part] < _LEAST_STAYING))
    # Points are labelled by the nearest centre, so the nodes had better agree.
    nodes = (evidence.sums / size[:, None]).astype(np.float32)
    part = renumbered(Finder(evidence.means(part)).nearest(nodes)[0])

    middle = np.average(evidence.means(topic), 0, np.sqrt(np.bincount(topic, size)))
    topic = merge_topics(links, part, evidence, middle.astype(np.float32), resolution)
    topic_of, is_weak = np.zeros(part.max() + 1, np.int64), _are_weak(links, topic, evidence)
    topic_of[part] = topic
    part = links.dissolved(part, is_weak[topic])
    return topic_of[part], part


def _or_alone(labels: np.ndarray) -> np.ndarray:
    """Number the labels from 0, with one of its own for each node that has none."""
    return renumbered(np.where(labels == NOISE, labels.max() + 1 + np.arange(len(labels)), labels))


def _revised(links: Links, part: np.ndarray, size: np.ndarray, resolution: float) -> np.ndarray:
    """Tidy the last communities, and split or merge those for which that is plainly better."""
    inner = links.within(links.moved(part, resolution, _INERTIA))
    part = inner.communities(resolution / _HYSTERESIS)
    part = renumbered(inner.dissolved(part, np.bincount(part, size)[part] < LEAST_NEW))
    part = links.between(part).communities(resolution * _HYSTERESIS)[part]
    return links.moved(part, resolution, _INERTIA)


def _are_weak(links: Links, topic: np.ndarray, evidence: Evidence) -> np.ndarray:
    inside = np.bincount(topic, links.inside(topic)) / np.bincount(topic, links.degree)
    is_old = np.isin(np.arange(len(inside)), main_parts(evidence.before, topic)[1])
    least = _COHESION + _COHESION_POINTS / np.bincount(topic, evidence.size)
    return inside < least + _COHESION_MARGIN * np.where(is_old, -1, is_old.any())
