"""A kind of log line: its pattern, and the values that its slots have had."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from streamgas.neighbours.lines import Line
from streamgas.neighbours.notes import FEW, SURPRISED
from streamgas.neighbours.patterns import Pattern

Telling = tuple[tuple[int, str], ...]  # the places and values that set a fine cluster apart
_RUN = 3  # consecutive numbers, after which the next is expected


class Slot(NamedTuple):
    """A place in a pattern that has had few values."""

    place: int
    ranks: dict[str, int]  # by value: 0, or if it came as a surprise, more the later it came
    splits: bool  # whether its other values make fine clusters too
    is_wording: bool  # whether its value is to be shown, for as long as it has had only one
    is_telling: bool  # whether another value would be news


@dataclass(frozen=True, eq=False)
class Template:
    """The lines that one statement prints."""

    tokens: Sequence[str]
    kept: int  # see `Line`
    lines: int  # how many there have been
    slots: Sequence[Slot]
    nodes: Sequence[str]  # their digests, the oldest first

    @cached_property
    def pattern(self) -> Pattern:
        """What the lines match."""
        return Pattern(self.tokens)

    @property
    def is_split(self) -> bool:
        """Whether its lines may fall into several fine clusters."""
        return bool(self._varied)

    def values(self, line: Line) -> list[str] | None:
        """Return what the line has in each slot, or None if it is of another kind."""
        starts = self.pattern.align(line.form.split(" ")) if line.kept == self.kept else None
        if starts is None or not self.slots:
            return None if starts is None else []
        words = line.detail.split(" ")
        if self.pattern.is_fixed:
            return [words[slot.place] for slot in self.slots]
        return [" ".join(words[starts[place] : starts[place + 1]]) for place, *_ in self.slots]

    def telling(self, values: Sequence[str]) -> Telling:
        """Return the latest surprise among a line's values, or else the usual values that split.

        So a new value has one fine cluster, whatever else its lines say.
        """
        found: list[tuple[int, str]] = []
        latest, usual = 1, []
        for index, (place, ranks, splits, *_) in self._varied:
            rank = ranks.get(value := values[index], 0)
            if rank > latest:
                latest, found = rank, []
            if rank == latest:
                found.append((place, value))
            elif splits:
                usual.append((place, value))
        return tuple(found or usual)

    def shown(self, values: Sequence[str]) -> Telling:
        """Return the values that all lines of this one's fine cluster share, and others do not."""
        pairs = [(slot, values[index]) for index, slot in self._varied]
        if any(slot.ranks.get(value) for slot, value in pairs):
            return self.telling(values)
        return tuple(
            (slot.place, value)
            for slot, value in pairs
            if slot.splits or [*slot.ranks.values()].count(0) == 1
        )

    def surprise(self, values: Sequence[str]) -> float:
        """Return how new a line's values are, from 0 to 1: more, the longer a slot has had few."""
        odds = 0.0
        for (_, ranks, *_, is_telling), value in zip(self.slots, values, strict=True):
            is_news = is_telling and value not in ranks and len(ranks) < FEW
            if is_news and not _continues(ranks, value):
                odds = max(odds, self.lines / (SURPRISED * len(ranks)))
        return odds / (1 + odds)

    def to_list(self) -> list[Any]:
        """Return it as JSON values."""
        slots = [list(slot) for slot in self.slots]
        return [list(self.tokens), self.kept, self.lines, slots, list(self.nodes)]

    @classmethod
    def from_list(cls, stored: list[Any]) -> "Template":
        """Rebuild it from `to_list`, or raise `ValueError`."""
        tokens, kept, lines, slots, nodes = stored
        slots = [
            Slot(int(place), {str(v): int(rank) for v, rank in ranks.items()}, *map(bool, flags))
            for place, ranks, *flags in slots
        ]
        if lines < 0 or not all(0 <= slot.place < len(tokens) and slot.ranks for slot in slots):
            raise ValueError("a template's parts do not fit together")
        return cls([*map(str, tokens)], int(kept), int(lines), slots, [*map(str, nodes)])

    @cached_property
    def _varied(self) -> list[tuple[int, Slot]]:
        return [(i, s) for i, s in enumerate(self.slots) if s.splits or any(s.ranks.values())]


class Catalogue:
    """Finds the template of a node or of any line."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self.templates = templates
        self.of_node = {node: template for template in templates for node in template.nodes}

    def match(self, line: Line, likeliest: Template | None) -> tuple[Template, list[str]] | None:
        """Return the line's template and its values, or None if it has none."""
        if likeliest is not None and (values := likeliest.values(line)) is not None:
            return likeliest, values
        words = {"", *line.form.split(" ")}
        found = [
            t for word in words for t in self._by_word.get(word, ()) if t.pattern.wording <= words
        ]
        for template in sorted(found, key=lambda each: (-len(each.pattern.wording), each.nodes)):
            if (values := template.values(line)) is not None:
                return template, values
        return None

    @cached_property
    def _by_word(self) -> dict[str, list[Template]]:
        """Each template under one of its words, which as few others as can be are under."""
        index: dict[str, list[Template]] = defaultdict(list)
        for template in self.templates:
            words = sorted(template.pattern.wording) or [""]
            index[min(words, key=lambda word: len(index[word]))].append(template)
        return index


def longest_run(values: Sequence[str]) -> int:
    """Return the most consecutive whole numbers among the values.

    >>> longest_run(["n=3", "n=1", "n=2", "n=7"])
    3
    """
    numbers = {
        int(d) for value in values if 0 < len(d := "".join(filter(str.isdecimal, value))) < 9
    }
    return max(
        (next(n for n in range(99) if start + n not in numbers) for start in numbers), default=0
    )


def _continues(values: dict[str, int], value: str) -> bool:
    """Tell whether the values are those of a counter, and this is its next."""
    return len(values) >= _RUN and longest_run([*values, value]) > len(values)
