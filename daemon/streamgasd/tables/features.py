"""Choosing the columns to cluster on, and reading points from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from streamgas import MAX_WIDTH, PointKind, point_kind
from streamgasd.decoding import geojson, roles
from streamgasd.decoding.layout import Field, Layout
from streamgasd.decoding.sparsity import sparse_columns
from streamgasd.suggest import listing
from streamgasd.tables import cells
from streamgasd.tables.columns import ColumnProfile, profile_columns, style_of
from streamgasd.tables.numbers import NumberStyle
from streamgasd.tables.table import Table

_FEW_GAPS = 3  # rows that may lack a feature, however small the table


@dataclass(frozen=True)
class Features:
    """The columns to cluster on, and why the others were left out."""

    styles: dict[str, NumberStyle | None]  # by column; None for the one column of strings
    left_out: dict[str, str]  # by column, the reason
    longitude_first: bool = False  # whether a point is the second number read, then the first

    @property
    def is_text(self) -> bool:
        """Whether a point is one string, and not a row of numbers."""
        return None in self.styles.values()

    @property
    def names(self) -> list[str]:
        """One name for each number in a point, as the daemon would give them."""
        fields = [Field((key,), each.size if each else None) for key, each in self.styles.items()]
        names = Layout(None, tuple(fields)).features or []
        return names[1::-1] if self.longitude_first else names

    def points(self, batch: pa.RecordBatch) -> Any:
        """Return a batch's points: a matrix with NaN for gaps, or an array of strings."""
        columns = []
        for key, style in self.styles.items():
            if style is None:
                return np.array(cells.column(batch, key).to_pylist(), object)
            columns.append(style.read(cells.column(batch, key)))
        points = np.column_stack(columns)
        return points[:, 1::-1].copy() if self.longitude_first else points

    def describe(self) -> list[str]:
        """Return lines that tell the user which columns were chosen and which were not."""
        chosen = [
            f"{key} ({style.size} numbers)" if style and style.size else key
            for key, style in self.styles.items()
        ]
        if self.longitude_first:
            chosen = [f"{self.names[0]} (latitude)", f"{self.names[1]} (longitude)"]
        by_reason: dict[str, list[str]] = {}
        for key, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(key)
        others = [f"Left out ({reason}): {listing(keys)}" for reason, keys in by_reason.items()]
        return [f"Features: {listing(chosen)}", *others]


def choose_features(
    table: Table, wanted: Sequence[str] | None, metric: str, described: Sequence[str] = ()
) -> Features:
    """Return the `wanted` columns, or else those that look like what `metric` compares.

    Those in `described` have another use. Raises `UsageError` if the features make no point.
    """
    keys = [table.require(name) for name in wanted or ()]
    if len(set(keys)) < len(keys):
        raise table.source.error("the features name a column twice.")
    columns, kind = profile_columns(table), point_kind(metric)
    columns = {key: each for key, each in columns.items() if keys or key not in described}
    if kind.is_text:
        return _choose_text(table, keys, columns, metric)
    left_out: dict[str, str] = {}
    if not keys:
        keys, left_out = _choose_numbers(table, columns, kind)
    features = Features({key: style_of(table, key, columns[key]) for key in keys}, left_out)
    if kind.is_reversed(features.names) or (kind.columns and _is_position(table, features)):
        features = replace(features, longitude_first=True)
    width = len(features.names)
    if kind.columns and width != len(kind.columns):
        example = ",".join(kind.columns).upper()
        raise table.source.error(f"{metric} needs two features: --features {example}.")
    if not width:
        raise table.source.error(
            "\n".join(["no column holds measurements.", *features.describe()[1:]])
            + "\nName some with --features, check --delimiter, or give --metric edit for log lines "
            "or --metric semantic for sentences."
        )
    if width > MAX_WIDTH:
        raise table.source.error(f"a point may have {MAX_WIDTH:,} numbers, not {width:,}.")
    return features


def _is_position(table: Table, features: Features) -> bool:
    """Tell whether the one column holds the coordinates of GeoJSON Points."""
    if len(features.styles) != 1 or len(features.names) < 2:
        return False
    key = geojson.type_key(*features.styles)
    types = table.sample(key).unique().to_pylist() if key and key in table.headings else []
    return any(map(geojson.is_point_type, types))


def _choose_text(
    table: Table, keys: list[str], columns: dict[str, ColumnProfile], metric: str
) -> Features:
    if not keys:
        texts = [key for key, column in columns.items() if column.style is None]
        samples = {key: table.sample(key).to_pylist() for key in texts or columns}
        keys = list(filter(None, [roles.choose_text(samples)]))
    if len(keys) != 1:
        raise table.source.error(
            f"the {metric} metric compares one column. Name it with --features."
        )
    return Features({keys[0]: None}, {})


def _choose_numbers(
    table: Table, columns: dict[str, ColumnProfile], kind: PointKind
) -> tuple[list[str], dict[str, str]]:
    samples, left_out = {}, {}
    for key, column in columns.items():
        if column.style is None:
            left_out[key] = "not numbers" if column.filled_share else "empty"
        elif column.zero_padded:
            left_out[key] = "an id"
        else:
            samples[key] = column.style.read(table.sample(key))
    if kind.columns and not table.named:
        return list(samples), left_out
    keys, reasons = roles.choose_numbers(samples, kind)
    left_out |= reasons
    if not kind.columns:
        filled = {key: columns[key].filled_share for key in keys}
        sparse = sparse_columns(
            filled,
            fullest=max(filled.values(), default=0),
            total=1,
            few_gaps=_FEW_GAPS / table.row_count,
            most_gaps=0.5,
            min_kept=2,
        )
        left_out |= dict.fromkeys(sparse, "often empty")
    return [key for key in keys if key not in left_out], left_out
