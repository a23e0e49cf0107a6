"""Deciding a stream's layout by a vote among its first messages."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgas import MAX_WIDTH
from streamgasd.decoding import roles
from streamgasd.decoding.causes import Cause, Rejection
from streamgasd.decoding.layout import (
    NUMBER_TYPES,
    Field,
    Layout,
    Path,
    find_path,
    is_unicode,
    look_up,
    number,
    text,
    vector,
)
from streamgasd.suggest import closest, listing

if TYPE_CHECKING:
    from streamgasd.settings import InputSettings

log = logging.getLogger(__name__)

ENOUGH_MESSAGES = 200
# A message may stand for this many of its points, so that one large message outvotes nobody.
_POINTS_PER_MESSAGE = 50
_ENOUGH_VALUES = 500_000
_OPTIONAL_SHARE = 0.1
_ODD_MESSAGES = 5
_OBJECTS: Any = "objects"  # the candidate whose fields are yet to be chosen


class Election:
    """Messages vote for the layout that would read them."""

    def __init__(self, settings: "InputSettings", metric: str) -> None:
        self._settings = settings
        self._metric = metric
        self._strings = metric == "edit"
        self._votes: Counter[Any] = Counter()
        self._points: Counter[Any] = Counter()
        self._objects: list[list[dict[str, Any]]] = []
        self._values_seen = 0
        self._left_out: dict[str, str] = {}

    @property
    def has_enough(self) -> bool:
        voters = self._votes.total()
        return voters >= ENOUGH_MESSAGES or (voters >= 5 and self._values_seen >= _ENOUGH_VALUES)

    def add(self, items: list[Any]) -> None:
        """Count one message's points, or raise `Rejection` if no layout could read them."""
        candidate = self.candidate(items[0])
        sample = items[:_POINTS_PER_MESSAGE]
        self._votes[candidate] += 1
        self._points[candidate] += len(items)
        if type(items[0]) is dict:
            self._objects.append([item for item in sample if type(item) is dict])
        if candidate is _OBJECTS:
            self._values_seen += len(sample) * sum(f.size or 1 for f, _ in self._leaves(items[0]))
        else:
            self._values_seen += len(items) * (candidate.width or 1)

    def is_settled(self) -> bool:
        """Tell whether the lead is beyond doubt, although few messages have voted."""
        (leader, votes), *others = self._votes.most_common(2) or [(None, 0)]
        if leader is None:
            return True
        if others and others[0][1] == votes:
            return False
        if leader is _OBJECTS:
            kinds = Counter(frozenset(dict(self._leaves(first))) for first, *_ in self._objects)
            return votes >= 3 or (len(kinds) == 1 and self._points[leader] >= 2)
        settings = self._settings
        foretold = settings.dimensions or leader.width in (None, len(settings.features or ()))
        return bool(foretold) or self._points[leader] >= 2

    def winner(self) -> Layout | None:
        """Return the chosen layout, and log it. None means that no message had a point."""
        if not self._votes:
            return None
        leader = max(self._votes, key=self._votes.__getitem__)
        layout = self._choose_fields() if leader is _OBJECTS else leader
        if layout is None:
            return None
        self._announce(layout)
        objects = bool(layout.fields) and 2 * len(self._objects) >= self._votes.total()
        return replace(layout, objects=objects, extra_paths=self._extra_paths())

    def candidate(self, item: Any) -> Any:
        """Return what a point votes for, or raise the `Rejection` that explains it."""
        features = self._settings.features
        if type(item) is not dict:
            layout = self._bare_layout(item)
        elif features:
            layout = self._layout_of([self._named_field(item, name) for name in features])
        elif next(self._leaves(item), None):
            return _OBJECTS
        else:
            wanted = "string" if self._strings else "numeric"
            raise Rejection(Cause.MISSING_FIELD, f"the object has no {wanted} field")
        self._check_width(layout)
        layout.point(item)
        return layout

    def _bare_layout(self, item: Any) -> Layout:
        fields = tuple(Field(tuple(name.split("."))) for name in self._settings.features or ())
        if self._strings:
            return Layout(None, fields)
        width = len(item) if type(item) is list else 1
        if len(fields) == 1 and width > 1:
            fields = (Field(fields[0].path, width),)
        elif fields:
            width = len(fields)
        return Layout(width, fields)

    def _named_field(self, item: dict[str, Any], name: str) -> Field:
        path = find_path(item, name)
        if path is None:
            close = closest(name, [field.name for field, _ in self._leaves(item)])
            hint = f" (the message has {close[:80]})" if close else ""
            raise Rejection(Cause.MISSING_FIELD, f"{name} is missing{hint}")
        value = look_up(item, path)
        return Field(path, len(value) if type(value) is list and value else None)

    def _layout_of(self, fields: list[Field]) -> Layout:
        width = None if self._strings else sum(field.size or 1 for field in fields)
        return Layout(width, tuple(fields))

    def _check_width(self, layout: Layout) -> None:
        wanted = 2 if self._metric == "haversine" else self._settings.dimensions
        if layout.width is None or layout.width == wanted:
            return
        if wanted or not 0 < layout.width <= MAX_WIDTH:
            limit = wanted or f"1 to {MAX_WIDTH:,}"
            raise Rejection(Cause.WRONG_WIDTH, f"the point has {layout.width} numbers, not {limit}")

    def _leaves(self, item: dict[str, Any], above: Path = ()) -> Iterator[tuple[Field, Any]]:
        """Yield each field that could be a feature, with its value."""
        for key, value in item.items():
            if not is_unicode(key):
                continue
            field = Field((*above, key))
            try:
                if type(value) is dict:
                    yield from self._leaves(value, field.path)
                elif self._strings:
                    yield field, text(value, key)
                elif type(value) in NUMBER_TYPES:
                    yield field, number(value, key)
                elif type(value) is list and 0 < len(value) <= MAX_WIDTH:
                    yield Field(field.path, len(value)), vector(value, len(value), key)
            except Rejection:
                continue

    def _choose_fields(self) -> Layout | None:
        samples = self._samples_of_usual_fields()
        by_name = {field.name: field for field in samples}
        named = {name: samples[field] for name, field in by_name.items()}
        if self._strings:
            chosen = [name] if (name := roles.choose_text(named)) else []
        else:
            arrays = {name: np.array(values) for name, values in named.items()}
            chosen, left_out = roles.choose_numbers(arrays, self._metric)
            self._left_out |= left_out
        layout = self._layout_of([by_name[name] for name in chosen])
        try:
            self._check_width(layout)
        except Rejection:
            chosen = []
        if not chosen:
            log.error("Cannot tell which fields to cluster on.%s Set input.features.", self._why())
        return layout if chosen else None

    def _samples_of_usual_fields(self) -> dict[Field, list[Any]]:
        """A field that is often absent is left out: each message without it would be rejected."""
        samples: dict[Field, list[Any]] = defaultdict(list)
        presences = []
        for items in self._objects:
            presence: dict[Field, float] = defaultdict(float)
            for item in items:
                for field, value in self._leaves(item):
                    samples[field].append(value)
                    presence[field] += 1 / len(items)
            presences.append(presence)
        support: dict[Field, float] = defaultdict(float)
        for presence in presences:
            for field, share in presence.items():
                support[field] += share
        # Messages of another kind altogether, such as heartbeats, have no say.
        declared = (self._settings.id, self._settings.time)
        rivals = [field for field in support if field.name not in declared]
        measured = [field for field in rivals if self._could_be_chosen(field, samples[field])]
        voters = max((support[field] for field in measured or rivals), default=0)
        tolerated = max(_OPTIONAL_SHARE * voters, min(_ODD_MESSAGES, voters / 2 - 0.01))
        usual = {field: samples[field] for field in rivals if support[field] >= voters - tolerated}
        rare = {field.path for field in rivals} - {field.path for field in usual}
        self._left_out = {field.name: "often absent" for field in rivals if field.path in rare}
        return usual

    def _could_be_chosen(self, field: Field, values: list[Any]) -> bool:
        if self._strings:
            return roles.choose_text({field.name: values}) is not None
        return bool(roles.choose_numbers({field.name: np.array(values)}, "euclidean")[0])

    def _extra_paths(self) -> tuple[Path, ...]:
        paths = []
        for name in filter(None, (self._settings.id, self._settings.time)):
            found = Counter(find_path(first, name) for first, *_ in self._objects)
            if seen := [path for path, _ in found.most_common() if path]:
                paths.append(seen[0])
            elif self._objects:
                log.warning("None of the first messages has the field %s.", name)
        return tuple(paths)

    def _announce(self, layout: Layout) -> None:
        names = [f"{f.name} ({f.size} numbers)" if f.size else f.name for f in layout.fields]
        bare = "strings" if layout.width is None else f"arrays of {layout.width} numbers"
        if self._settings.features or not names:
            log.info("Features: %s.", listing(names) or bare)
        else:
            advice = "Set input.features to choose others."
            log.info("Inferred features: %s.%s %s", listing(names), self._why(), advice)

    def _why(self) -> str:
        reasons = [f"{name} ({reason})" for name, reason in self._left_out.items()]
        return f" Left out: {listing(reasons)}." if reasons else ""
