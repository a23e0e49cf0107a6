"""The part of a log cluster's template that a person should see first."""

import re

from streamgas.neighbours.lines import Reader
from streamgas.neighbours.wording import PARAMETER

_LEADING = re.compile(rf"(?:[\s\[\](),|-]*{re.escape(PARAMETER)}[\]),|:]*(?=[\s\[|]))+[\s|-]*")
_WORDING = re.compile(r"[^\W\d]")


def headline(template: str, longest: int) -> str:
    """Return the template from its first wording on, or "" if it has none.

    Of a structured line that is longer than `longest`, return the message.

    >>> headline("<*> <*> [<*>] disk <*> is full", 80)
    'disk <*> is full'
    >>> headline('{"pod":"web","msg":"disk is full","zone":"west"}', 30)
    'disk is full'
    """
    if not _WORDING.search(template):
        return ""
    if len(template) > longest:
        (line,), pieces = Reader().lines([template]), Reader().originals(template)
        words = line.form.split(" ")
        start, stop = (len(" ".join([*words[:place], ""])) for place in line.message)
        if stop:
            return re.split("[:=]", "".join(pieces[start:stop]), maxsplit=1)[-1].strip(" \"',}")
    leading = _LEADING.match(template)
    return template[leading.end() :] if leading and leading[0].count(PARAMETER) > 1 else template
