"""Hierarchies over weighted points. Every method gives SciPy's linkage matrix."""

from streamgas.hierarchy.cuts import cut
from streamgas.hierarchy.distances import EARTH_RADIUS_KM, centroid, embed, pairwise
from streamgas.hierarchy.scores import validity
from streamgas.hierarchy.trees import build_tree, linkage

__all__ = [
    "EARTH_RADIUS_KM",
    "build_tree",
    "centroid",
    "cut",
    "embed",
    "linkage",
    "pairwise",
    "validity",
]
