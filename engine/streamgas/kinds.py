"""What each metric takes as a point.

These facts stand apart from `streamgas.spaces`, which computes with the points, so that settings
and readers of input can use them without loading numba.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_GLUED_PAIR = re.compile(r"\b(lat|long?|lng)(?=(?:lat|long?|lng)\b)")  # such as `lnglat`
# An abbreviation must be a word of its own: `flat` and `salon` say nothing.
_COORDINATE = re.compile(r"(?:latitude|longitude|\blat|\blong?|\blng)\b")


class PointKind(NamedTuple):
    """The form of a point, as a reader of input must deliver it."""

    is_text: bool = False  # one string, and not a row of numbers
    columns: tuple[str, ...] = ()  # the meaning of each column, where the metric fixes them
    is_scaled: bool = False  # whether the columns are put on one scale before they are compared
    is_embedded: bool = False  # whether the string is turned into a vector before it is learned

    @property
    def has_string_nodes(self) -> bool:
        """Whether the gas learns, and a graph holds, the strings themselves."""
        return self.is_text and not self.is_embedded

    def column_named(self, name: str) -> str | None:
        """Return the one of `columns` that a field or column with this name plainly holds.

        >>> [PLACE.column_named(name) for name in ("pickup_longitude", "GPSLat", "plateau")]
        ['longitude', 'latitude', None]
        """
        return _coordinate_named(name) if self.columns else None

    def is_reversed(self, names: Sequence[Any] | None) -> bool:
        """Tell whether these names put the longitude first. One name that tells is enough.

        >>> PLACE.is_reversed(["lng", "lat"]), PLACE.is_reversed(["x", "y"])
        (True, False)
        """
        return self._reversal(names) is True

    def arrange(
        self, points: Any, learned: Sequence[Any] | None, longitude_first: bool = False
    ) -> Any:
        """Return a point or a batch with its columns in the order of a gas.

        `learned` names the gas's columns, if they have names. The points' own names decide where
        they tell, and otherwise `longitude_first` says whether to turn the points round.
        """
        if not self.columns:
            return points
        reversal = self._reversal(_names_of(points))
        if not (longitude_first if reversal is None else reversal != self.is_reversed(learned)):
            return points
        import numpy as np  # reading settings need not wait for it

        values = np.asarray(points)
        return values[..., ::-1] if values.shape[-1:] == (2,) else points

    def _reversal(self, names: Sequence[Any] | None) -> bool | None:
        """Tell whether names put the longitude first, or return None if they do not say."""
        if not self.columns or names is None or len(names) != len(self.columns):
            return None
        first, second = (self.column_named(str(name)) for name in names)
        return None if first == second else first == "longitude" or second == "latitude"


VECTOR = PointKind(is_scaled=True)
DIRECTION = PointKind()
PLACE = PointKind(columns=("latitude", "longitude"))
STRING = PointKind(is_text=True)
SENTENCE = PointKind(is_text=True, is_embedded=True)

_KINDS = {"cosine": DIRECTION, "haversine": PLACE, "edit": STRING, "semantic": SENTENCE}


def point_kind(metric: str) -> PointKind:
    """Return the kind of point that a metric measures.

    >>> point_kind("haversine").columns
    ('latitude', 'longitude')
    """
    return _KINDS.get(metric, VECTOR)


@lru_cache(maxsize=256)  # `learn_one` asks at every point
def _coordinate_named(name: str) -> str | None:
    """The last word that tells counts, as in `long_trip_lat`, but `lng_lat.0` is a longitude."""
    spaced = _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name)).lower()
    words = re.sub(r"[\W\d_]+", " ", spaced)
    found = _COORDINATE.findall(_GLUED_PAIR.sub(r"\1 ", words))
    if not found:
        return None
    word = found[-2] if len(found) > 1 and name.endswith(".0") else found[-1]
    return "latitude" if word.startswith("lat") else "longitude"


def _names_of(points: Any) -> list[Any] | None:
    """Return the names in an Arrow table, a data frame, a named tuple or a row of a frame."""
    for attribute in ("column_names", "columns", "_fields"):
        if hasattr(points, attribute):
            return list(getattr(points, attribute))
    return list(points.keys()) if hasattr(points, "keys") else None
