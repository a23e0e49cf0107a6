"""What a gas knows about each of its strings, besides the string itself."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from streamgas.neighbours.lines import MAX_WORDS

# A slot is a place in a kind of line. One that has had more values than this holds ids or the like.
FEW = 12
# The lines for each of its values that a slot must have had: to be judged, and to be surprised.
SETTLED, SURPRISED = 8, 20
# Why a line has a node, in order of worth. From WITNESS on, it is all that shows something.
VARIANT, COMBINATION, WITNESS, KIND, SURPRISE = range(5)


class Note(NamedTuple):
    """One node's record."""

    role: int = WITNESS
    lines: int = 0  # that it has won and that fit it, but for values of which there are many
    many: int = 0  # a bit for each column whose masks hide many different codes

    def merged(self, other: "Note") -> "Note":
        """Return the record of one string that two gases hold."""
        return Note(max(self.role, other.role), self.lines + other.lines, self.many | other.many)


Notes = Mapping[str, Note]  # by `digest`, so that they outlast any renumbering of the nodes


def digest(string: str) -> str:
    """Return a short name for a node's string."""
    return blake2b(string.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def notes_on(strings: Iterable[str], notes: Notes) -> list[Note]:
    """Return each string's note. One that a model stored before there were notes gets a blank."""
    blank = Note()
    return [notes.get(digest(string), blank) for string in strings]


def many_as_numbers(many: np.ndarray) -> list[int]:
    """Turn rows of flags into numbers for `Note.many`."""
    return [int.from_bytes(row, "little") for row in np.packbits(many, axis=1, bitorder="little")]


def many_as_rows(notes: Sequence[Note], rows: int) -> np.ndarray:
    """Undo `many_as_numbers`, and pad the table to this many rows."""
    width = MAX_WORDS // 8
    data = b"".join(note.many.to_bytes(width, "little") for note in notes).ljust(
        rows * width, b"\0"
    )
    return np.unpackbits(np.frombuffer(data, np.uint8).reshape(-1, width), 1, bitorder="little")
