"""The gas whose nodes are strings.

Strings cannot be pulled part of the way to each other, so a node stays the string that created it,
and an insertion waits for the next string that a node of high error fits badly.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamgas._native.compiling import direct
from streamgas.gas.base import Gas
from streamgas.gas.snapshot import Snapshot
from streamgas.gas.string_loop import IRREGULAR, NOBODY, SOLE_WORTH, Match, Run, learn_lines
from streamgas.gas.topology import COUNT
from streamgas.gas.variants import Records, Scratch
from streamgas.neighbours.cleaning import clipped, shortened
from streamgas.neighbours.edit_distance import two_nearest
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import MAX_WORDS, Hashes
from streamgas.neighbours.notes import (
    SURPRISE,
    WITNESS,
    Note,
    digest,
    many_as_numbers,
    many_as_rows,
    notes_on,
)
from streamgas.neighbours.words import MANY_CODES, Words
from streamgas.settings import ModelSettings
from streamgas.spaces import StringSpace
from streamgas.storage import fill

_POINTS_PER_NODE = 1024  # in the half-life under auto, so that a rare kind of line is not lost
_learn_lines = direct(learn_lines)


class StringGas(Gas):
    """A gas of strings. A node keeps one number for a point: how far off the point was."""

    most_nodes = 8192  # clustering strings compares every kind with every other
    space: StringSpace

    def __init__(self, settings: ModelSettings, space: StringSpace) -> None:
        super().__init__(settings, space, sample_width=1)
        slots = self.rules.capacity
        self._records = Records(
            np.zeros(slots, np.int8), np.zeros(slots, np.int64), np.zeros(slots)
        )
        self._insertion_due, self._misfits = np.zeros(1, np.bool_), np.zeros(1)
        self._place([], np.zeros((slots, MAX_WORDS), np.uint8))

    @property
    def auto_half_life(self) -> int:
        return _POINTS_PER_NODE * self.rules.seeds

    def _learn(self, points: Sequence[str], times: np.ndarray, growth: np.ndarray) -> None:
        source, slots = self.space.reader.source(points), self.rules.capacity
        misses, creators = np.empty((len(points), 1), np.float32), np.full(slots, -1)
        line, scratch = Hashes.for_any_of(source), self._scratch
        run = Run(
            source,
            line,
            times,
            growth,
            misses,
            creators,
            self._insertion_due,
            self._misfits,
            scratch,
        )
        state = self.graph, self.rules, self.reservoir, self._words, self._records
        row, searched, nearest = 0, -1, Match(*NOBODY, *NOBODY)
        while row < len(points):
            row = searched = _learn_lines(*state, run, row, searched, nearest)
            if len(taken := (creators >= 0).nonzero()[0]):
                for slot, creator in zip(taken.tolist(), creators[taken].tolist(), strict=True):
                    self._strings[slot] = shortened(points[creator])
                self._unread.update(taken.tolist())
                creators[taken] = -1
            if row < len(points):
                nearest = self._nearest_by_letters(clipped(line.string()))

    def positions(self, slots: np.ndarray) -> tuple[str, ...]:
        return tuple(self._strings[slot] for slot in slots.tolist())

    def newest(self, count: int) -> list[str]:
        return []

    def snapshot(self, examples: list[Any], now: float, lateness: float) -> Snapshot:
        snapshot, slots = super().snapshot(examples, now, lateness), self._live()
        roles, lines = self._records.roles[slots].tolist(), self._records.lines[slots].tolist()
        many = many_as_numbers(self._words.many[slots] & MANY_CODES)
        notes = dict(zip(map(digest, snapshot.nodes), map(Note, roles, lines, many), strict=True))
        return replace(snapshot, space=replace(self.space, notes=notes))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = super().state()
        slots = self._live()
        rows, columns = np.nonzero(self._words.many[slots])
        many = np.column_stack([slots[rows], columns, self._words.many[slots[rows], columns]])
        own = {
            **self._records._asdict(),
            "insertion_due": self._insertion_due,
            "many": many,
            "misfits": self._misfits,
        }
        return {**header, "strings": list(self.positions(slots))}, {**arrays, **own}

    def restore(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        super().restore(header, arrays)
        records, many = self._records, np.zeros((self.rules.capacity, MAX_WORDS), np.uint8)
        if "roles" in arrays:
            fill(records.roles, arrays["roles"])
            fill(records.lines, arrays["lines"])
            fill(self._misfits, arrays["misfits"])
            many[arrays["many"][:, 0], arrays["many"][:, 1]] = arrays["many"][:, 2]
        else:  # before format version 3
            records.roles[self._live()] = (
                WITNESS * (arrays["worth"] >= SOLE_WORTH / 16**2)[self._live()]
            )
        fill(records.worth, arrays["worth"])
        fill(self._insertion_due, arrays["insertion_due"])
        self._place(header["strings"], many)

    def check(self) -> None:
        super().check()
        roles, lines, worth = self._records
        if not (
            (roles >= 0) & (roles <= SURPRISE) & (lines >= 0) & (worth >= 0) & (worth <= 1)
        ).all():
            raise ValueError("its nodes do not match its graph")

    def adopt(self, snapshot: Snapshot, next_id: int) -> None:
        super().adopt(snapshot, next_id)
        assert isinstance(snapshot.space, StringSpace)
        notes, count = notes_on(snapshot.nodes, snapshot.space.notes), len(snapshot.nodes)
        self._records.roles[:count] = [note.role for note in notes]
        self._records.lines[:count] = [note.lines for note in notes]
        self._place(snapshot.nodes, many_as_rows(notes, self.rules.capacity))
        self._records.worth[:count] = SOLE_WORTH * (self._records.roles[:count] >= WITNESS)

    def _indispensable(self) -> int:
        """Count the nodes that alone show a kind of line or a value.

        In an irregular stream, only those count whose kind of line has recurred.
        """
        roles = self._records.roles
        if self._misfits[0] <= IRREGULAR:
            return int(np.count_nonzero(roles >= WITNESS))
        count = int(np.count_nonzero((roles >= WITNESS) & (self.graph.measured[: len(roles)] > 0)))
        return 2 * count if 2 * count > len(roles) else count  # there is no telling how many more

    def _resize(self, capacity: int) -> None:
        if extra := capacity - self.rules.capacity:
            super()._resize(capacity)
            self._records = Records(*(np.pad(column, (0, extra)) for column in self._records))
            self._place(
                self.positions(self._live()), np.pad(self._words.many, ((0, extra), (0, 0)))
            )

    def _live(self) -> np.ndarray:
        return np.flatnonzero(self.graph.ids != NO_NODE)

    def _place(self, strings: Sequence[str], many: np.ndarray) -> None:
        """Give the nodes their strings, in order of slot."""
        slots = self._live().tolist()
        if len(slots) != len(strings) or len(strings) != self.graph.counters[COUNT]:
            raise ValueError("its nodes do not match its graph")
        self._strings = [""] * self.rules.capacity
        for slot, string in zip(slots, strings, strict=True):
            self._strings[slot] = string
        self._words = Words.of(self.space.reader.source(strings), np.array(slots, np.int64), many)
        self._forms: list[str | None] = [None] * self.rules.capacity
        self._scratch = Scratch.for_nodes(self.rules.capacity)
        self._unread = set(slots)  # whose entries in `_forms` are out of date

    def _nearest_by_letters(self, form: str) -> Match:
        slots, self._unread = list(self._unread), set()
        if slots:
            forms = self.space.coordinates([self._strings[slot] for slot in slots])
            for slot, own in zip(slots, forms, strict=True):
                self._forms[slot] = own
        while True:
            found = two_nearest(form, self._forms)
            if not (gone := [slot for slot, _ in found if self.graph.ids[slot] == NO_NODE]):
                first, second, *_ = *found, NOBODY, NOBODY
                return Match(*first, *second)
            for slot in gone:
                self._forms[slot] = None
