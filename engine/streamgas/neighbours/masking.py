"""The canonical form of a string: its words, with what varies from line to line masked.

Masking is to text what scaling is to numbers. Without it, two ids would differ by more than two
messages do. A masked value that could be a status or a code is remembered by its hash.
"""

from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

import numpy as np

from streamgas._native.compiling import helper, inlined
from streamgas.neighbours.cleaning import COMPARED_LENGTH, KEEP_FROM, KEEP_TO, OMITTED

MASK = "#"
PRIME = 0x100000001B3  # of the FNV hash
HASH_FLOOR = 2**30  # a word's hash lies between this and twice as much
# The scripts that put no space between words, and their punctuation. Each sign is read as a word.
UNSPACED = (
    (0x0E00, 0x0FFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3001, 0x30FF), (0x3400, 0x9FFF),
    (0xF900, 0xFAFF), (0xFF01, 0xFF9F),
)  # fmt: skip

_MASK, _SPACE, _SLASH, _COLON, _COMMA, _QUOTE, _EQUALS, _DOT, _AT = map(ord, MASK + ' /:,"=.@')
_SEMICOLON, _AMPERSAND, _MINUS, _BRACKET, _CLOSING, _BRACE = map(ord, ";&-[]{")
_OMITTED, _KEEP_FROM, _KEEP_TO = map(ord, OMITTED + KEEP_FROM + KEEP_TO)
GAP, LOWER, UPPER, DIGIT, SIGN, _JOINER, _LISTING = (1 << bit for bit in range(7))
FIELD = LOWER | UPPER | DIGIT | _JOINER
_KINDS = np.zeros(0x10000, np.uint8)
_KINDS[0x80:0x2000] = LOWER  # the alphabets
for _first, _last in UNSPACED:
    _KINDS[_first : _last + 1] = SIGN
for _kind, _characters in (
    (GAP, " \t\r\n|\u3000"), (_JOINER, "_.-+/\\%~$#@"), (LOWER, ascii_lowercase),
    (UPPER, ascii_uppercase), (DIGIT, digits), (_LISTING, '",;'),
    (DIGIT, "".join(chr(zero + n) for zero in (0x0E50, 0xFF10) for n in range(10))),
):  # fmt: skip
    _KINDS[[ord(character) for character in _characters]] = _kind

_NO_VALUE, _VALUE, _CODE, _DATE, _UNIT = range(5)
_LONGEST_NUMBER, _LONGEST_HEX = 5, 10  # characters in a code; anything longer is an id or a time


def packed(words: str) -> np.ndarray:
    """Return words of up to seven letters as numbers, for `among`."""
    return np.array([int.from_bytes(word.encode()) for word in words.split()], np.int64)


_DATES = packed("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun")
_CONSTANTS = packed("true false null True False None TRUE FALSE NULL")
_UNITS = packed("B kB KB MB GB TB KiB MiB GiB TiB ns us ms s sec bytes AM PM")


class Form(NamedTuple):
    """Room for one canonical string, with an entry for each of its code points."""

    codes: np.ndarray
    origins: np.ndarray  # where in the text each came from; one more entry says where that ends
    values: np.ndarray  # at a mask: the hash of the code that it hides, or else 0

    @classmethod
    def for_length(cls, length: int) -> "Form":
        """Return room for the form of any string of this length."""
        return cls(*np.empty((3, 2 * length + 2), np.int32))


@helper
def mask(codes: np.ndarray, start: int, stop: int, form: Form) -> int:
    """Write the canonical form of `codes[start:stop]`, and return its length."""
    while start < stop and kind_of(codes[start]) == GAP:
        start += 1
    while start < stop and kind_of(codes[stop - 1]) == GAP:
        stop -= 1
    kinds = 0
    for at in range(start, stop):
        kinds |= kind_of(codes[at])
        if kinds & GAP:
            break
    # A path is one field in a line, but a string that is only a path is read part by part.
    is_path = not kinds & (GAP | SIGN | _LISTING)
    is_table = not kinds & GAP and start < stop and codes[start] != _BRACE

    out, at, end, last, is_kept, in_date = form.codes, start, 0, GAP, False, False
    while at < stop:
        code, kind = codes[at], kind_of(codes[at])
        if code in (_KEEP_FROM, _KEEP_TO):
            at, is_kept = at + 1, code == _KEEP_FROM
            continue
        if kind == GAP or (is_path and code == _SLASH) or _parts(codes, at, stop, is_table):
            follows_key = end > 1 and out[end - 1] == _COLON and out[end - 2] in (_QUOTE, 39)
            if last != GAP and not follows_key:
                end, last = _put(form, end, _SPACE, at), GAP
            at += 1
            continue
        is_joined = last == GAP or not (kind | last) & SIGN
        if not is_joined or (code == _BRACKET and last != GAP and out[end - 1] == _CLOSING):
            end = _put(form, end, _SPACE, at)
        last = kind
        if not kind & FIELD:
            end, at = _put(form, end, _MASK if code == _OMITTED else code, at), at + 1
            continue

        field, word, kinds = at, end, 0
        while at < stop and kind_of(codes[at]) & FIELD and not (is_path and codes[at] == _SLASH):
            kinds |= kind_of(codes[at])
            end, at = _put(form, end, codes[at], at), at + 1
        # A string of one field, such as a code or a read, has nothing else to be known by.
        if is_kept or at - field == stop - start:
            continue
        before = out[word - 1] if word else 0
        follows_value = word > 1 and out[word - 2] == _MASK
        value = _value_of(codes, field, at, stop, kinds, before, follows_value)
        in_date = value == _DATE or (in_date and value != _NO_VALUE)
        if value == _NO_VALUE:
            continue
        is_part = follows_value and before in (_COLON, _COMMA)  # of an address, a time or a list
        if follows_value and (is_part or value >= _DATE):
            form.values[word - 2] = 0
        end = word - 1 if is_part else _put(form, word, _MASK, field)
        is_process = before == _BRACKET and word > 1 and kind_of(out[word - 2]) & LOWER
        if value in (_CODE, _UNIT) and not (is_part or in_date or is_process):
            form.values[word] = hashed(codes, field, at)
    end -= end > 0 and out[end - 1] == _SPACE
    form.origins[end] = stop
    return end


@helper
def copy(codes: np.ndarray, start: int, stop: int, form: Form) -> int:
    """Do as `mask` does, but leave the string as it is."""
    end = 0
    for at in range(start, stop):
        if codes[at] not in (_KEEP_FROM, _KEEP_TO):
            end = _put(form, end, codes[at], at)
    form.origins[end] = stop
    return end


@inlined
def kind_of(code: int) -> int:
    """Return the bits that say what sort of character this is."""
    return np.int64(_KINDS[min(np.uint32(code), np.uint32(0xFFFF))])  # type: ignore[return-value]


@inlined
def among(word: int, words: np.ndarray) -> bool:
    """Tell whether a word, with a byte for each letter, is one of those that `packed` gave."""
    found = False
    for index in range(len(words)):
        found |= words[index] == word
    return found


@inlined
def hashed(codes: np.ndarray, start: int, stop: int) -> int:
    """Return a hash of `codes[start:stop]` that fits 32 bits and is not 0."""
    value = 1
    for at in range(start, stop):
        value = (value ^ codes[at]) * PRIME
    return narrowed(value)


@inlined
def narrowed(value: int) -> int:
    """Return a 64-bit hash as one of 32 bits."""
    return (value ^ value >> 32) & HASH_FLOOR - 1 | HASH_FLOOR


@inlined
def _put(form: Form, end: int, code: int, origin: int) -> int:
    place = np.uint64(end)
    form.codes[place], form.origins[place], form.values[place] = code, origin, 0
    return end + 1


@inlined
def _parts(codes: np.ndarray, at: int, stop: int, is_table: bool) -> bool:
    """Tell a separator of JSON members, key=value pairs or CSV cells."""
    code, after = codes[at], at + 1
    if code not in (_COMMA, _SEMICOLON, _AMPERSAND):
        return False
    if is_table and code != _AMPERSAND:
        return True
    if code == _COMMA and after + 1 < stop and codes[after] == _SPACE:
        return codes[after + 1] == _QUOTE
    while after < stop and kind_of(codes[after]) & FIELD:
        after += 1
    return after < stop and codes[after] in (_QUOTE, _EQUALS)


@inlined
def _value_of(
    codes: np.ndarray, start: int, end: int, stop: int, kinds: int, before: int, follows_value: bool
) -> int:
    """Tell a code, a date, a unit, or a number, id, address or path from a word."""
    if end - start > COMPARED_LENGTH:
        return _VALUE
    if kinds & DIGIT:
        return _CODE if _is_code(codes, start, end, kinds) else _VALUE
    after_colon = kind_of(codes[end + 1]) if end + 1 < stop and codes[end] == _COLON else 0
    if kinds & _JOINER:
        slashes, dots = 0, 0
        for at in range(start, end):
            slashes += codes[at] == _SLASH
            if codes[at] in (_DOT, _AT) and at + 1 < end:
                dots += kind_of(codes[at + 1]) & (LOWER | UPPER) != 0
        is_path = slashes > 1 or (codes[start] == _SLASH and end - start > 1)
        is_host = (dots > 1 and not kinds & UPPER) or (dots > 0 and after_colon == DIGIT)
        return _VALUE if is_path or is_host else _NO_VALUE
    if end - start > 5:
        return _NO_VALUE
    is_byte = end - start == 2 and (before == _COLON or after_colon & (LOWER | UPPER | DIGIT) != 0)
    if is_byte and 97 <= codes[start] | 32 <= 102 and 97 <= codes[start + 1] | 32 <= 102:
        return _VALUE  # part of a hardware address
    word = 0
    for at in range(start, end):
        word = word << 8 | min(codes[at], 255)
    if kinds & UPPER and among(word, _DATES):
        return _DATE
    if follows_value and among(word, _UNITS) and not (end < stop and codes[end] == _EQUALS):
        return _CODE if end - start == len("bytes") else _UNIT  # it may name the next value
    return _CODE if among(word, _CONSTANTS) else _NO_VALUE


@inlined
def _is_code(codes: np.ndarray, start: int, end: int, kinds: int) -> bool:
    """Of fields with a digit, tell those like 500, -1, 0xC0000005, ORA-00942 and ssh2."""
    if kind_of(codes[start]) & (LOWER | UPPER):
        figures, is_address = 0, False
        for at in range(start, end):
            figures += kind_of(codes[at]) == DIGIT
            is_address |= codes[at] in (_SLASH, _AT)
            is_address |= codes[at] in (_MINUS, _DOT) and not kinds & UPPER
        return not is_address and (kinds & UPPER != 0 or figures == 1)
    if end - start > _LONGEST_HEX:
        return False
    if end - start > 2 and codes[start + 1] == ord("x"):
        return True
    start, end = start + (codes[start] == _MINUS), end - (codes[end - 1] == _DOT)
    is_number = end - start <= _LONGEST_NUMBER
    for at in range(start, end):
        is_number &= kind_of(codes[at]) == DIGIT
    return is_number
