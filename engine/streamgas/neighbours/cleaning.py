"""Taking out of a string what says nothing about its kind: colours, stack frames, great length."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MAX_LENGTH = 32768
COMPARED_LENGTH = 512  # an edit distance costs the product of two lengths
OMITTED = "\ufffc"  # stands for lines that were left out
KEEP_FROM, KEEP_TO = "\ufdd0", "\ufdd1"  # noncharacters, set around what `keep` matches

_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1[bB]|[\\#]033|\\e)(?:\[[\d;:?]*+[A-Za-z]|\(B)")
_PARTED = re.compile(r'[\s",]|[^\0-\u0dff]')


def _details(newline: str, indent: str, letter: str) -> re.Pattern[str]:
    """Return a pattern for stack frames, and for a block that is indented under a colon."""
    rest, place = f"{letter}*+", rf"{letter}{{0,256}}?\.[a-z]{{1,5}}:\d"
    frame = "|".join((
        rf"{indent}++File {rest}(?:{newline}{indent}{{4}}{rest})*+",  # Python, with its source
        rf"{indent}++(?:at |\.\.\. \d|\d++: |\[Previous line|{place}){rest}",
        rf"{indent}*+#\d++ {rest}",  # PHP, gdb
        rf"[\w./-]++:\d++:in {rest}",  # Ruby
        rf"(?:[\w./*()\[\]-]++|created by ){rest}{newline}{indent}++\S{{0,256}}?\.go:\d{rest}",
    ))  # fmt: skip
    block = rf"(?<=:)(?:{newline}(?:{indent}|[-*] ){rest})++"
    return re.compile(f"{block}(?:{newline}(?:{frame}))*+|(?:{newline}(?:{frame}))++")


_DETAILS = _details(r"\r?\n", r"[ \t]", r"[^\r\n]")
_ESCAPED_DETAILS = _details(r"(?:\\r)?\\n", r"(?: |\\t)", r'(?:[^\\"\n]|\\[^rn])')
_HEADING = re.compile(r"[^\n]* [a-z]{2,}(?: [^\n]*)?(?<![{\[\r])\r?\n")  # it says something itself
_INDENTED = re.compile(rf"(?:\r?\n[ \t][^\r\n]*+|\ {OMITTED})++")
_ESCAPES = re.compile(r"(?:\\u(?!00[0-7])[0-9a-fA-F]{4})++")
_DIGITS = re.compile(r"\d+")


class Text(NamedTuple):
    """Strings laid end to end as code points."""

    codes: np.ndarray
    bounds: np.ndarray  # string i is codes[bounds[i] : bounds[i + 1]]

    @classmethod
    def cleaned(cls, strings: Sequence[str], keep: Sequence[str] = ()) -> "Text":
        """Return the strings as `clean` leaves them, with marks around what `keep` matches."""
        joined, lengths = "".join(strings), np.fromiter(map(len, strings), np.int64, len(strings))
        has_escapes = "\x1b" in joined or "\\" in joined or ("#" in joined and "#033" in joined)
        if keep or has_escapes or "\n" in joined or lengths.max(initial=0) > COMPARED_LENGTH:
            patterns = list(map(re.compile, keep))
            strings = [_marked(clean(each), patterns) if keep else clean(each) for each in strings]
            joined, lengths = "".join(strings), np.array(list(map(len, strings)), np.int64)
        bounds = np.zeros(len(strings) + 1, np.int64)
        np.add.accumulate(lengths, out=bounds[1:])
        return cls(np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.int32), bounds)

    def strings(self) -> list[str]:
        """Return the strings."""
        whole, bounds = decoded(self.codes[: self.bounds[-1]]), self.bounds.tolist()
        return [whole[start:stop] for start, stop in pairwise(bounds)]


def decoded(codes: np.ndarray) -> str:
    """Return the string with these code points."""
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def clean(string: str) -> str:
    r"""Return a string without its colour codes, its stack frames and, if it is huge, its middle.

    >>> clean("\x1b[31mfailed\x1b[0m\n\tat a.B.c(B.java:7)\n\tat a.B.d(B.java:9)")
    'failed \ufffc'
    """  # fmt: skip
    string = shortened(string)
    if "\x1b" in string or "\\" in string or "#033" in string:
        string = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), _COLOUR.sub("", string))
        if "\\n" in string:
            string = _ESCAPED_DETAILS.sub(f" {OMITTED}", string).replace('\\n"', '"')
    if "\n" in string and "\n" in string.rstrip():
        string = _DETAILS.sub(f" {OMITTED}", string)
        if _HEADING.match(string[:COMPARED_LENGTH]):
            string = _INDENTED.sub(f" {OMITTED}", string)
        string = _without_repeats(string)
    return string


def shortened(string: str) -> str:
    """Return as much of a string as is ever read. Of one word, such as a read, that is less."""
    if len(string) <= COMPARED_LENGTH:
        return string
    return clipped(
        string, MAX_LENGTH if _PARTED.search(string, 0, MAX_LENGTH // 2) else COMPARED_LENGTH
    )


def clipped(string: str, length: int = COMPARED_LENGTH) -> str:
    """Return the string with its middle left out, if it is longer than `length`."""
    if len(string) <= length:
        return string
    return f"{string[: length - length // 4 - 1]}…{string[-(length // 4) :]}"


def _without_repeats(string: str) -> str:
    """Keep the first of each run of lines that differ only in their numbers."""
    lines, shapes = string.split("\n"), _DIGITS.sub("0", string).split("\n")
    pairs = zip(lines, shapes, [None, *shapes], strict=False)
    return "\n".join(line for line, shape, above in pairs if shape != above)


def _marked(string: str, patterns: Sequence[re.Pattern[str]]) -> str:
    spans = sorted(found.span() for each in patterns for found in each.finditer(string))
    pieces: list[str] = []
    done = 0
    for start, stop in spans:
        if stop > (start := max(start, done)):
            pieces += string[done:start], KEEP_FROM, string[start:stop], KEEP_TO
            done = stop
    return "".join(pieces) + string[done:]
