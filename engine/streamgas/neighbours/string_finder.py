"""The nearest of a fixed set of strings, and how new a string is beside them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from streamgas.neighbours.cleaning import clipped
from streamgas.neighbours.edit_distance import edit_distances, paired_distances
from streamgas.neighbours.index import NO_NODE
from streamgas.neighbours.lines import Hashes, Line, Reader
from streamgas.neighbours.notes import Notes, digest, many_as_rows, notes_on
from streamgas.neighbours.templates import Catalogue, Telling, Template
from streamgas.neighbours.words import Words, match_all, room_for_differences

_BLOCK = 512
_LEAST_DISTANCE = 1e-3  # between unlike forms, though their ends be the same


class StringFinder:
    """Finds the nearest of some fixed strings: by template, by words, or else by edit distance.

    A line of a known template goes to a node of its fine cluster, at distance 0.
    """

    def __init__(
        self, strings: Sequence[str], reader: Reader, notes: Notes, catalogue: Catalogue
    ) -> None:
        self._strings, self._reader, self._catalogue = strings, reader, catalogue
        many = many_as_rows(notes_on(strings, notes), len(strings))
        self._words = Words.of(reader.source(strings), np.arange(len(strings)), many)
        self._fine: dict[Template, dict[Telling | None, int]] = {}

    def nearest(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each string's node, and the lesser of their distances in words and in letters."""
        found, distances = self._by_words(strings)
        forms, kept = {}, {}
        for row, line, template, values in self._inexact(strings, found, distances):
            if template is not None and (nodes := self._fine_nodes(template)):
                found[row], distances[row] = nodes.get(template.telling(values), nodes[None]), 0
            elif distances[row] > 0:
                forms[row], kept[row] = clipped(line.form), line.kept
        near = [row for row in forms if found[row] != NO_NODE]
        strangers = [row for row in forms if found[row] == NO_NODE]
        if near:
            pairs = [forms[row] for row in near], [self._forms[node] for node in found[near]]
            distances[near] = np.minimum(distances[near], paired_distances(*pairs))
        for first in range(0, len(strangers), _BLOCK):
            rows = strangers[first : first + _BLOCK]
            block = edit_distances([forms[row] for row in rows], self._forms)
            if self._reader.keep:
                block[
                    np.not_equal.outer([kept[r] for r in rows], [n.kept for n in self._lines])
                ] = 1
            found[rows], distances[rows] = block.argmin(axis=1), block.min(axis=1)
        distances[list(forms)] = np.maximum(distances[list(forms)], _LEAST_DISTANCE)
        return found, np.maximum(distances, 0)

    def surprise(self, strings: Sequence[str]) -> np.ndarray:
        """Return how new each string's values are, from 0 to 1, or NaN if it has no template."""
        scores = np.zeros(len(strings))
        for row, _, template, values in self._inexact(strings, *self._by_words(strings)):
            scores[row] = np.nan if template is None else template.surprise(values)
        return scores

    def _by_words(self, strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        source, differences = self._reader.source(strings), room_for_differences(len(self._strings))
        found, distances = np.empty(len(strings), np.int64), np.empty(len(strings))
        match_all(self._words, source, Hashes.for_any_of(source), differences, found, distances)
        return found, distances

    def _inexact(
        self, strings: Sequence[str], found: np.ndarray, distances: np.ndarray
    ) -> Iterator[tuple[int, Line, Template | None, list[str]]]:
        """Yield the strings that are no node's very own, with their templates and values."""
        if not (rows := np.flatnonzero(distances >= 0).tolist()):
            return
        lines, match = self._reader.lines([strings[row] for row in rows]), self._catalogue.match
        for row, line, node in zip(rows, lines, found[rows].tolist(), strict=True):
            template, values = match(line, self._templates[node]) or (None, [])
            yield row, line, template, values

    def _fine_nodes(self, template: Template) -> dict[Telling | None, int]:
        """Return a node of each of the template's fine clusters, and its oldest under None."""
        if template not in self._fine:
            nodes: dict[Telling | None, int] = {}
            for node in (self._node_of[name] for name in template.nodes if name in self._node_of):
                nodes.setdefault(None, node)
                if (values := template.values(self._lines[node])) is not None:
                    nodes.setdefault(template.telling(values), node)
            self._fine[template] = nodes
        return self._fine[template]

    @cached_property
    def _lines(self) -> list[Line]:
        return self._reader.lines(self._strings)

    @cached_property
    def _forms(self) -> list[str]:
        return [clipped(line.form) for line in self._lines]

    @cached_property
    def _node_of(self) -> dict[str, int]:
        return {digest(string): node for node, string in enumerate(self._strings)}

    @cached_property
    def _templates(self) -> list[Template | None]:
        """By node, with None last for NO_NODE."""
        return [*map(self._catalogue.of_node.get, map(digest, self._strings)), None]
