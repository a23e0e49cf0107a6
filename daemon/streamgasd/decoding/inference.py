"""Deciding a stream's layout by a vote among its first messages."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from streamgas import MAX_WIDTH, PointKind
from streamgasd.decoding import geojson
from streamgasd.decoding.causes import Cause, Rejection
from streamgasd.decoding.fields import choose_fields, leaves
from streamgasd.decoding.layout import Field, Layout, Path, find_path, look_up
from streamgasd.suggest import closest, listing

if TYPE_CHECKING:
    from streamgasd.settings import InputSettings

log = logging.getLogger(__name__)

ENOUGH_MESSAGES = 200
_POINTS_PER_MESSAGE = 1000
_ENOUGH_VALUES = 100_000  # large messages need not be so many
_OBJECTS: Any = "objects"  # the candidate whose fields are yet to be chosen


class SchemaInference:
    """Chooses a stream's layout: each message votes for the layout that would read it.

    `settings` may already fix the features or their number. `kind` says what a point must be.
    """

    def __init__(self, settings: "InputSettings", kind: PointKind) -> None:
        self._settings = settings
        self._kind = kind
        self._votes: Counter[Any] = Counter()
        self._points: Counter[Any] = Counter()
        self._objects: list[list[dict[str, Any]]] = []
        self._values_seen = 0
        self._left_out: dict[str, str] = {}

    @property
    def has_votes(self) -> bool:
        """Whether any message so far held a point."""
        return bool(self._votes)

    @property
    def has_enough(self) -> bool:
        """Whether the sample is large enough to decide without waiting for more."""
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
            self._values_seen += len(sample) * sum(f.size or 1 for f in self._fields(items[0]))
        else:
            self._values_seen += len(items) * (candidate.width or 1)

    def is_conclusive(self) -> bool:
        """Tell whether the lead is beyond doubt, although few messages have voted."""
        (leader, votes), *others = self._votes.most_common(2)
        if others and others[0][1] == votes:
            return False
        if leader is _OBJECTS:
            shapes = Counter(frozenset(self._fields(first)) for first, *_ in self._objects)
            return votes >= 3 or (len(shapes) == 1 and self._points[leader] >= 2)
        settings = self._settings
        expected = settings.dimensions or leader.width in (None, len(settings.features or ()))
        return bool(expected) or self._points[leader] >= 2

    def choose_layout(self, learned: Sequence[str] | None = None) -> Layout | None:
        """Return the chosen layout, and log it. None means that no message had a point.

        `learned` is the order in which a gas already has a place's columns.
        """
        if not self._votes:
            return None
        leader = max(self._votes, key=self._votes.__getitem__)
        layout = self._choose_fields() if leader is _OBJECTS else leader
        if layout is None:
            return None
        layout = layout.ordered_as(learned)
        self._announce(layout)
        objects = bool(layout.fields) and 2 * len(self._objects) >= self._votes.total()
        return replace(layout, objects=objects, extra_paths=self._extra_paths())

    def candidate(self, item: Any) -> Any:
        """Return what a point votes for, or raise the `Rejection` that explains it."""
        features = self._settings.features
        if type(item) is not dict:
            layout = self._bare_layout(item)
        elif features:
            named = [self._named_field(item, name) for name in features]
            if self._kind.columns:
                named = geojson.expanded(item, named)
            is_position = bool(self._kind.columns) and geojson.is_longitude_first(item, named)
            layout = self._layout_of(named, is_position)
        elif fields := self._fields(item):
            if len(fields) > MAX_WIDTH:
                raise Rejection(Cause.WRONG_WIDTH, f"the object has over {MAX_WIDTH:,} fields")
            return _OBJECTS
        else:
            wanted = "string" if self._kind.is_text else "numeric"
            raise Rejection(Cause.MISSING_FIELD, f"the object has no {wanted} field")
        self._check_width(layout)
        layout.point(item)
        return layout

    def _bare_layout(self, item: Any) -> Layout:
        fields = tuple(Field(tuple(name.split("."))) for name in self._settings.features or ())
        if self._kind.is_text:
            return Layout(None, fields)
        width = len(item) if type(item) is list else 1
        if len(fields) == 1 and width > 1:
            fields = (Field(fields[0].path, width),)
        elif fields:
            width = len(fields)
        return self._ordered_by_names(Layout(width, fields))

    def _named_field(self, item: dict[str, Any], name: str) -> Field:
        path = find_path(item, name)
        if path is None:
            close = closest(name, [field.name for field in self._fields(item, most=100)])
            hint = f" (the message has {close[:80]})" if close else ""
            raise Rejection(Cause.MISSING_FIELD, f"{name} is missing{hint}")
        value = look_up(item, path)
        return Field(path, len(value) if type(value) is list and value else None)

    def _layout_of(self, fields: list[Field], is_position: bool) -> Layout:
        width = None if self._kind.is_text else sum(field.size or 1 for field in fields)
        layout = Layout(width, tuple(fields), longitude_first=is_position)
        return layout if is_position else self._ordered_by_names(layout)

    def _ordered_by_names(self, layout: Layout) -> Layout:
        if self._kind.columns and self._kind.is_reversed(layout.input_features):
            return replace(layout, longitude_first=True)
        return layout

    def _check_width(self, layout: Layout) -> None:
        wanted = len(self._kind.columns) or self._settings.dimensions
        if layout.width is None or layout.width == wanted:
            return
        if wanted or not 0 < layout.width <= MAX_WIDTH:
            limit = wanted or f"1 to {MAX_WIDTH:,}"
            raise Rejection(Cause.WRONG_WIDTH, f"the point has {layout.width} numbers, not {limit}")

    def _fields(self, item: dict[str, Any], most: int = MAX_WIDTH + 1) -> list[Field]:
        return [field for field, _ in islice(leaves(item, self._kind), most)]

    def _choose_fields(self) -> Layout | None:
        reserved = self._settings.extra_fields
        chosen, self._left_out = choose_fields(self._objects, self._kind, reserved)
        layout = self._layout_of(chosen, any(type(field.path[-1]) is int for field in chosen))
        with suppress(Rejection):
            self._check_width(layout)
            if chosen:
                return layout
        log.error("Cannot tell which fields to cluster on.%s Set input.features.", self._why())
        return None

    def _extra_paths(self) -> tuple[Path, ...]:
        paths = []
        for name in self._settings.extra_fields:
            found = Counter(find_path(first, name) for first, *_ in self._objects)
            if seen := [path for path, _ in found.most_common() if path]:
                paths.append(seen[0])
            elif self._objects:
                log.warning("None of the first messages has the field %s.", name)
        return tuple(paths)

    def _announce(self, layout: Layout) -> None:
        names = [f"{f.name} ({f.size} numbers)" if f.size else f.name for f in layout.fields]
        if layout.longitude_first:
            names = [
                f"{n} ({c})" for n, c in zip(layout.features or (), self._kind.columns, strict=True)
            ]
        bare = "strings" if layout.width is None else f"arrays of {layout.width} numbers"
        if self._settings.features or not names:
            log.info("Features: %s.", listing(names) or bare)
        else:
            advice = "Set input.features to choose others."
            log.info("Inferred features: %s.%s %s", listing(names), self._why(), advice)

    def _why(self) -> str:
        reasons = [f"{name} ({reason})" for name, reason in self._left_out.items()]
        return f" Left out: {listing(reasons)}." if reasons else ""
