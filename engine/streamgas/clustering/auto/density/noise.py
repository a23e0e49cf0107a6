"""Telling the groups that are clusters from those that are background, or a cluster's fringe."""

import numpy as np
from scipy.sparse import csr_array

from streamgas.clustering.auto.density import knn_graph as k
from streamgas.clustering.auto.density.knn_graph import KnnGraph, log_radius
from streamgas.clustering.auto.density.merging import SURE

GROUP_FEATURES = (
    "width", "size", "weight", "share", "flatness", "outer_flatness", "density_variation",
    "fall_from_peak", "outward_near_links", "outward_links", "inward_links", "contrast",
    "isolation", "sparseness", "denser_share", "extent_in_spacings", "share_of_extent",
    "share_of_box", "doubt", "groups_touched", "above_box_30", "above_box_60", "above_box_90",
    "box_variation", "box_flatness", "box_stray_share",
)  # fmt: skip
_NEAR_RANK = 5


def describe_groups(
    graph: KnnGraph, label: np.ndarray, borders: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """Return the GROUP_FEATURES of each group, given each point's group as `label`.

    `borders` holds the pairs of groups that touch, and `logits` how surely each pair is apart.
    """
    size, mass = np.bincount(label), np.bincount(label, graph.weights)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(label, values) / size

    radius, spacing = mean(graph.traits[:, k.RADIUS]), mean(graph.traits[:, k.SPACING])
    dimensions = 1 / np.maximum(mean(graph.traits[:, k.FLATNESS]), k.LEAST_FLATNESS)
    variance = np.maximum(mean(graph.traits[:, k.RADIUS_SQUARED]) - radius**2, 0)
    peak = np.full(len(size), np.inf)
    np.minimum.at(peak, label, graph.traits[:, k.RADIUS])

    targets = label[graph.neighbours]
    points, ranks = np.nonzero(targets != label[:, None])
    sources, others = label[points], graph.neighbours[points, ranks]
    outward = np.bincount(sources, minlength=len(size))
    rise = graph.traits[others, k.RADIUS] - radius[sources]
    nearest_other = graph.distances[:, -1].copy()
    nearest_other[points[::-1]] = graph.distances[points[::-1], ranks[::-1]]

    order = np.argsort(radius)
    denser = np.empty(len(size))
    denser[order] = (np.cumsum(mass[order]) - mass[order]) / mass.sum()
    usual = radius[order[np.searchsorted(denser[order], 0.5, side="right") - 1]]
    extents = _log_extents(graph.points, label)
    whole_extent = _log_extents(graph.points, np.zeros_like(label))[0]
    doubt = np.full(len(size), SURE)
    np.minimum.at(doubt, borders.ravel(), np.repeat(logits, 2))

    *levels, box_flatness = graph.background
    probed_label = label[graph.probed]
    columns = [
        np.log(graph.points.shape[1]),
        np.log(size),
        np.log(mass / size),
        np.log(np.maximum(mass / mass.sum(), 0.01)),  # below that, share must not matter
        np.log(dimensions),
        np.arcsinh(mean(graph.traits[:, k.OUTER_FLATNESS]) * dimensions),
        np.arcsinh(np.sqrt(variance) * dimensions),
        np.arcsinh((radius - peak) * dimensions),
        np.sqrt(np.bincount(sources, ranks < _NEAR_RANK, len(size)) / size / _NEAR_RANK),
        np.sqrt(outward / size / targets.shape[1]),
        np.log((np.bincount(label[others], minlength=len(size)) + 1) / (outward + 1)),
        np.arcsinh(np.bincount(sources, rise, len(size)) / np.maximum(outward, 1) * dimensions),
        np.arcsinh(mean(np.log(nearest_other + k.TINY) - log_radius(graph.distances, 3))),
        np.arcsinh(radius - usual),
        denser,
        np.arcsinh(extents - spacing),
        np.maximum(extents - whole_extent, -4),
        np.sqrt(np.bincount(probed_label, minlength=len(size)) / len(probed_label)),
        np.arcsinh(doubt),
        np.log1p(np.bincount(borders.ravel(), minlength=len(size))),
        *(np.arcsinh((level - radius) * dimensions) for level in levels),
        np.arcsinh((levels[2] - levels[0]) * np.median(dimensions[label])),
        np.log(box_flatness * np.median(dimensions[label])),
        np.mean(size[probed_label] < _NEAR_RANK),
    ]
    return np.column_stack(np.broadcast_arrays(*columns))


def _log_extents(points: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Return the log of each group's root mean square distance from its mean."""
    size = np.bincount(label)
    members = csr_array((1 / size[label], (label, np.arange(len(label)))))
    offsets = points - (members @ points)[label]
    squares = np.bincount(label, np.einsum("ij,ij->i", offsets, offsets))
    return np.log(squares / size + k.TINY**2) / 2
