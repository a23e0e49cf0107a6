"""The `auto` linkage from end to end."""

from typing import NamedTuple

import numpy as np

from streamgas.density.merging import Judge, merge
from streamgas.density.network import trained
from streamgas.density.reach import measure_reach
from streamgas.density.terrain import map_terrain
from streamgas.density.tree import components, grow_tree
from streamgas.placement import Placement
from streamgas.settings import ModelSettings

# Log odds in favour of the last update, so that doubt makes no events.
_STAY_APART, _STAY_TOGETHER = 2.5, 1.25
_CLUMP = 0.5  # of the noise's spacing


class DensityTree(NamedTuple):
    clusters: np.ndarray  # by node, from 0; -1 for noise
    reach: np.ndarray
    leaves: np.ndarray
    tree: np.ndarray


def link_by_density(
    placement: Placement, before: np.ndarray, trust: float, settings: ModelSettings
) -> DensityTree:
    """`before` gives each node's cluster in the last update, and `trust` how many points
    stood behind that for each point now.
    """
    terrain = map_terrain(placement.points, placement.owner, settings)
    before = np.unique(np.append(before, -1), return_inverse=True)[1][placement.owner]
    leaf_count, used = len(terrain.leaves), terrain.leaf_of >= 0
    judge = _judge(before, trust)
    merges, borders = merge(terrain.web, terrain.leaf_of, leaf_count, terrain.least_size, judge)

    group = components(merges, leaf_count)
    group_of_point = group[terrain.leaf_of[used]]
    sizes = np.bincount(group_of_point)
    # A point that was in a cluster counts twice, so that one at the limit does not flicker.
    counts = sizes + np.bincount(group_of_point, before[used] > 0) >= terrain.least_size
    if terrain.is_noise.any():  # what is no denser than the noise is a chance clump of it
        radii = np.log(terrain.web.radius)
        background = np.median(radii[terrain.is_noise]) + np.log(_CLUMP)
        is_clump = np.bincount(group_of_point, radii[used]) > background * sizes
        counts &= ~is_clump | (sizes > terrain.is_noise.sum())
    counts[sizes.argmax()] = True
    stays = counts[group]
    clusters = np.full(len(placement.nodes), -1)
    clusters[terrain.leaves[stays]] = (np.cumsum(counts) - 1)[group[stays]]

    positions = terrain.web.points[np.unique(placement.owner, return_index=True)[1][terrain.leaves]]
    tree = grow_tree(merges, borders, stays, positions, np.bincount(terrain.leaf_of[used]))
    reach = measure_reach(placement, terrain, settings)
    return DensityTree(clusters, reach, terrain.leaves[stays], tree)


def _judge(before: np.ndarray, trust: float) -> Judge:
    """`before` numbers each point's last cluster from 1, with 0 for none."""
    stay_apart = _STAY_APART * min(2 * trust, 1)
    # When a change elsewhere cuts the memory short, few points must not undo what many showed.
    stay_together = _STAY_TOGETHER * min(2 * trust, max(trust, 1), 3)
    network, kinds = trained("border"), int(before.max()) + 1

    def judge(measures: np.ndarray, small: np.ndarray, large: np.ndarray) -> float:
        odds = float(network.odds(measures[None])[0])
        if kinds == 1:
            return odds
        left = np.bincount(before[small], minlength=kinds)[1:] / len(small)
        right = np.bincount(before[large], minlength=kinds)[1:] / len(large)
        together = left @ right
        apart = left.sum() * right.sum() - together
        return odds + float(stay_apart * apart - stay_together * together)

    return judge
