"""Reading a string as a line of words: by their hashes for kernels, and as text for the rest."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, hot_kernel, inlined
from streamgas.neighbours.cleaning import KEEP_FROM, KEEP_TO, Text, decoded
from streamgas.neighbours.masking import HASH_FLOOR, MASK, PRIME, Form, copy, hashed, mask, narrowed
from streamgas.neighbours.quoting import find_message, glue_values

MAX_WORDS = 256  # any more are hashed in with the first ones, in turn
LONE_MASK = HASH_FLOOR | ord(MASK)  # the hash of a word that is only a mask
# Places in Hashes.facts. The message's words are those from FIRST up to LAST, which may be none.
LENGTH, WORDS, WHOLE, KEPT, FIRST, LAST = range(6)

_SPACE, _MASK, _QUOTE, _APOSTROPHE, _EQUALS = map(ord, f" {MASK}\"'=")
_KEEP_FROM, _KEEP_TO = ord(KEEP_FROM), ord(KEEP_TO)
_NO_MARKS = str.maketrans("", "", KEEP_FROM + KEEP_TO)


class Source(NamedTuple):
    """Cleaned strings, and how they are to be read."""

    text: Text
    is_masked: bool
    has_marks: bool


class Hashes(NamedTuple):
    """The line that a kernel has read last."""

    form: Form
    words: np.ndarray  # by column
    values: np.ndarray  # by column: of the codes that the word's masks hide, or 0
    facts: np.ndarray

    @classmethod
    def for_any_of(cls, source: Source) -> "Hashes":
        """Return room for each of these strings."""
        bounds = source.text.bounds
        form = Form.for_length(int((bounds[1:] - bounds[:-1]).max(initial=0)))
        words, values = np.empty(MAX_WORDS, np.int32), np.empty(MAX_WORDS, np.int32)
        return cls(form, words, values, np.zeros(LAST + 1, np.int64))

    def string(self) -> str:
        """Return the line's canonical form."""
        return decoded(self.form.codes[: self.facts[LENGTH]])


class Line(NamedTuple):
    """A string as templates see it."""

    form: str  # canonical
    detail: str  # the same words, with the masks that hide a status or a code lifted
    kept: int  # a hash of what `keep` matches in it, or 0
    message: tuple[int, int]  # the range of words that a structured line's message takes, or (0, 0)


class Reader(NamedTuple):
    """The settings that say how strings are read. `scale: none` masks nothing."""

    scale: str = "auto"
    keep: tuple[str, ...] = ()

    def source(self, strings: Sequence[str]) -> Source:
        """Return the strings for kernels to read."""
        return Source(Text.cleaned(strings, self.keep), self.scale != "none", bool(self.keep))

    def forms(self, strings: Sequence[str]) -> list[str]:
        """Return the canonical forms.

        >>> Reader().forms(["Sent 5.2 KB to 10.0.0.7:80 from /tmp/x", "ACGT", "AB12"])
        ['Sent # # to # from #', 'ACGT', 'AB12']
        """
        return self._texts(strings)[0].strings()

    def lines(self, strings: Sequence[str]) -> list[Line]:
        """Return all that templates need.

        >>> Reader().lines(['took=5ms msg="exit 137"'])
        [Line(form='took=# msg="exit #"', detail='took=# msg="exit 137"', kept=0, message=(1, 3))]
        """
        forms, details, facts = self._texts(strings)
        kept, first, last = facts[:, [KEPT, FIRST, LAST]].T.tolist()
        messages = zip(first, last, strict=True)
        return list(map(Line, forms.strings(), details.strings(), kept, messages))

    def originals(self, string: str) -> list[str]:
        """Return the text that each character of the string's canonical form stands for."""
        source = self.source([string])
        line, text = Hashes.for_any_of(source), decoded(source.text.codes)
        _read_first(source, line)
        origins = line.form.origins[: line.facts[LENGTH] + 1].tolist()
        pieces = [text[start:stop] for start, stop in pairwise(origins)]
        return [piece.translate(_NO_MARKS) for piece in pieces] if self.keep else pieces

    def _texts(self, strings: Sequence[str]) -> tuple[Text, Text, np.ndarray]:
        source = self.source(strings)
        codes, bounds = source.text
        forms, details = (Text(np.empty(2 * len(codes), np.int32), 0 * bounds) for _ in range(2))
        facts = np.empty((len(strings), LAST + 1), np.int64)
        _read_all(source, Hashes.for_any_of(source), forms, details, facts)
        return forms, details, facts


@helper
def read(source: Source, row: int, line: Hashes) -> None:
    """Read one of the strings into `line`."""
    codes, form = source.text.codes, line.form
    start, stop = source.text.bounds[row], source.text.bounds[row + 1]
    length = mask(codes, start, stop, form) if source.is_masked else copy(codes, start, stop, form)
    quotes, pairs, message, after_message = 0, 0, 0, 0
    for at in range(length if source.is_masked else 0):
        quotes += (form.codes[at] == _QUOTE) | (form.codes[at] == _APOSTROPHE)
        pairs += form.codes[at] == _EQUALS
    if quotes or pairs:
        message, after_message = find_message(form.codes, length)
    if quotes:
        glue_values(form.codes, length, message, after_message)
    line.facts[LENGTH] = length
    line.facts[KEPT] = _kept(codes, start, stop) if source.has_marks else 0
    _hash_words(line, message, after_message)


@inlined
def columns_of(line: Hashes) -> int:
    """Return how many entries of `line.words` are in use."""
    return min(line.facts[WORDS], MAX_WORDS)


@inlined
def _hash_words(line: Hashes, message: int, after_message: int) -> None:
    codes, length = line.form.codes, line.facts[LENGTH]
    whole, at, count, first, last = 1 + line.facts[KEPT], 0, 0, 0, 0
    while at <= length:
        if at < after_message:
            first, last = count if at <= message else first, count + 1
        column, word, value = count % MAX_WORDS, 0, 0
        if count >= MAX_WORDS:
            word, value = line.words[column], line.values[column]
        while at < length and codes[np.uint64(at)] != _SPACE:
            word = word * PRIME ^ codes[np.uint64(at)]
            if codes[np.uint64(at)] == _MASK:
                value = value * 31 + line.form.values[at]
            at += 1
        line.words[column], line.values[column] = narrowed(word), value
        whole, at, count = (whole ^ word ^ word >> 29) * PRIME + 1, at + 1, count + 1
    line.facts[WORDS], line.facts[WHOLE] = count, whole | 1
    line.facts[FIRST], line.facts[LAST] = first, last


@inlined
def _kept(codes: np.ndarray, start: int, stop: int) -> int:
    value, first = 0, start
    for at in range(start, stop):
        if codes[at] == _KEEP_FROM:
            first = at
        elif codes[at] == _KEEP_TO:
            value, first = (value * 31 + hashed(codes, first, at)) & 0x7FFFFFFF, at
    return value


@hot_kernel
def _read_first(source: Source, line: Hashes) -> None:
    read(source, 0, line)


@hot_kernel
def _read_all(source: Source, line: Hashes, forms: Text, details: Text, facts: np.ndarray) -> None:
    form, end, detail_end = line.form, 0, 0
    for row in range(len(facts)):
        read(source, row, line)
        for at in range(line.facts[LENGTH]):
            forms.codes[end] = details.codes[detail_end] = form.codes[at]
            end, detail_end = end + 1, detail_end + (form.values[at] == 0)
            for place in range(form.origins[at], form.origins[at + (form.values[at] != 0)]):
                details.codes[detail_end] = source.text.codes[place]
                detail_end += source.text.codes[place] != _SPACE
        forms.bounds[row + 1], details.bounds[row + 1] = end, detail_end
        for fact in range(LAST + 1):
            facts[row, fact] = line.facts[fact]
