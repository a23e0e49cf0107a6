"""Cutting one dendrogram at three nested levels."""

from typing import NamedTuple

import numpy as np

from streamgas.clustering.cuts import cut, cut_into
from streamgas.clustering.dendrogram import Dendrogram
from streamgas.settings import LEVELS, ModelSettings

HANDFUL = 8  # clusters, at most, on the coarse level


class Cuts(NamedTuple):
    """The clusters of a dendrogram's leaves."""

    labels: dict[str, np.ndarray]  # by level, numbered from 0
    height: float  # of the cut at the published level


def cut_levels(dendrogram: Dendrogram, settings: ModelSettings) -> Cuts:
    """Cut at the linkage's own counts, or else across the longest branches.

    A count or height in `settings` decides the published level, and the others make way for it.

    >>> tree = np.array([[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 9.0, 4]])
    >>> cuts = cut_levels(Dendrogram(tree, 2, n_fine=4), ModelSettings(n_clusters=3))
    >>> [labels.tolist() for labels in cuts.labels.values()]
    [[0, 0, 1, 1], [0, 0, 1, 2], [0, 1, 2, 3]]
    """
    tree, threshold = dendrogram.tree, settings.distance_threshold
    if threshold is not None:
        published = cut(tree, height=threshold)
    main = dendrogram.n_clusters or int(cut(tree).max()) + 1
    own = dendrogram.n_coarse or _handful(tree, main), main, dendrogram.n_fine or main
    counts, place = np.minimum(own, len(tree) + 1), LEVELS.index(settings.level)
    if threshold is None:
        published = cut(tree, min(settings.n_clusters or int(counts[place]), len(tree) + 1))
    count = int(published.max()) + 1
    counts[:place], counts[place:] = counts[:place].clip(max=count), counts[place:].clip(min=count)
    counts[place] = count
    labels = {
        level: published if wanted == count else cut_into(tree, wanted)
        for level, wanted in zip(LEVELS, counts.tolist(), strict=True)
    }
    heights = np.sort(np.append(tree[:, 2], 0))
    around = np.append(heights, 1.1 * heights[-1])[len(heights) - count :][:2]
    return Cuts(labels, float(around.mean() if threshold is None else threshold))


def _handful(tree: np.ndarray, most: int) -> int:
    """Return the count, up to HANDFUL and `most`, whose cut crosses the longest branches."""
    if most <= HANDFUL:
        return most
    top = np.sort(tree[:, 2])[::-1][:HANDFUL]
    return 2 + int(np.argmax(top[:-1] - top[1:]))
