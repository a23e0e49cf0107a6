"""Grouping lines that one statement printed: those that differ only in their parameters.

A word is taken for a parameter on evidence. Its spelling may give it away, as in `user=bob`.
Otherwise, the more values it takes among lines that are otherwise the same, the less else those
lines need to share.
"""

from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from types import SimpleNamespace

import numpy as np

from streamgas.clustering.auto.strings.lexicon import Word, read_word
from streamgas.clustering.auto.strings.phrases import Group, join_by_outline, widen
from streamgas.clustering.auto.strings.unspaced import join_unspaced
from streamgas.neighbours.lines import Line
from streamgas.neighbours.masking import MASK
from streamgas.neighbours.patterns import ANY, is_bare_value

_SEVERAL, _MANY = 4, 8  # distinct values
_RARE = 3.0  # lines
_MOST_COMPARED = 256  # with one line at a time


def find_groups(lines: Sequence[Line], mass: np.ndarray) -> list[Group]:
    """Group lines, whose forms are distinct, by template. `mass` tells how common each is."""
    words = [line.form.split(" ") for line in lines]
    tables, found = defaultdict(list), []
    for index in np.argsort(-mass, kind="stable").tolist():
        if len(words[index]) == 1 and not read_word(words[index][0]).key.endswith(("=", '":')):
            found.append(Group([index], words[index]))
        else:
            tables[lines[index].kept, len(words[index]), lines[index].message].append(index)
    by_kept: defaultdict[int, list[Group]] = defaultdict(list)
    for (kept, _, message), indices in tables.items():
        if len(indices) == 1:
            by_kept[kept].append(Group(indices, _tokens([words[indices[0]]])))
        else:
            by_kept[kept] += _Table(indices, words, mass, message).generalise()
    for groups in by_kept.values():
        groups.sort(key=lambda group: -mass[group.members].sum())
        found += widen(join_unspaced(join_by_outline(groups), lines), lines)
    return found


def _tokens(lines: list[list[str]]) -> list[str]:
    """Return the pattern of lines of one length. What follows a key is a parameter in any case."""
    tokens = []
    for word, *others in map(set, zip(*lines, strict=True)):
        if others:
            start = commonprefix([word, *others])  # noqa: RUF071
            tokens.append(start[: 1 + max(map(start.rfind, "=:\"'([{<"))] + ANY)
        else:
            key = read_word(word).key
            is_pair = key and key != word and (MASK not in word or is_bare_value(word[len(key) :]))
            tokens.append(key + ANY if is_pair else word)
    return tokens


class _Table:
    """Lines of one length, heaviest first, as rows of word numbers that grow into templates."""

    def __init__(
        self,
        indices: list[int],
        words: Sequence[list[str]],
        mass: np.ndarray,
        message: tuple[int, int],
    ) -> None:
        numbers = {MASK: 0}
        self._rows = np.array(
            [[numbers.setdefault(w, len(numbers)) for w in words[index]] for index in indices]
        )
        self._words, self._message = words, slice(*message)
        # Each field of Word as an array over the vocabulary. Keys are numbered, with 0 for none.
        fields = map(np.array, zip(*map(read_word, numbers), strict=True))
        self._traits = SimpleNamespace(**dict(zip(Word._fields, fields, strict=True)))
        self._traits.key = np.unique(self._traits.key, return_inverse=True)[1]
        self._is_parameter = np.zeros(self._rows.shape, np.bool_)
        self._members = [[index] for index in indices]
        self._mass = mass[indices]
        self._alive = np.ones(len(indices), np.bool_)

    def generalise(self) -> list[Group]:
        count = 0
        while count != (count := self._alive.sum()):
            for head in np.flatnonzero(self._alive).tolist():
                while self._alive[head] and len(kin := self._kin_of(head)):
                    self._absorb(head, kin)
        found = (self._members[row] for row in np.flatnonzero(self._alive))
        return [Group(members, _tokens([self._words[i] for i in members])) for members in found]

    def _absorb(self, head: int, kin: np.ndarray) -> None:
        varies = self._is_parameter[kin] | (self._rows[kin] != self._rows[head])
        self._is_parameter[head] |= varies.any(axis=0)
        self._members[head] += [index for row in kin for index in self._members[row]]
        self._mass[head] += self._mass[kin].sum()
        self._alive[kin] = False

    def _kin_of(self, head: int) -> np.ndarray:
        """Return rows that there is reason to merge into this one."""
        others = self._most_alike(head)
        shared, stretched, clashes, possible = self._compare(head, others)
        counts = clashes.sum(axis=1)
        if (fitting := possible & (counts == 0) & (shared >= 2 * stretched)).any():
            return others[fitting]
        families = defaultdict(list)
        for row in np.flatnonzero(possible & (counts > 0)).tolist():
            families[clashes[row].tobytes()].append(row)
        for family in sorted(families.values(), key=lambda rows: counts[rows[0]]):
            places = np.flatnonzero(clashes[family[0]])
            kin = self._variants(head, others[family], places, shared[family])
            if len(kin):
                return kin
        return others[:0]

    def _most_alike(self, head: int) -> np.ndarray:
        others = np.flatnonzero(self._alive)
        others = others[others != head]
        if len(others) <= _MOST_COMPARED:
            return others
        differing = (self._rows[others] != self._rows[head]) & ~self._is_parameter[head]
        return others[np.argsort(differing.sum(axis=1), kind="stable")[:_MOST_COMPARED]]

    def _compare(self, head: int, others: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return, by row: words shared, values met by a word, where words clash, and any hope.

        A parameter accepts any word. A value accepts another value, and stretches to a word.
        """
        traits, own, words = self._traits, self._rows[head], self._rows[others]
        open_here, open_there = self._is_parameter[head], self._is_parameter[others]
        keyed_here, keyed_there = traits.key[own] > 0, traits.key[words] > 0
        same = (words == own) & ~open_there & ~open_here
        same_key = (traits.key[words] == traits.key[own]) & keyed_here
        is_open = (open_here & ~keyed_here) | (open_there & ~keyed_there)
        values = traits.is_value[words].astype(np.int64) + traits.is_value[own]
        stretches = (values == 1) & ~(keyed_here | keyed_there | is_open)
        clashes = ~(same | same_key | is_open | stretches | (values == 2))

        is_shared, is_unshared = (same & traits.is_solid[own]) | same_key, clashes | stretches
        # Where messages differ, the fields around them say nothing about whether they are alike.
        counts = np.ones(words.shape, np.bool_)
        if self._message.stop:
            counts[(~same[:, self._message]).any(axis=1)] = False
            counts[:, self._message] = True
        shared = (is_shared & counts).sum(axis=1)
        unshared = (is_unshared & counts).sum(axis=1) + (is_open & counts).sum(axis=1) / 2
        # An access log's line is all values, and is known by its punctuation.
        is_record = ((same & counts).sum(axis=1) >= _SEVERAL) & ~is_unshared.any(axis=1)
        possible = ((shared > 0) & (shared >= unshared)) | (is_record & (self._message.stop == 0))
        return shared, (stretches & counts).sum(axis=1), clashes, possible

    def _variants(
        self, head: int, family: np.ndarray, places: np.ndarray, shared: np.ndarray
    ) -> np.ndarray:
        """Of rows that all clash with the head at `places`, return those with parameters there."""
        traits, own, words = self._traits, self._rows[head, places], self._rows[family][:, places]
        before = self._rows[head, places[0] - 1]
        if len(places) == 1 and places[0] and traits.asks[before]:
            return family[shared >= 2]
        reworded = (traits.is_event[words] & traits.is_event[own]).any(axis=1)
        if len(family) + 1 < _SEVERAL:
            reworded |= (traits.key[words] + traits.key[own]).any(axis=1)
        # In a long list of names, a few will happen to look like verbs.
        if reworded.mean() > 0.5 or len(family) + 1 < _MANY:
            family, words, shared = family[~reworded], words[~reworded], shared[~reworded]
        values = 1 + min(len(set(column)) for column in words.T.tolist())
        if values == 1 or (values >= _SEVERAL and len(family) + 1 >= _MANY):
            return family
        opens_line = places[0] in (0, self._message.start)  # where a message usually has its verb
        if len(places) > 1:
            # Words that always change together are wording, unless no combination recurs.
            scattered = max(np.median(self._mass[family]), self._mass[head]) < _RARE
            if scattered and values > 2 and not opens_line:
                return family
            is_name = places[-1] - places[0] < len(places) and not opens_line
            if is_name and traits.is_capitalised[words].all() and traits.is_capitalised[own].all():
                return family[(values > 2) & (shared >= len(places))]
            return family[(values >= _SEVERAL) & (shared >= 3 * len(places))]
        if values >= _SEVERAL or (traits.is_symbol[words].all() and traits.is_symbol[own[0]]):
            return family[shared >= 2]
        plain = traits.is_plain[words].all() and traits.is_plain[own[0]]
        if opens_line:
            return family[(shared >= 4) & (plain and values > 2)]
        named = not plain or traits.introduces[before]
        return family[(shared >= 3) & (named or values > 2)]
