"""Joining templates that differ in length, since a value may be a list or take several words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from streamgas.clustering.auto.strings.lexicon import read_word
from streamgas.neighbours.lines import Line
from streamgas.neighbours.masking import MASK
from streamgas.neighbours.patterns import (
    ANY,
    LIST,
    PHRASE,
    Pattern,
    is_bare_value,
    is_parameter,
)

_SEVERAL = 4  # distinct values
_QUOTES = '"', "'"
_PROBES = 16  # lines that stand for a group


class Group(NamedTuple):
    """Lines that one statement printed: their indices, and their pattern."""

    members: list[int]
    tokens: list[str]


def join_by_outline(groups: list[Group]) -> list[Group]:
    """Join the groups that differ only in how many values stand in a row."""
    alike = defaultdict(list)
    for group in groups:
        runs = [(key, list(run)) for key, run in groupby(group.tokens, _outline)]
        outline = tuple(key for key, _ in runs)
        is_worded = any(read_word(key).is_solid for key in outline)
        alike[outline if is_worded else group.members[0]].append((group, [run for _, run in runs]))
    joined = []
    for found in alike.values():
        columns = zip(*(runs for _, runs in found), strict=True)
        tokens = [token for runs in columns for token in _covering(runs)]
        joined.append(Group([index for group, _ in found for index in group.members], tokens))
    return joined


def widen(groups: list[Group], lines: Sequence[Line]) -> list[Group]:
    """Let each group take in those that have a name of several words where it has a parameter."""
    alive, having = dict(enumerate(groups)), defaultdict(set)
    for number, group in alive.items():
        for token in group.tokens:
            having[token].add(number)
    for number, group in enumerate(groups):
        solid = [token for token in group.tokens if read_word(token).is_solid]
        if number not in alive or len(solid) < 2 or not any(map(is_parameter, group.tokens)):
            continue
        holders = [having[word] for word in solid if not is_parameter(word)]
        others = min(holders, key=len) if holders else set().union(*(having[key] for key in solid))
        for _ in range(2):  # a phrase that was parted has room for more
            rest = sorted(other for other in others if other in alive and other != number)
            if not rest or not (loose := _Loosened(group, lines)).seen:
                break
            for other in rest:
                if loose.takes(alive[other]):
                    group.members.extend(alive.pop(other).members)
            group = alive[number] = _tightened(Group(group.members, loose.tokens()), lines)
    return [_tightened(group, lines) for group in alive.values()]


def _tightened(group: Group, lines: Sequence[Line]) -> Group:
    """Part each phrase at a word that all of its lines have in the middle, as in `A to B`."""
    pattern, tokens = Pattern(group.tokens), []
    if pattern.is_fixed:
        return group
    words = [lines[index].form.split(" ") for index in group.members]
    aligned = [(own, starts) for own in words if (starts := pattern.align(own))]
    for place, token in enumerate(group.tokens):
        tokens.append(token)
        if token.endswith(PHRASE) and aligned:
            first, *others = (own[at[place] + 1 : at[place + 1] - 1] for own, at in aligned)
            common = [word for word in first if all(word in other for other in others)]
            tokens += (common[0], PHRASE) if common and len(others) >= _SEVERAL else ()
    return Group(group.members, tokens)


def _outline(token: str) -> str:
    is_value = is_bare_value(token) or read_word(token).is_value
    return MASK if is_value or (token.endswith(ANY) and not read_word(token).is_solid) else token


def _covering(runs: Sequence[list[str]]) -> list[str]:
    """Return tokens that match each of the runs."""
    if len(set(map(len, runs))) == 1:
        return [ANY if len(set(column)) > 1 else column[0] for column in zip(*runs, strict=True)]
    has_words = any(token.endswith(ANY) or token.isalpha() for run in runs for token in run)
    return [PHRASE if has_words else LIST]


class _Loosened:
    """A group's pattern, with room for several words at each parameter that has taken words."""

    def __init__(self, group: Group, lines: Sequence[Line]) -> None:
        self._lines, self._parts = lines, list(_parts(group.tokens))
        own, seen = Pattern(group.tokens), defaultdict[int, set[str]](set)
        bounds = [0, *accumulate(map(len, self._parts))]
        places = [place for place, part in enumerate(self._parts) if _is_open(part[0])]
        for index in group.members[: 16 * _PROBES]:
            words = lines[index].form.split(" ")
            starts = own.align(words) or []
            for place in places if starts else ():
                span = slice(starts[bounds[place]], starts[bounds[place + 1]])
                seen[place].update(_filler(self._parts[place][0], words[span]))
        self.seen = {place: words for place, words in seen.items() if len(words) > 1}  # by place
        self._pattern = Pattern([
            part[0][:-1] + PHRASE if place in self.seen else part[0]
            for place, part in enumerate(self._parts)
        ])  # fmt: skip
        self._widened: set[int] = set()

    def tokens(self) -> list[str]:
        """Return the pattern, loose only where it has had to be."""
        return [
            token
            for place, part in enumerate(self._parts)
            for token in ([self._pattern.tokens[place]] if place in self._widened else part)
        ]

    def takes(self, other: Group) -> bool:
        """Tell whether the other's lines fit, with something like a name at each parameter."""
        fillers = defaultdict(set)
        for index in other.members[:_PROBES]:
            if (found := self._fillers(index)) is None:
                return False
            for place, filler, in_message in found:
                fillers[place, in_message].add(filler)
        widened = {
            place
            for (place, _), found in fillers.items()
            if self._parts[place][0].endswith(PHRASE)
            or {*map(len, found)} != {len(self._parts[place])}
        }
        if not widened or not all(self._are_names(*key, found) for key, found in fillers.items()):
            return False
        self._widened |= widened
        return True

    def _fillers(self, index: int) -> list[tuple[int, tuple[str, ...], bool]] | None:
        words, (first, last) = self._lines[index].form.split(" "), self._lines[index].message
        if (starts := self._pattern.align(words)) is None:
            return None
        spans = zip(self._pattern.tokens, starts, starts[1:], strict=False)
        return [
            (place, _filler(token, words[start:stop]), start <= first < last <= stop)
            for place, (token, start, stop) in enumerate(spans)
            if token.endswith(PHRASE)
        ]

    def _are_names(self, place: int, is_message: bool, fillers: set[tuple[str, ...]]) -> bool:
        seen, words = self.seen.get(place, set()), {word for filler in fillers for word in filler}
        if is_message:
            return False
        if words <= seen or max(map(len, fillers)) == 1:
            return len(words) >= _SEVERAL or not any(read_word(w).is_event for w in words - seen)
        traits = [read_word(word) for word in words - seen]
        if any(word.key or word.is_sign or not word.is_solid for word in traits):
            return False
        ends = {word for filler in fillers for word in (filler[0], filler[-1])}
        if all(read_word(word).is_capitalised for word in ends | seen):
            return not any(word.lower().endswith("ed") for word in words - seen if len(word) > 5)
        constants = set.intersection(*map(set, fillers)) - seen
        is_deed = any(read_word(word).is_event and not word.endswith("ing") for word in constants)
        if len(seen) < _SEVERAL or is_deed:
            return False
        if len(fillers) > 1:  # words that stay while others change are wording
            return not constants
        part = self._parts[place]
        is_long = place in self._widened or len(part) > 1 or part[0].endswith(PHRASE)
        return (is_long or len(constants) < 2 or len(words) == 2) and self._is_framed(place)

    def _is_framed(self, place: int) -> bool:
        """Tell whether what stands around the parameter shows where a name begins or ends."""
        tokens = self._pattern.tokens
        if tokens[place][:-1].endswith(_QUOTES):
            return True
        lead, after = ["", "", "", *tokens][place : place + 3], [*tokens, ""][place + 1]
        is_led = read_word(lead[-1]).introduces and (
            lead[-1].isalpha() or all(word.rstrip(":").isalpha() for word in lead)
        )
        return not read_word(tokens[place]).is_solid and (is_led or read_word(after).is_solid)


def _is_open(token: str) -> bool:
    return token.endswith((ANY, PHRASE))


def _filler(token: str, words: list[str]) -> tuple[str, ...]:
    """Return the words that stand for a parameter, without its key and its quotes."""
    return tuple(" ".join(words)[len(token) - 1 :].strip("\"'}],").split(" "))


def _parts(tokens: list[str]) -> Iterator[list[str]]:
    """Yield the tokens one by one, but parameters in a row together."""
    part: list[str] = []
    for token in tokens:
        if part and not (_is_open(part[0]) and token in (ANY, PHRASE)):
            yield part
            part = []
        part.append(token)
    yield part
