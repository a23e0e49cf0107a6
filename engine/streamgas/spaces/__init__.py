"""The spaces that points live in: one for each kind of point.

Code outside this package never asks what kind a point is. It asks its `Space` to do the work.
"""

from streamgas.spaces.base import NearestSearch, Points, Space
from streamgas.spaces.numeric import NumericSpace
from streamgas.spaces.sentences import SemanticSpace
from streamgas.spaces.sphere import CosineSpace, HaversineSpace
from streamgas.spaces.strings import StringSpace
from streamgas.spaces.vectors import EUCLIDEAN, VectorSpace

__all__ = [
    "EUCLIDEAN",
    "NearestSearch",
    "NumericSpace",
    "Points",
    "Space",
    "StringSpace",
    "space_for",
]

_SPACES: dict[str, type[Space]] = {
    "euclidean": VectorSpace,
    "manhattan": VectorSpace,
    "chebyshev": VectorSpace,
    "minkowski": VectorSpace,
    "cosine": CosineSpace,
    "haversine": HaversineSpace,
    "edit": StringSpace,
    "semantic": SemanticSpace,
}


def space_for(metric: str, p: float = 2.0, scale: str = "auto") -> Space:
    """Return a space that has seen no points yet. The arguments are the settings of those names.

    >>> space_for("manhattan").distances([[0, 0]], [[3, 4], [1, 0]])
    array([[7., 1.]])
    >>> space_for("edit").distances(["gas"], ["gaps"])
    array([[0.25]])
    """
    return _SPACES[metric](metric, float(p), scale)
