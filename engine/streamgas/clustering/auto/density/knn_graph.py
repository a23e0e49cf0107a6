"""The kept points as a graph of nearest neighbours, with the density around each."""

from typing import NamedTuple

import numpy as np

from streamgas.neighbours.knn import nearest_neighbours

NEIGHBOURS = 24
TINY = 1e-15  # stands in for a distance of 0 under a logarithm
LEAST_FLATNESS = 0.02  # so that no estimate has more than 50 dimensions
BACKGROUND_QUANTILES = (30, 60, 90)
_PROBES = 256
_BOX_QUANTILE = 0.002
# Columns of KnnGraph.traits, which a group of points averages. Radii are logarithms.
(
    RADIUS,  # to the 8th neighbour, as it would be if every point had been kept
    RADIUS_SQUARED,
    SMOOTH_RADIUS,  # the same from the 16th neighbour, averaged over those neighbours
    SPACING,  # to the 8th neighbour among the kept points
    FLATNESS,  # one over the number of dimensions that the near neighbours fill
    OUTER_FLATNESS,  # the same for the farther neighbours
    EVENNESS,  # lower where points keep their distance, as on a grid
    WEIGHT,
) = range(8)


class KnnGraph(NamedTuple):
    """Distinct points in order of their node, and each one's neighbours, the nearest first.

    Probes are places spread evenly over the box that holds nearly all the points. If there is an
    even background of noise, they look just like the places of its own points.
    """

    points: np.ndarray
    weights: np.ndarray  # how many of the stream's points each stands for
    node: np.ndarray
    starts: np.ndarray  # where each node's points begin, and then their number
    neighbours: np.ndarray
    distances: np.ndarray
    traits: np.ndarray
    probed: np.ndarray  # the point that is nearest to each probe
    background: np.ndarray  # the probes' radii at the BACKGROUND_QUANTILES, then their flatness


def knn_graph(points: np.ndarray, weights: np.ndarray, node: np.ndarray) -> KnnGraph:
    """Link at least two points. `node` must not fall, and must skip no number."""
    found = nearest_neighbours(points, np.vstack([points, _probes(points)]), NEIGHBOURS + 1)
    rows, probe_rows = np.split(found.rows, [len(points)])
    neighbours, distances = rows[:, 1:].copy(), found.distance[: len(points), 1:].copy()
    at = {rank: log_radius(distances, rank) for rank in (1, 2, 4, 8, 16, NEIGHBOURS)}
    flatness = (at[8] - at[2]) / np.log(8 / 2)
    # Among w times as many points in d dimensions, a neighbour is the d-th root of w nearer.
    shrinkage = np.median(flatness) * np.log(weights[rows[:, :9]].mean(axis=1))
    radius = at[8] - shrinkage
    traits = np.column_stack(
        [
            radius,
            radius**2,
            (at[16] - shrinkage)[rows[:, :17]].mean(axis=1),
            at[8],
            flatness,
            (at[NEIGHBOURS] - at[8]) / np.log(NEIGHBOURS / 8),
            np.minimum(at[4] - at[1], 3),
            weights,
        ]
    )
    starts = np.searchsorted(node, np.arange(node[-1] + 2))
    inner, outer = (log_radius(found.distance[len(points) :], rank) for rank in (2, 8))
    probed = probe_rows[:, 0].copy()
    levels = np.percentile(outer - shrinkage[probed], BACKGROUND_QUANTILES)
    background = np.append(levels, max(np.mean(outer - inner) / np.log(8 / 2), 1e-3))
    return KnnGraph(
        points, weights, node, starts, neighbours, distances, traits, probed, background
    )


def reweighted(graph: KnnGraph, factors: np.ndarray) -> KnnGraph:
    """Return the graph as it would be if each point stood for so many times more."""
    traits = graph.traits.copy()
    traits[:, RADIUS] -= np.median(traits[:, FLATNESS]) * np.log(factors)
    traits[:, RADIUS_SQUARED] = traits[:, RADIUS] ** 2
    return graph._replace(weights=graph.weights * factors, traits=traits)


def log_radius(distances: np.ndarray, rank: int) -> np.ndarray:
    """Return the log of the distance to the neighbour of this rank, or to the last there is."""
    return np.log(distances[:, min(rank, distances.shape[1]) - 1].astype(np.float64) + TINY)


def _probes(points: np.ndarray) -> np.ndarray:
    some = points[:: len(points) // (8 * _PROBES) + 1]
    low, high = np.quantile(some, [_BOX_QUANTILE, 1 - _BOX_QUANTILE], axis=0)
    return np.random.default_rng(0).uniform(low, high, (_PROBES, len(low))).astype(np.float32)
