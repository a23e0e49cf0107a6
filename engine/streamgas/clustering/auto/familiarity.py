"""Where a gas of vectors has had points before, so that only those elsewhere count as new."""

import numpy as np

from streamgas.clustering.auto.state import NodeState
from streamgas.clustering.graph import NOISE
from streamgas.clustering.novelty import Familiar
from streamgas.gas.snapshot import Snapshot
from streamgas.spaces import NumericSpace

_MARGIN = 1.2
_FALSE_ALARMS = 0.0007  # of the points of a steady stream
_MOST_POINTS = 2048  # of the latest, whose isolation is measured among topics
_MOST_LONE = 256  # nodes whose isolation is measured
_LONE_POINTS = 2  # that such a node keeps, at most


def familiar_ground(
    snapshot: Snapshot,
    space: NumericSpace,
    reach: np.ndarray,
    current: np.ndarray,
    state: NodeState,
) -> Familiar:
    """Describe the nodes that are not among the `current` ones, and the spacing of the noise."""
    dormant = np.setdiff1d(np.arange(len(reach)), current, assume_unique=True)
    points = space.rounded(snapshot.space.decode(snapshot.nodes[dormant])) if len(dormant) else ()
    if 2 * snapshot.mass @ state.overlaps > snapshot.mass.sum():
        return Familiar(points, reach[dormant], 0.0, _spacing_of_topics(snapshot, space))
    spacing = _spacing(snapshot, space, state.cluster != NOISE)
    return Familiar(points, reach[dormant], _MARGIN, spacing)


def _spacing_of_topics(snapshot: Snapshot, space: NumericSpace) -> float:
    """Return how far all but a very few points lie from the nodes that did not learn from them.

    Among topics all distances are much alike, and a node's reach takes in nearly any point.
    """
    sample = snapshot.sample.take(np.argsort(snapshot.sample.age)[:_MOST_POINTS])
    nodes, points = (space.recode(each, snapshot.space) for each in (snapshot.nodes, sample.points))
    gaps = _gaps(points, sample.node, nodes, space)
    return max(float(np.quantile(gaps, 1 - _FALSE_ALARMS)), space.grain)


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
    gaps = np.sort(_gaps(nodes[lone], lone, nodes, space))
    return _MARGIN * float(gaps[-1 - int(allowed / weight * len(gaps))])


def _gaps(
    points: np.ndarray, own: np.ndarray, nodes: np.ndarray, space: NumericSpace
) -> np.ndarray:
    """Return each point's distance to the nearest node but its `own`."""
    nearest, lengths = np.empty(len(points), np.int64), np.einsum("ij,ij->i", nodes, nodes)
    for rows in np.array_split(np.arange(len(points)), len(points) * len(nodes) // 2**21 + 1):
        squares = lengths - 2 * points[rows] @ nodes.T
        squares[np.arange(len(rows)), own[rows]] = np.inf
        nearest[rows] = squares.argmin(axis=1)
    return np.linalg.norm(points - nodes[nearest], space.power, axis=1)
