"""Writing a template out as its lines were printed, with <*> for each parameter."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Indel

from streamgas.neighbours.lines import Reader
from streamgas.neighbours.masking import MASK
from streamgas.neighbours.patterns import Pattern, is_parameter

PARAMETER = "<*>"
_OPENERS, _CLOSERS = "\"'`([{<", "\"')]}>,;:."
_PIECE = re.compile(r" ?(?:<\*>|\w+|.)", re.DOTALL)
_PARAMETERS = re.compile(r"<\*>(?:\W*<\*>)+")


@lru_cache(maxsize=2**12)
def written(reader: Reader, string: str, tokens: tuple[str, ...], shown: frozenset[int]) -> str:
    """Return a string of the pattern `tokens` with its parameters replaced, but those `shown`."""
    (form,), pieces = reader.forms([string]), reader.originals(string)
    words = form.split(" ")
    if (starts := Pattern(tokens).align(words)) is None:
        tokens, starts, shown = tuple(words), list(range(len(words) + 1)), frozenset()
    stop = -1
    for place, token in enumerate(tokens):
        start, text = stop + 1, " ".join(words[starts[place] : starts[place + 1]])
        stop = start + len(text)
        if place in shown:
            continue
        for at in range(start, stop):
            if form[at] == MASK and pieces[at] != MASK:
                pieces[at] = PARAMETER + "." * pieces[at].endswith(".")
        if is_parameter(token):
            first = stop - len(text[len(token) - 1 :].lstrip(_OPENERS))
            last = max(start + len(text.rstrip(_CLOSERS)), first + 1)
            if first < stop:
                pieces[first:last] = [PARAMETER, *[""] * (last - first - 1)]
    return "".join(" " if piece.isspace() else piece for piece in pieces)


def shared(templates: Sequence[str]) -> str:
    """Return what written templates have in common, with a parameter for the rest.

    >>> shared(["disk <*> is full again", "disk <*> was full", "disk <*> got full at once"])
    'disk <*> full <*>'
    """
    common, *others = templates
    for other in others:
        own, theirs, pieces = _PIECE.findall(common), _PIECE.findall(other), []
        for step in Indel.opcodes(own, theirs):
            kept = "".join(own[step.src_start : step.src_end])
            space = " " * (kept or theirs[step.dest_start]).startswith(" ")
            pieces.append(kept if step.tag == "equal" else space + PARAMETER)
        common = _PARAMETERS.sub(PARAMETER, "".join(pieces))
    return common
