"""A weighted neighbour graph, and its minimum cuts by METIS."""

from typing import NamedTuple

import numpy as np
import pymetis
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

# METIS counts imbalance in thousandths: either half keeps a quarter of the nodes, as in the paper.
_IMBALANCE = 500
_ATTEMPTS = 3
_WEIGHT_STEPS = 100_000


class Bisector(NamedTuple):
    """The edges that a minimum cut crosses, and the nodes on one side of it."""

    side: np.ndarray
    weight: float
    edges: int


class Graph(NamedTuple):
    """Every edge in both directions, sorted by source."""

    size: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def within(self, inside: np.ndarray) -> "Graph":
        """Return the graph among the nodes of a mask, numbered afresh in the same order."""
        number, kept = np.cumsum(inside) - 1, inside[self.sources] & inside[self.targets]
        ends = number[self.sources[kept]], number[self.targets[kept]]
        return Graph(int(number[-1]) + 1, *ends, self.weights[kept])

    def components(self) -> np.ndarray:
        matrix = csr_array((self.weights, self.targets, self._starts()), (self.size, self.size))
        return connected_components(matrix, connection="strong")[1]

    def bisect(self, seed: int) -> Bisector:
        """Return the lightest cut that METIS finds into two roughly equal parts."""
        side = np.arange(self.size) < self.size // 2
        if self.size > 2 and len(self.weights):
            whole = np.ceil(self.weights * (_WEIGHT_STEPS / self.weights.max())).astype(np.int64)
            parts = pymetis.part_graph(
                2,
                pymetis.CSRAdjacency(self._starts(), self.targets),
                eweights=whole,
                options=pymetis.Options(seed=seed % 2**31, ufactor=_IMBALANCE, ncuts=_ATTEMPTS),
            )
            found = np.asarray(parts.vertex_part) > 0
            if found.any() and not found.all():
                side = found
        crossing = self.weights[side[self.sources] & ~side[self.targets]]
        return Bisector(side, float(crossing.sum()), len(crossing))

    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.sources, np.arange(self.size + 1))
