"""Finding the parameters in lines that are written without spaces, as Chinese or Thai is.

Each sign is a word to the reader, so a value is a stretch of them. A line is aligned with others
like it. A stretch is a parameter if what they have there begins and ends in many ways, which is
the accessor variety of Feng, Chen, Deng and Zheng (2004).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar
from unicodedata import category

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import extract

from streamgas.clustering.auto.strings.lexicon import is_deed, read_word
from streamgas.clustering.auto.strings.phrases import Group
from streamgas.neighbours.lines import Line
from streamgas.neighbours.patterns import PHRASE, Pattern

_FEW, _SEVERAL, _MANY = 3, 4, 8  # ways to begin and to end
_ALIGNED = 96  # lines with each one
_SIMILARITY, _LEAST_SIMILARITY = Indel.normalized_similarity, 0.4
_LONGEST_PART = 2  # signs
_LENIENCE = 2  # at first, since values that share a sign by chance are aligned amiss

_Item = TypeVar("_Item")
_Stretch = tuple[int, int]
_Fillers = dict[_Stretch, list[list[str]]]


def join_unspaced(groups: list[Group], lines: Sequence[Line]) -> list[Group]:
    """Join the groups, which come heaviest first, that differ in such parameters alone."""
    alive = dict(enumerate(groups))
    letters: dict[str, str] = {}

    def spelling(tokens: list[str]) -> str:
        return "".join(letters.setdefault(token, chr(len(letters) % 2**20)) for token in tokens)

    spelt = {
        number: spelling(group.tokens)
        for number, group in alive.items()
        if any(read_word(token).is_sign for token in group.tokens)
    }
    for number in list(spelt):
        if number not in spelt:
            continue
        head, own = alive[number], spelt.pop(number)
        near = extract(own, spelt, scorer=_SIMILARITY, limit=None, score_cutoff=_LEAST_SIMILARITY)
        fillers = _differences(own, [(text, alive[n].tokens) for text, _, n in _spread(near)])
        message = lines[head.members[0]].message
        stretches = _parameters(head.tokens, fillers, message, _LENIENCE)
        while stretches:
            tokens, fillers, found = _matching(head.tokens, stretches, {n: alive[n] for n in spelt})
            # Lines of other statements had a say. Those that match must bear it out by themselves.
            if (borne_out := _parameters(head.tokens, fillers, message)) == stretches:
                for other in found:
                    head.members.extend(alive.pop(other).members)
                    del spelt[other]
                alive[number] = Group(head.members, tokens)
                break
            stretches = borne_out
        spelt[number] = spelling(alive[number].tokens)
    return list(alive.values())


def _spread(near: list[_Item]) -> list[_Item]:
    """Thin out lines, the nearest first, but not to those alone: their values begin alike."""
    if len(near) <= _ALIGNED:
        return near
    return [
        near[place - 1] for place in np.unique(np.geomspace(1, len(near), _ALIGNED).astype(int))
    ]


def _differences(own: str, others: list[tuple[str, list[str]]]) -> _Fillers:
    """Return, for each stretch of a line in which others differ, what they have instead."""
    alignments = [Indel.opcodes(own, text).as_matching_blocks() for text, _ in others]
    support = Counter(at for blocks in alignments for a, _, n in blocks for at in range(a, a + n))
    fillers = defaultdict(list)
    for blocks, (_, tokens) in zip(alignments, others, strict=True):
        start, theirs = 0, 0
        for here, there, size in blocks:
            # A few signs that most lines lack are the same by chance.
            ends = [at for at in range(here, here + size) if 4 * (support[at] - 1) > len(others)]
            if size and not ends and size < _SEVERAL:
                continue
            lead = ends[0] - here if ends and size > 1 and ends[0] - here < _SEVERAL else 0
            if here + lead > start and there + lead > theirs:
                fillers[start, here + lead].append(tokens[theirs : there + lead])
            trail = here + size - 1 - ends[-1] if ends and here + size - ends[-1] < _SEVERAL else 0
            start, theirs = here + size - trail, there + size - trail
    return fillers


def _parameters(
    tokens: list[str], fillers: _Fillers, message: tuple[int, int], lenience: float = 1
) -> list[_Stretch]:
    """Choose the stretches that vary most, for as long as enough wording is left around them."""
    first, last = message if message[1] else (0, len(tokens))
    signs = [read_word(token).is_sign and category(token[0])[0] != "P" for token in tokens]
    variety = {
        (start, stop): min(
            len({tokens[start], *(filler[0] for filler in found)}),
            len({tokens[stop - 1], *(filler[-1] for filler in found)}),
        )
        for (start, stop), found in fillers.items()
        if 2 * sum(is_deed("".join(filler)) for filler in found) < len(found)
    }
    chosen: list[_Stretch] = []
    shared = sum(signs[first:last])
    for start, stop in sorted(variety, key=lambda s: (-variety[s], s[1] - s[0], s)):
        # One part of a name may vary more than another, yet the whole is the value.
        wholes = (
            (a, b)
            for (a, b), ways in variety.items()
            if a <= start < stop <= b <= a + stop - start + _LONGEST_PART
            and 2 * ways >= max(variety[start, stop], 2 * _SEVERAL)
        )
        start, stop = max(wholes, key=lambda s: (s[1] - s[0], variety[s]), default=(start, stop))
        if variety[start, stop] < _FEW or any(a <= stop and start <= b for a, b in chosen):
            continue
        size, left = stop - start, shared - sum(signs[start:stop])
        # Lines of different statements often end differently, so the end needs more evidence.
        is_inside = any(read_word(token).is_solid for token in tokens[stop:last])
        doubt = 1 + (not is_inside) / 2 + (variety[start, stop] < _SEVERAL) / 2
        if (
            3 * left >= 2 * doubt * size
            and lenience * variety[start, stop] * left >= _MANY * doubt * size
        ):
            chosen.append((start, stop))
            shared = left
    return sorted(chosen)


def _matching(
    tokens: list[str], stretches: list[_Stretch], others: dict[int, Group]
) -> tuple[list[str], _Fillers, list[int]]:
    """Return the pattern with these parameters, what fills them, and the groups that match it."""
    loose: list[str] = []
    places, done = [], 0
    for start, stop in stretches:
        loose += *tokens[done:start], PHRASE
        places.append(len(loose) - 1)
        done = stop
    pattern, fillers, found = Pattern([*loose, *tokens[done:]]), defaultdict(list), []
    for number, group in others.items():
        if (starts := pattern.align(group.tokens)) is not None:
            found.append(number)
            for stretch, place in zip(stretches, places, strict=True):
                fillers[stretch].append(group.tokens[starts[place] : starts[place + 1]])
    return list(pattern.tokens), fillers, found
