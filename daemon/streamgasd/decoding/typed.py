"""The fast way through JSON: msgspec types made for one layout.

They accept only what `Layout.point` accepts, with the same result. Whatever they refuse goes to
`Layout.point`, which has the last word and names the cause.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from streamgasd.decoding.batch import Points
from streamgasd.decoding.layout import Layout, Path

# Invalid UTF-8 in a string is a ValueError to msgspec.
REFUSALS = (msgspec.DecodeError, ValueError)
_ID = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | str | None
_PACKED_FLOAT_BYTES = 9


class TypedJson:
    """Decodes one-point messages with `one` and many-point messages with `many`, into rows.

    `id_path` and `time_path` lead to a point's id and time, where the settings ask for those,
    and `described` to the fields that describe it.
    """

    def __init__(
        self, layout: Layout, id_path: Path | None, time_path: Path | None,
        described: Sequence[Path] = (),
    ) -> None:  # fmt: skip
        """Raises ValueError for a layout that types cannot express."""
        if layout.width is None:
            raise ValueError("strings take far longer to learn than to decode")
        self._width = layout.width
        self._wants_ids = id_path is not None
        self._features: Callable[[Any], Any] | None = None
        self._id = self._time = None
        self._described: list[Callable[[Any], Any]] = []
        if layout.objects:
            wanted = [(field.path, _numbers(field.size)) for field in layout.fields]
            wanted += [(id_path, _ID)] if id_path else []
            wanted += [(time_path, float | str)] if time_path else []
            row, attributes = _record(wanted + [(path, Any) for path in described])
            self._described = [attrgetter(attributes[path]) for path in described]
            # Flat records of features alone are packed as they are, which is quicker.
            if (
                id_path
                or time_path
                or described
                or any(len(field.path) > 1 for field in layout.fields)
            ):
                self._features = attrgetter(*(attributes[field.path] for field in layout.fields))
            self._id = attrgetter(attributes[id_path]) if id_path else None
            self._time = attrgetter(attributes[time_path]) if time_path else None
        elif time_path or described:
            raise ValueError("an array has no fields")
        else:
            row = _numbers(layout.width)
        rows: Any = Annotated[list[row], msgspec.Meta(min_length=1)]  # type: ignore[valid-type]
        self.one: Callable[[bytes], Any] = msgspec.json.Decoder(row).decode
        self.many = msgspec.json.Decoder(rows).decode
        sizes = [field.size for field in layout.fields] if layout.objects else [layout.width]
        zeros = [0.0 if size is None else [0.0] * size for size in sizes]
        if layout.objects and self._features is None:
            self._matrix = _MatrixMaker(row(*zeros))
        else:
            self._matrix = _MatrixMaker(zeros[0] if len(zeros) == 1 else zeros)

    def points(self, rows: Sequence[Any]) -> Points:
        """Gather rows from `one` or `many` into a matrix, with all that goes with them."""
        numbers = list(map(self._features, rows)) if self._features else rows
        ids = times = None
        if self._id:
            ids = list(map(self._id, rows))
        elif self._wants_ids:
            ids = [None] * len(rows)
        if self._time:
            times = list(map(self._time, rows))
        described = list(zip(*(map(get, rows) for get in self._described), strict=True))
        return Points(self._matrix(numbers), ids, times, described if self._described else None)


class _MatrixMaker:
    """Turns rows of Python floats into a matrix, by way of MessagePack.

    Rows of one shape pack to one size, each float as a tag and eight bytes, so NumPy can view the
    result in place. That is several times quicker than `np.array` or `struct.pack`.
    """

    def __init__(self, row_of_zeros: Any) -> None:
        packed = msgspec.msgpack.encode(row_of_zeros)
        self._row_bytes = len(packed)
        zero = msgspec.msgpack.encode(0.0)
        self._runs: list[tuple[int, int]] = []  # the offset and count of adjacent floats
        end = 0
        while (start := packed.find(zero, end)) >= 0:
            if self._runs and start == end:
                self._runs[-1] = (self._runs[-1][0], self._runs[-1][1] + 1)
            else:
                self._runs.append((start + 1, 1))
            end = start + _PACKED_FLOAT_BYTES
        self._width = sum(count for _, count in self._runs)

    def __call__(self, rows: Sequence[Any]) -> np.ndarray:
        matrix = np.empty((len(rows), self._width))
        if not rows:
            return matrix
        packed = msgspec.msgpack.encode(rows)
        first_row = len(packed) - len(rows) * self._row_bytes
        strides = (self._row_bytes, _PACKED_FLOAT_BYTES)
        column = 0
        for offset, count in self._runs:
            view = np.ndarray((len(rows), count), ">f8", packed, first_row + offset, strides)
            matrix[:, column : column + count] = view
            column += count
        return matrix


def _numbers(size: int | None) -> Any:
    if size is None:
        return float
    if size > 64:
        return Annotated[tuple[float, ...], msgspec.Meta(min_length=size, max_length=size)]
    # Unlike a tuple, a struct can be hidden from the garbage collector.
    fields = [(f"f{i}", float) for i in range(size)]
    return msgspec.defstruct(
        "Numbers", fields, array_like=True, forbid_unknown_fields=True, gc=False
    )


def _record(wanted: list[tuple[Path, Any]]) -> tuple[type, dict[Path, str]]:
    """Return a struct with a value of the wanted type at each path, and each path's attribute."""
    branches: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, kind in wanted:
        branches.setdefault(path[0], []).append((path[1:], kind))
    is_array = set(branches) == set(range(len(branches)))  # its first few values, as in GeoJSON
    fields: list[Any] = []
    keys: dict[str, str] = {}
    attributes: dict[Path, str] = {}
    for key in sorted(branches) if is_array else branches:
        name, below = f"f{len(fields)}", branches[key]
        ends_here = not all(rest for rest, _ in below)
        if not (is_array or isinstance(key, str)) or (ends_here and len(below) > 1):
            raise ValueError("a path skips part of an array, or two paths overlap")
        kind, inner = (below[0][1], {(): ""}) if ends_here else _record(below)
        fields.append((name, kind, None) if kind is Any and not is_array else (name, kind))
        keys[name] = str(key)
        attributes |= {(key, *rest): f"{name}.{tail}".rstrip(".") for rest, tail in inner.items()}
    fields.sort(key=len)  # those that may be missing come last
    record = msgspec.defstruct("Record", fields, rename=keys, array_like=is_array, gc=False)
    return record, attributes
