"""Communities in a graph, by modularity and the Louvain method (Blondel and others, 2008)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamgas._native.compiling import kernel

_MOST_SWEEPS = 20
_LEAST_LEAK = 1e-3  # of the links, so that the resolution stays finite


class Links(NamedTuple):
    """A symmetric weighted graph. Its `degree` may count links that `matrix` leaves out."""

    matrix: csr_array
    degree: np.ndarray

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, weights: np.ndarray, count: int) -> "Links":
        """Return the graph of `count` vertices with these links, each of which goes both ways."""
        matrix = csr_array((weights, (first, second)), shape=(count, count))
        matrix = matrix + matrix.T
        return cls(matrix, matrix.sum(axis=1))

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the two vertices of each entry of the matrix."""
        starts = self.matrix.indptr
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts)), self.matrix.indices

    def among(self, is_kept: np.ndarray) -> "Links":
        """Return the graph of the marked vertices alone."""
        matrix = self.matrix[is_kept][:, is_kept]
        return Links(matrix, matrix.sum(axis=1) + 1e-9)

    def within(self, labels: np.ndarray) -> "Links":
        """Return the graph without the links between different labels."""
        first, second = self.ends()
        matrix = self.matrix.copy()
        matrix.data *= labels[first] == labels[second]
        matrix.eliminate_zeros()
        return Links(matrix, self.degree)

    def between(self, labels: np.ndarray) -> "Links":
        """Return the graph in which each label, from 0, is one vertex."""
        (first, second), count = self.ends(), labels.max() + 1
        matrix = csr_array(
            (self.matrix.data, (labels[first], labels[second])), shape=(count, count)
        )
        return Links(matrix, np.bincount(labels, self.degree))

    def inside(self, labels: np.ndarray) -> np.ndarray:
        """Return for each vertex the weight of its links to those with the same label."""
        first, second = self.ends()
        weights = self.matrix.data * (labels[first] == labels[second])
        return np.bincount(first, weights, len(labels))

    def moved(self, labels: np.ndarray, resolution: float, inertia: float = 0.0) -> np.ndarray:
        """Move each vertex to its best community, if that gains over `inertia` of its degree."""
        matrix, labels = self.matrix, labels.astype(np.int64)
        starts, others = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        _move(starts, others, matrix.data, self.degree, labels, float(resolution), float(inertia))
        return np.unique(labels, return_inverse=True)[1]

    def communities(self, resolution: float) -> np.ndarray:
        """Return labels of high modularity. A higher resolution gives smaller communities.

        >>> first, second = np.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]]).T
        >>> Links.of(first, second, np.ones(7), 6).communities(1.0)
        array([0, 0, 0, 1, 1, 1])
        """
        labels = self.moved(np.arange(len(self.degree)), resolution)
        if labels.max() + 1 == len(labels):
            return labels
        return self.moved(self.between(labels).communities(resolution)[labels], resolution)

    def dissolved(self, labels: np.ndarray, is_weak: np.ndarray) -> np.ndarray:
        """Move each vertex that is marked as weak to the best linked community of the others."""
        (first, second), labels, is_weak = self.ends(), labels.copy(), is_weak.copy()
        while len(rows := np.flatnonzero(is_weak[first] & ~is_weak[second])):
            ties = csr_array((self.matrix.data[rows], (first[rows], labels[second[rows]]))).tocoo()
            order = np.argsort(ties.data, kind="stable")
            labels[ties.row[order]], is_weak[ties.row] = ties.col[order], False
        return labels

    def resolution_of(self, labels: np.ndarray) -> float:
        """Return the resolution at which modularity is these labels' likelihood (Newman, 2016)."""
        shares = np.bincount(labels, self.degree) / self.degree.sum()
        chance = shares @ shares
        inside = min(self.inside(labels).sum() / self.degree.sum(), 1 - _LEAST_LEAK)
        if inside <= chance:
            return 1.0
        rate_in, rate_out = inside / chance, (1 - inside) / (1 - chance)
        return float((rate_in - rate_out) / np.log(rate_in / rate_out))


@kernel
def _move(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    degree: np.ndarray,
    labels: np.ndarray,
    resolution: float,
    inertia: float,
) -> None:
    volume, linked, total = np.zeros(len(labels)), np.zeros(len(labels)), 1e-300
    for vertex in range(len(labels)):
        volume[labels[vertex]] += degree[vertex]
        total += degree[vertex]
    for _ in range(_MOST_SWEEPS):
        moves = 0
        for vertex in range(len(labels)):
            near, own = range(starts[vertex], starts[vertex + 1]), labels[vertex]
            for link in near:
                linked[labels[others[link]]] += weights[link] * (others[link] != vertex)
            volume[own] -= degree[vertex]
            price = resolution * degree[vertex] / total
            best, most = own, linked[own] - price * volume[own] + (inertia + 1e-9) * degree[vertex]
            for link in near:
                label = labels[others[link]]
                if linked[label] - price * volume[label] > most:
                    best, most = label, linked[label] - price * volume[label]
            for link in near:
                linked[labels[others[link]]] = 0
            labels[vertex] = best
            volume[best] += degree[vertex]
            moves += best != own
        if moves == 0:
            break
