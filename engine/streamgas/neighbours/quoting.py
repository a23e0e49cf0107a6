"""The quoted parts of a canonical string: a structured line's message, and values with spaces."""

import numpy as np

from streamgas._native.compiling import helper, inlined
from streamgas.neighbours.masking import FIELD, LOWER, SIGN, UPPER, among, kind_of, packed

GLUE = "\x1f"  # a space inside a value, which makes the value one word

_GLUE, _SPACE, _QUOTE, _APOSTROPHE, _COLON, _EQUALS, _ESCAPE = map(ord, GLUE + " \"':=\\")
_BRACE, _UNBRACE, _BRACKET, _UNBRACKET = map(ord, "{}[]")
_MESSAGE_KEYS = packed("msg message event log text")  # the likeliest first
_PLAIN_KEYS = 3  # the others are keys of a message only in JSON
_LONGEST_NAME = 6  # signs, in a script without spaces


@helper
def find_message(codes: np.ndarray, length: int) -> tuple[int, int]:
    """Return where the value of the line's message field starts and stops, or (0, 0)."""
    at, depth, best, message = 0, 0, 2**30, (0, 0)
    while at < length:
        code, rank = codes[at], len(_MESSAGE_KEYS)
        depth += (code == _BRACE) - (code == _UNBRACE)
        if code == _EQUALS:
            key = at
            while key > 0 and kind_of(codes[key - 1]) & FIELD:
                key -= 1
            rank = _rank(codes, key, at, _PLAIN_KEYS)
        elif _opens(codes, at):
            key, at = at + 1, _closing(codes, at, length)
            if at + 1 < length and codes[at + 1] == _COLON:
                key += codes[key] == ord("@")
                rank, at = _rank(codes, key, at, len(_MESSAGE_KEYS)), at + 1
        at += 1
        order = depth * len(_MESSAGE_KEYS) + rank
        if rank < len(_MESSAGE_KEYS) and order < best and at < length:
            if _opens(codes, at):
                best, message = order, (at, min(_closing(codes, at, length) + 1, length))
            elif code == _EQUALS:
                best, message = order, (at, _next_pair(codes, at, length))
    return message


@helper
def glue_values(codes: np.ndarray, length: int, message: int, after_message: int) -> None:
    """Make one word of each JSON list and each quotation, unless that may be the message."""
    at = 0
    while at < length:
        stop = at
        if at == message and after_message:
            at = stop = after_message - 1
        elif _opens(codes, at):
            stop = _closing(codes, at, length)
            if stop == length or (not after_message and _is_sentence(codes, at, stop)):
                at = stop
        elif codes[at] == _BRACKET and at > 1 and codes[at - 1] == _COLON:
            stop = _end_of_list(codes, at, length) if codes[at - 2] == _QUOTE else at
            if at < message < stop or stop == length:
                at = stop
        for place in range(at, stop):
            codes[place] = _GLUE if codes[place] == _SPACE else codes[place]
        at = stop + 1


@inlined
def _opens(codes: np.ndarray, at: int) -> bool:
    return codes[at] in (_QUOTE, _APOSTROPHE) and not (at and kind_of(codes[at - 1]) & FIELD)


@inlined
def _closing(codes: np.ndarray, opening: int, length: int) -> int:
    at, quote = opening + 1, codes[opening]
    while at < length:
        is_end = at + 1 == length or not kind_of(codes[at + 1]) & LOWER
        if codes[at] == quote and codes[at - 1] != _ESCAPE and is_end:
            break
        at += 1
    return at


@inlined
def _end_of_list(codes: np.ndarray, at: int, length: int) -> int:
    depth = 1
    while depth and at + 1 < length:
        at += 1
        depth += (codes[at] == _BRACKET) - (codes[at] == _UNBRACKET)
    return length if depth else at


@inlined
def _next_pair(codes: np.ndarray, at: int, length: int) -> int:
    """Return where an unquoted value stops: before the next key=value, or with the line."""
    stop = at
    for place in range(at, length):
        if codes[place] == _EQUALS and stop > at:
            return stop
        stop = place if codes[place] == _SPACE else stop
    return length


@inlined
def _rank(codes: np.ndarray, start: int, stop: int, count: int) -> int:
    word = 0
    for at in range(start, stop if stop - start < 8 else start):
        word = word << 8 | min(codes[at] | 32, 255)
    if not among(word, _MESSAGE_KEYS[:count]):
        return len(_MESSAGE_KEYS)
    rank = 0
    while _MESSAGE_KEYS[rank] != word:
        rank += 1
    return rank


@inlined
def _is_sentence(codes: np.ndarray, start: int, stop: int) -> bool:
    """Names have capitals, and a sentence has at least as many words without."""
    plain, capitals, signs = 0, int(kind_of(codes[start + 1]) == UPPER), 0
    for at in range(start + 1, stop):
        if codes[at - 1] == _SPACE:
            kind = kind_of(codes[at])
            plain, capitals = plain + (kind == LOWER), capitals + (kind == UPPER)
            signs += kind & SIGN != 0
    return plain >= max(capitals, 1) or signs > _LONGEST_NAME
