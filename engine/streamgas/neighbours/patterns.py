"""A pattern of words with parameters among them, and matching lines to it."""

import re
from collections.abc import Sequence
from operator import itemgetter

from streamgas.neighbours.masking import MASK

# A token is a word, or else a key, which may be empty, and then one of these noncharacters.
ANY, PHRASE, LIST = "\ufdd2", "\ufdd3", "\ufdd4"  # one word, a few words, any number of values
LONGEST_PHRASE = 6  # words
_MOST_SIGNS = 32  # in a phrase, in a script without spaces

_BARE_VALUE = re.compile(rf"[\W\d]*{MASK}[\W\d]*")


def is_parameter(token: str) -> bool:
    """Tell whether a token stands for other words than itself."""
    return token.endswith((ANY, PHRASE, LIST))


def is_bare_value(word: str) -> bool:
    """Tell whether a word is only masks and punctuation."""
    return word == MASK or (MASK in word and bool(_BARE_VALUE.fullmatch(word)))


class Pattern:
    """Matches lists of words. Where a value stands, a word may too, if enough else is the same.

    >>> Pattern(["from", PHRASE, "port", "#"]).align("from New York port #".split())
    [0, 1, 3, 4, 5]
    """

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tokens = tuple(tokens)
        self._gaps = [place for place, token in enumerate(tokens) if token.endswith((PHRASE, LIST))]
        bounds = zip([-1, *self._gaps], [*self._gaps, len(tokens)], strict=True)
        self._runs = [_Run(tokens[after + 1 : stop]) for after, stop in bounds]
        self.wording = frozenset(word for run in self._runs for word in run.wording)
        self._stretches = sum(len(run.wording) + len(run.keys) for run in self._runs) // 2
        self._starts = list(range(len(tokens) + 1))

    @property
    def is_fixed(self) -> bool:
        """Whether all its lines have the same number of words."""
        return not self._gaps

    def align(self, words: list[str]) -> list[int] | None:
        """Return where each token starts among the words, and then their number, or else None."""
        if not self._gaps:
            fits = len(words) == len(self.tokens) and self._runs[0].fits(words, self._stretches)
            return self._starts if fits else None
        first, *others = self._runs
        if len(words) < len(self.tokens) or not first.fits(words[: first.size], self._stretches):
            return None
        starts, at = list(range(first.size)), first.size
        for gap, run in zip(self._gaps, others, strict=True):
            # The earliest place for each run leaves the most room for the others.
            places: Sequence[int] = range(at + 1, len(words) - len(self.tokens) + gap + 2)
            if run is others[-1]:
                places = places[-1:]
            elif key := self.tokens[gap + run.size + 1][:-1]:
                places = [p for p in places if words[p + run.size].startswith(key)]
            stop = next((p for p in places if run.fits(words[p : p + run.size], 0)), None)
            if stop is None or not _fills(self.tokens[gap], words[at:stop]):
                return None
            starts += at, *range(stop, stop + run.size)
            at = stop + run.size
        return [*starts, at]


class _Run:
    """Tokens that each take one word."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.size = len(tokens)
        self.keys = [(p, t[:-1]) for p, t in enumerate(tokens) if t.endswith(ANY) and t != ANY]
        self._values = [p for p, token in enumerate(tokens) if is_bare_value(token)]
        places = [p for p, t in enumerate(tokens) if not (t.endswith(ANY) or is_bare_value(t))]
        self.wording = [tokens[place] for place in places]
        self._pick = itemgetter(*places) if places else len
        self._picked = self._pick(list(tokens))

    def fits(self, words: list[str], stretches: int) -> bool:
        if self._pick(words) != self._picked:
            return False
        for place, key in self.keys:
            if not words[place].startswith(key):
                return False
        for place in self._values:
            stretches -= not is_bare_value(words[place])
        return stretches >= 0


def _fills(token: str, words: list[str]) -> bool:
    if token.endswith(LIST):
        return all(MASK in word or not word.isalpha() for word in words)
    is_short = len(words) <= LONGEST_PHRASE or (
        len(words) <= _MOST_SIGNS and not any(word.isascii() for word in words)
    )
    return is_short and words[0].startswith(token[:-1])
