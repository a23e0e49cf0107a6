"""Grouping noisy copies, such as DNA reads or misspelt names, in which nothing need recur."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from streamgas.clustering.auto.strings.lexicon import is_unspaced_phrase
from streamgas.clustering.classical.agglomerative import agglomerate
from streamgas.neighbours.edit_distance import edit_distances, paired_distances, within_edits
from streamgas.neighbours.masking import MASK
from streamgas.spaces import space_for

_PROBES = 48
_RELATED = 0.8  # of the distance that chance gives
_ONE_WORD = 0.8  # of a string's length
_TYPO_RATIO = 16
_LEAST_SHARE = 0.005  # on both sides of a merge, for it to bear on the cut
_GRAIN = 0.05  # below about this, a ratio of distances says little


def miscopied_share(forms: Sequence[str], mass: np.ndarray) -> float:
    """Return the share of the mass that looks like a miscopy, not like a line with new values."""
    counts: defaultdict[str, float] = defaultdict(float)
    for form, weight in zip(forms, mass.tolist(), strict=True):
        for word in form.split(" "):
            counts[word] += weight
    verdicts = [
        _has_relative(probe, forms)
        if max(map(len, forms[probe].split(" "))) >= _ONE_WORD * len(forms[probe])
        else _has_typo(forms[probe], counts) or _is_miswritten(probe, forms, mass)
        for probe in _probes(mass).tolist()
    ]
    return float(np.mean(verdicts))


def copies_tree(forms: list[str], mass: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the average linkage tree of the weighted strings, and a height to cut it at.

    The height lies in the widest gap between merges, below the distance of unrelated strings.
    """
    tree = agglomerate(forms, mass, "average", space_for("edit"))
    sizes, heights = mass.tolist(), []
    for left, right, height, _ in tree.tolist():
        sides = sizes[int(left)], sizes[int(right)]
        sizes.append(sum(sides))
        if min(sides) >= _LEAST_SHARE * mass.sum():
            heights.append(height)
    noise = np.median(tree[tree[:, 0] < len(forms), 2])
    chance = max(_chance(forms, mass), noise)
    levels = np.sort(np.clip([noise, *heights, chance], noise, chance))
    gap = np.diff(np.log(levels + _GRAIN)).argmax()
    return tree, float(levels[gap] + 0.6 * (levels[gap + 1] - levels[gap]))


def _probes(mass: np.ndarray) -> np.ndarray:
    """Return nodes spread evenly over the mass."""
    return np.searchsorted(np.cumsum(mass), (np.arange(_PROBES) + 0.5) / _PROBES * mass.sum())


def _chance(forms: Sequence[str], mass: np.ndarray) -> float:
    """Return the usual distance between unrelated strings of this alphabet and length."""
    strings = [forms[probe] for probe in _probes(mass)]
    return float(np.median(paired_distances(strings, [other[::-1] for other in strings[::-1]])))


def _has_relative(index: int, forms: Sequence[str]) -> bool:
    """Tell whether another string is nearer than any is to its reverse, which stands for chance."""
    own, strange = edit_distances([forms[index], forms[index][::-1]], forms)
    own[index] = strange[index] = np.inf
    return bool(own.min() < _RELATED * strange.min())


def _is_miswritten(index: int, forms: Sequence[str], mass: np.ndarray) -> bool:
    """Tell whether a phrase without spaces is a sign or so from a far commoner or rarer one."""
    if not is_unspaced_phrase(forms[index]):
        return False
    near = within_edits(forms[index], forms, len(forms[index]) // 4)
    return bool(mass[near].max() >= _TYPO_RATIO * mass[near].min())


def _has_typo(form: str, counts: dict[str, float]) -> bool:
    """Tell whether one of its words is a single edit from a far commoner word."""
    vocabulary = list(counts)
    return any(
        counts[vocabulary[other]] >= _TYPO_RATIO * counts[word]
        for word in form.split(" ")
        if len(word) > 3 and MASK not in word
        for other in within_edits(word, vocabulary, 1)
    )
