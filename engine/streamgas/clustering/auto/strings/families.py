"""Grouping templates into families, by the words that they share."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from streamgas.clustering.auto.strings.lexicon import read_word
from streamgas.clustering.classical.agglomerative import agglomerate
from streamgas.clustering.dendrogram import Dendrogram
from streamgas.clustering.levels import HANDFUL

_WIDTH = 256  # columns that the terms are hashed into
_TERM = re.compile(r"[^\W\d_]+")


def family_tree(templates: Sequence[Sequence[str]]) -> Dendrogram:
    """Return Ward's tree over the templates' tokens, with heights up to 1, and a count of families.

    Each template counts once whatever its traffic, so families change only when templates do.
    """
    terms = list(map(_terms, templates))
    having = Counter(term for each in terms for term in each)
    vectors = np.zeros((len(terms), _WIDTH))
    for vector, own in zip(vectors, terms, strict=True):
        for term in own:
            code = zlib.crc32(term.encode("utf-8", "surrogatepass"))
            # A term says most about kinship if some templates have it, but far from all.
            weight = math.log(0.5 + having[term]) * math.log(1.1 * len(terms) / having[term])
            vector[code % _WIDTH] += weight if code & _WIDTH else -weight
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    tree = agglomerate(vectors, np.ones(len(terms)), "ward")
    tree[:, 2] /= tree[:, 2].max(initial=0) + 1e-9
    if len(terms) <= 3:
        return Dendrogram(tree, len(terms))
    most = min(HANDFUL, len(terms) // 2)
    heights, least = tree[::-1, 2][:most], min(3, most)
    return Dendrogram(
        tree, least + int(np.argmin(heights[least - 1 :] / (heights[least - 2 : -1] + 1e-9)))
    )


def _terms(tokens: Sequence[str]) -> list[str]:
    words = _TERM.findall(" ".join(tokens).lower())
    pairs = [a + b for a, b in pairwise(words) if read_word(a).is_sign and read_word(b).is_sign]
    return sorted({*pairs, *(word for word in words if len(word) > 1)})
