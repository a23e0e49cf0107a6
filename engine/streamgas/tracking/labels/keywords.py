"""The words that set each cluster's texts apart from those of the other clusters."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from streamgas.tracking.labels.ranking import best_of_each
from streamgas.tracking.labels.terms import overlap, terms_of, worth

_WORDS, _CANDIDATES = 5, 24
_RARE = 0.01  # a share of the texts below which a term is as good as absent
_LEAST_SCORE = 0.08  # of the best term's
_HELD = 2.0  # how much better than a word in the last label another must be, to replace it


class Keywords:
    """The terms of some `texts`, ready to be compared between any clusters of them."""

    def __init__(self, texts: Sequence[str]) -> None:
        terms = list(map(terms_of, texts))
        flat, lengths = list(chain.from_iterable(terms)), np.fromiter(map(len, terms), np.int64)
        self._terms = sorted(set(flat))
        self._numbers = {term: number for number, term in enumerate(self._terms)}
        self._worth = np.fromiter(map(worth, self._terms), float)
        starts = np.append(0, np.cumsum(lengths))
        places = np.arange(len(flat)) - np.repeat(starts[:-1], lengths)
        # One product then gives both how many texts have a term, and where in them it stands.
        entries = 1 + 1j * (places + 0.5) / np.repeat(lengths, lengths)
        columns = np.fromiter(map(self._numbers.__getitem__, flat), np.int64)
        self._matrix = csr_array((entries, columns, starts), (len(terms), len(self._terms)))

    def choose(self, clusters: np.ndarray, held: Sequence[Sequence[str]]) -> list[list[str]]:
        """Return a few words for each cluster, in the order in which its texts have them.

        `clusters` numbers each text's cluster from 0, or is -1. `held` has each cluster's last
        words. A term scores by its share of the cluster's texts, times the root of the log of how
        much rarer it is in the other clusters. Each of those counts alike, as does the noise.
        """
        count, rows = len(held), np.arange(len(clusters))
        groups = np.where(clusters < 0, count, clusters)
        members = csr_array((np.ones(len(rows)), (groups, rows)), (count + 1, len(rows)))
        found = (members @ self._matrix).tocoo()
        found.sum_duplicates()
        group, term, texts = found.row, found.col, found.data.real
        sizes = np.bincount(groups, minlength=count + 1)
        inside = texts / sizes[group]
        outside = (np.bincount(term, inside)[term] - inside) / max(np.count_nonzero(sizes) - 1, 1)
        contrast = np.sqrt(np.maximum(np.log((inside + _RARE) / (outside + _RARE)), _RARE))
        plain = (texts - 0.9) / sizes[group] * contrast * self._worth[term]  # once may be chance
        width, numbers = len(self._terms), self._numbers
        last = [c * width + numbers[w] for c, each in enumerate(held) for w in each if w in numbers]
        scores = np.where(np.isin(group.astype(np.int64) * width + term, last), _HELD, 1) * plain
        chosen = []
        for entries, old in zip(best_of_each(group, scores, count, _CANDIDATES), held, strict=True):
            places: dict[str, float] = {}
            least = _LEAST_SCORE * plain[entries].max(initial=0)
            for entry in entries:
                if len(places) == _WORDS or scores[entry] < least:
                    break
                word = self._terms[term[entry]]
                if old and word not in old and scores[entry] < _HELD * least:
                    continue
                if not any(overlap(word, other) for other in places):
                    places[word] = found.data[entry].imag / texts[entry]
            chosen.append(
                list(old) if {*old} == {*places} else sorted(places, key=places.__getitem__)
            )
        return chosen
