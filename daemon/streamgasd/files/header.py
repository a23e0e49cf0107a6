"""Which of a table's first rows names its columns."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from streamgasd.files.numbers import MISSING_WORDS

_NUMERIC = re.compile(r"[^\w\[]{0,3}\d[\d\s.,:/'+-]*(?:[eETZ][\d:.+Z-]*)*\W{0,2}|\[[^a-df-z]*\]")


class Header(NamedTuple):
    names: list[str] | None  # None if the file has no header
    width: int
    title_rows: int  # how many rows stand above the header, or above the data if there is none


def is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def find_header(rows: list[list[str]], present: bool | None) -> Header:
    """The header is the fullest row of names just above the first row of numbers."""
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    body = [rows[index] for index in filled[len(filled) // 2 :]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    if present is None:
        at, present = _locate(rows, filled, body, width)
    else:
        at = filled[0]
    if not present:
        return Header(None, width, at)
    names = list(rows[at])
    last_is_used = any(row[-1].strip() for row in body if len(row) == width)
    if len(names) == width - 1 and last_is_used and all(len(row) == width for row in body):
        # R leaves its row names without a heading, and counts them from 1.
        first = [row[0] for row in body]
        names = ["", *names] if len(body) > 1 and _count_up(first) else names
    while len(names) > 1 and not names[-1].strip() and not _is_used(len(names) - 1, rows[at:]):
        names.pop()
    return Header(names, len(names), at)


def _is_used(column: int, rows: list[list[str]]) -> bool:
    return any(row[column].strip() for row in rows if column < len(row))


def _locate(
    rows: list[list[str]], filled: list[int], body: list[list[str]], width: int
) -> tuple[int, bool]:
    numeric = [i for i in range(width) if 2 * sum(_has_number(row, i) for row in body) > len(body)]
    data = [i for i in filled if 2 * sum(_has_number(rows[i], j) for j in numeric) > len(numeric)]
    if not data:
        return max(filled, key=lambda i: min(width, sum(map(bool, rows[i])))), True
    start = data[0]
    above = [i for i in filled if i < start and 2 * _count_names(rows[i]) >= width]
    above = [i for i in above if len(rows[i]) > 1 or width == 1]
    if above:
        # What stands above an empty row is a title, unless nothing else is there.
        gap = max((i for i in range(above[-1]) if is_blank(rows[i])), default=-1)
        return max((i for i in above if i > gap), key=lambda i: _count_names(rows[i])), True
    if _has_numbers_for_names(rows[start], numeric, body):
        return start, True
    # Rows of gaps at the top of a bare table are data too.
    while start > 0 and len(rows[start - 1]) == width > 1 and not is_blank(rows[start - 1]):
        start -= 1
    return start, False


def _has_number(row: list[str], column: int) -> bool:
    return column < len(row) and bool(_NUMERIC.fullmatch(row[column].strip()[:200]))


def _count_names(row: list[str]) -> int:
    names = {cell.strip() for cell in row} - MISSING_WORDS
    return sum(not _NUMERIC.fullmatch(name[:200]) and not name.endswith(":") for name in names)


def _has_numbers_for_names(row: list[str], numeric: list[int], body: list[list[str]]) -> bool:
    """Recognise columns named 0, 1, 2 by pandas, or by year, above values of another look."""
    names = [row[i].strip() for i in numeric if _has_number(row, i)]
    if len(names) < 2 or not _count_up(names) or not re.fullmatch(r"0|(19|20)\d\d", names[0]):
        return False
    lengths = {len(other[i].strip()) for other in body for i in numeric if i < len(other)}
    return len(names) > 3 or lengths != {len(names[0])}


def _count_up(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells):
        return False
    return all(int(after) - int(before) == 1 for before, after in pairwise(cells))
