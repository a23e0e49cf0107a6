"""Counting the values in each slot of a template, to tell statuses and codes from ids."""

from collections.abc import Sequence
from typing import NamedTuple

from streamgas.clustering.auto.strings.lexicon import is_label, is_measure
from streamgas.neighbours.lines import MAX_WORDS, Line
from streamgas.neighbours.masking import MASK
from streamgas.neighbours.notes import FEW, SETTLED, SURPRISE, Note
from streamgas.neighbours.patterns import LIST, Pattern, is_parameter
from streamgas.neighbours.templates import Slot, Template, longest_run

_COUNTER = 5  # consecutive numbers, which no set of statuses has
_MOST_COMBINATIONS = 24  # of a template's usual values, as fine clusters


class Node(NamedTuple):
    """One of the gas's strings."""

    digest: str
    line: Line
    note: Note


def template_of(tokens: list[str], nodes: Sequence[Node]) -> Template:
    """Return the template with this pattern, as its nodes show it. They come oldest first."""
    lines = sum({node.digest: node.note.lines for node in nodes}.values())
    slots, combinations = [], 1
    found = _few_valued(tokens, nodes)
    for slot in sorted(found, key=lambda slot: [*slot.ranks.values()].count(0)):
        usual = [*slot.ranks.values()].count(0)
        if lines < SETTLED * len(slot.ranks):
            slot = slot._replace(ranks=dict.fromkeys(slot.ranks, 0))
        elif usual > 1 and combinations * usual <= _MOST_COMBINATIONS:
            slot, combinations = slot._replace(splits=True), combinations * usual
        slots.append(slot)
    slots.sort(key=lambda slot: slot.place)
    return Template(tokens, nodes[0].line.kept, lines, slots, [node.digest for node in nodes])


def _few_valued(tokens: list[str], nodes: Sequence[Node]) -> list[Slot]:
    pattern, masked = Pattern(tokens), set()
    ranks: dict[int, dict[str, int]] = {
        place: {}
        for place, token in enumerate(tokens)
        if (MASK in token or is_parameter(token)) and token != LIST
    }
    for age, (_, line, note) in enumerate(nodes):
        words, details = line.form.split(" "), line.detail.split(" ")
        if not ranks or (starts := pattern.align(words)) is None:
            continue
        for place, values in list(ranks.items()):
            start, stop = starts[place], starts[place + 1]
            value = " ".join(details[start:stop])
            rank = values.setdefault(value, age if values and note.role == SURPRISE else 0)
            if has_code := MASK in words[start]:
                masked.add(place)
            is_many = len(values) > FEW or (has_code and note.many >> start % MAX_WORDS & 1)
            # A value that stays masked is an address, a time or a long id.
            if is_many or (MASK in value and not rank):
                del ranks[place]
    beside, slots = ["", *tokens, ""], []
    for place, values in ranks.items():
        before, token, after = beside[place : place + 3]
        key = token[:-1] if is_parameter(token) else token.partition(MASK)[0]
        names = [value.removeprefix(key) for value in values]
        if place not in masked:
            slots += [Slot(place, values, False, True, True)] if values else []
        elif all(map(is_label, names)):
            slots += [Slot(place, values, False, True, False)] if len(values) == 1 else []
        elif longest_run(names) < _COUNTER and not is_measure(_leading(before, key), after):
            slots.append(Slot(place, values, False, False, True))
    return slots


def _leading(before: str, key: str) -> str:
    """Return what names a value: its key, or else the word before, unless that is a pair."""
    if any(map(str.isalpha, key)):
        return key
    return "" if "=" in before or is_parameter(before) else before
