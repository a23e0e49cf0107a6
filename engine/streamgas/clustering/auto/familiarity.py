"""Where a gas of vectors has had points before, so that only those elsewhere count as new."""

import numpy as np

from streamgas.clustering.novelty import Familiar
from streamgas.gas.snapshot import Snapshot
from streamgas.neighbours.knn import nearest_neighbours
from streamgas.spaces import NumericSpace

_MARGIN = 1.2
_FALSE_ALARMS = 0.0007  # of the points of a steady stream
_MOST_LONE = 256  # nodes whose isolation is measured
_LONE_POINTS = 2  # that such a node keeps, at most


def familiar_ground(
    snapshot: Snapshot,
    space: NumericSpace,
    reach: np.ndarray,
    current: np.ndarray,
    is_member: np.ndarray,
) -> Familiar:
    """Describe the nodes that are not among the `current` ones, and the spacing of the noise."""
    dormant = np.setdiff1d(np.arange(len(reach)), current, assume_unique=True)
    points = space.rounded(snapshot.space.decode(snapshot.nodes[dormant])) if len(dormant) else ()
    return Familiar(points, reach[dormant], _MARGIN, _spacing(snapshot, space, is_member))


def _spacing(snapshot: Snapshot, space: NumericSpace, is_member: np.ndarray) -> float:
    """Return how far from every node the stream's points fall, all but a very few.

    A node of a point or two lies as far from the others as those points did when they came. Such
    nodes also stand for the strays that the gas had no room to keep.
    """
    kept = np.bincount(snapshot.sample.node, minlength=len(is_member))
    lone = np.flatnonzero((kept > 0) & ((kept <= _LONE_POINTS) | ~is_member))
    weight = snapshot.mass[lone].sum() + snapshot.stray_mass
    allowed = _FALSE_ALARMS * (snapshot.mass.sum() + snapshot.stray_mass) + 1
    if weight <= allowed or not len(lone) or len(is_member) < 2:
        return 0.0
    lone = lone[:: len(lone) // _MOST_LONE + 1]
    nodes = space.recode(snapshot.nodes, snapshot.space)
    others = nodes[nearest_neighbours(nodes, nodes[lone], 2).rows[:, 1]]
    gaps = np.sort(np.linalg.norm(nodes[lone] - others, space.power, axis=1))
    return _MARGIN * float(gaps[-1 - int(allowed / weight * len(gaps))])
