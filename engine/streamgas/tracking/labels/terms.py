"""Splitting a text in any script into the terms that a label may be made of."""

import re
import sys
import unicodedata
from functools import lru_cache

import regex

# Scripts that are written without spaces, with the lengths in characters of their usual words.
_UNSPACED = {
    "ideographs": (r"\p{Han}\p{Hiragana}", range(2, 5)),
    "syllables": (r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}", range(3, 7)),
}
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_KATAKANA}{''.join(s for s, _ in _UNSPACED.values())}]]"
_RUN = regex.compile(
    "".join(rf"(?P<{name}>[[{script}]--\p{{P}}]+)|" for name, (script, _) in _UNSPACED.items())
    + rf"[{_KATAKANA}]+|{_LETTER}[{_LETTER}\p{{M}}\u200c]*(?:'{_LETTER}+)?(?:#|\+\+)?",
    regex.VERSION1,
)
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)?(?:#|\+\+)?")  # the same, many times quicker
_CHARACTER = regex.compile(r"\X")
_IS_UNSPACED = regex.compile(f"[{''.join(script for script, _ in _UNSPACED.values())}]")
_IS_GRAMMAR = regex.compile(r"\p{Hiragana}")  # at the start of a term: particles and endings
_IS_DENSE = regex.compile(rf"[\p{{Han}}\p{{Hangul}}{_KATAKANA}]")  # a syllable to a character
_MOST_TERMS, _LONGEST_WORD, _LONGEST_ENDING = 160, 30, 3
_FULL_LENGTH = 4  # letters; in every language the shortest words say least (Zipf, 1935)

# In other languages, such words lose only by being short and by being common to all clusters.
_ENGLISH_GRAMMAR = """
a about after again all also am an and any anything are aren't as at be because been before being
but by can can't cannot could couldn't did didn't do does doesn't doing don't for from get got had
has hasn't have haven't he her here him his i i'd i'll i'm i've if in into is isn't it its just
like may me might more much must my need now of on one or our please she should so some than that
the their them then there these they this those to too us very want was wasn't we were while whom
will with won't would you you're your
"""
_STOP_WORDS = frozenset(_ENGLISH_GRAMMAR.split())
# These say little, but may be all that tells one request from another.
_WEAK_WORDS = frozenset(["how", "no", "not", "what", "when", "where", "which", "who", "why"])


@lru_cache(maxsize=2**16)  # most kept texts outlast many updates
def terms_of(text: str) -> tuple[str, ...]:
    """Return a text's distinct terms in order: its words, or where it has no spaces, its n-grams.

    >>> terms_of("Doesn't C++ have Müller's GC?")
    ('c++', 'müller', 'gc')
    >>> terms_of("iPhone 退款慢")
    ('iphone', '退款', '退款慢', '款慢')
    """
    text = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    found = _ASCII_WORD.findall(text) if text.isascii() else _in_any_script(text)
    words = dict.fromkeys([word.removesuffix("'s") for word in found] if "'" in text else found)
    kept = [word for word in words if word not in _STOP_WORDS and len(word) <= _LONGEST_WORD]
    return tuple(map(sys.intern, kept[:_MOST_TERMS]))


def word_count(text: str) -> float:
    """Return about how many words a text has. A date, a number or an id is at most one.

    >>> [word_count(text) for text in ("Where is it?", "我的包裹在哪里", "2027-01-31 08:00 UTC")]
    [3.0, 3.5, 1.0]
    """
    runs = (run for run in _RUN.finditer(text) if run.lastgroup)
    unspaced = [len(run[0]) / _UNSPACED[run.lastgroup or ""][1].start for run in runs]
    spaced = [word for word in text.split() if not _IS_UNSPACED.search(word)]
    return sum(unspaced, 0.0) + sum(any(map(str.isalpha, word)) for word in spaced)


@lru_cache(maxsize=2**16)
def worth(term: str) -> float:
    """Return how much a term is likely to say, from about 0 to 1, by its form alone."""
    if term in _WEAK_WORDS or _IS_GRAMMAR.match(term):
        return 0.3
    if _IS_UNSPACED.match(term):
        return 1 + len(term) / 100  # so a whole word beats its parts, which are just as common
    letters = len(term) * (2 if _IS_DENSE.match(term) else 1)
    return min(letters / _FULL_LENGTH, 1) / (2 if term.isdigit() else 1)


def overlap(term: str, other: str) -> bool:
    """Tell whether two terms are forms or parts of one word.

    >>> overlap("booking", "booked"), overlap("play", "playlist"), overlap("退款", "款慢")
    (True, False, True)
    """
    short, long = sorted((term, other), key=len)
    if _IS_UNSPACED.match(short):
        joins = (
            long.endswith(short[:n]) or long.startswith(short[-n:]) for n in range(1, len(short))
        )
        return short in long or any(joins)
    stem = max(len(short) - 2, _FULL_LENGTH)
    is_inflected = stem <= len(short) >= len(long) - _LONGEST_ENDING
    return long == f"{short}s" or (is_inflected and long.startswith(short[:stem]))


def _in_any_script(text: str) -> list[str]:
    terms = []
    for run in _RUN.finditer(text):
        if run.lastgroup:
            terms += _n_grams(_CHARACTER.findall(run[0]), _UNSPACED[run.lastgroup][1])
        else:
            terms.append(run[0])
    return terms


def _n_grams(characters: list[str], lengths: range) -> list[str]:
    count = len(characters)
    if count < lengths.start:
        return ["".join(characters)]
    spans = ((start, start + length) for start in range(count) for length in lengths)
    return ["".join(characters[start:stop]) for start, stop in spans if stop <= count]
