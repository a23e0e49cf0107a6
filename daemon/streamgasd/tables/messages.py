"""A file's rows as the message values that the daemon's `input` section expects."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgas import point_kind
from streamgasd.settings import Settings
from streamgasd.tables import cells, numbers
from streamgasd.tables.columns import profile_columns, style_of
from streamgasd.tables.features import choose_features
from streamgasd.tables.numbers import NumberStyle
from streamgasd.tables.progress import print_notes
from streamgasd.tables.readers.lines import json_records
from streamgasd.tables.source import Source
from streamgasd.tables.table import Table, read_table

Encoder = Callable[[pa.RecordBatch], list[bytes]]

_INTEGER = r"^-?(0|[1-9][0-9]*)$"


def messages(
    source: Source, settings: Settings, report: Callable[[float], None]
) -> Iterator[bytes]:
    """Yield a message value for each row of `source`, in the format that `settings` gives.

    A table is checked to its end before the first. `report` receives the share done.
    """
    wire = settings.input.format
    is_text = point_kind(settings.model.metric).is_text
    file_format = source.format(is_text)
    if wire == "json" and file_format == "jsonl":
        # Passed on as they are: the daemon judges each line, as it would from any producer.
        for _, record in json_records(source):
            yield record.encode(errors="backslashreplace")
        return
    with read_table(source, file_format, lambda share: report(share / 2)) as table:
        if wire == "json":
            encode = _json_encoder(table, settings, is_text)
        else:
            encode = _bare_encoder(table, settings)
        print_notes(source.notes)
        sent = 0
        for batch in table.batches():
            yield from encode(batch)
            sent += batch.num_rows
            report(0.5 + sent / table.row_count / 2)


def _bare_encoder(table: Table, settings: Settings) -> Encoder:
    """For the formats that carry the features and nothing else."""
    wanted = settings.input.features if table.named else None
    features = choose_features(table, wanted, settings.model.metric)
    print_notes(features.describe())
    if settings.input.format == "text":
        return lambda batch: [text.encode() for text in features.points(batch)]
    if len(features.names) != settings.input.dimensions:
        raise table.source.error(
            f"its rows have {len(features.names)} features, but input.dimensions is "
            f"{settings.input.dimensions}. Name the columns in input.features."
        )

    # A packed row has the order of `input.features`, which the daemon turns round if it must.
    step = -1 if point_kind(settings.model.metric).is_reversed(wanted) else 1

    def pack(batch: pa.RecordBatch) -> list[bytes]:
        with np.errstate(over="ignore"):
            return [row.tobytes() for row in features.points(batch)[:, ::step].astype("<f4")]

    return pack


def _json_encoder(table: Table, settings: Settings, is_text: bool) -> Encoder:
    """Objects with every column, or arrays for a table of numbers without names."""
    wanted, columns = settings.input, profile_columns(table)
    styles = {
        key: None if is_text or column.zero_padded or column.doubtful_cell else column.style
        for key, column in columns.items()
    }
    picks_columns = wanted.extra_fields or any(map(table.find, wanted.features or ()))
    needs_names = table.named or is_text or picks_columns
    if not needs_names and all(column.style for column in columns.values()):
        styles = {key: style_of(table, key, column) for key, column in columns.items()}
        return lambda batch: _join(batch, styles, ["[", *[","] * (len(styles) - 1)], "]")
    # Each column goes by the name that the configuration has for it.
    names = {key: key for key in table.headings}
    if is_text and list(names) == ["text"] and wanted.features:
        names["text"] = wanted.features[0]
    else:
        for name in wanted.features or ():
            key = table.require(name)
            names[key] = name
            styles[key] = None if is_text else style_of(table, key, columns[key])
    for name in wanted.extra_fields:
        names[table.require(name)] = name
    if not is_text and not wanted.features:
        styles |= {k: style_of(table, k, each) for k, each in columns.items() if each.doubtful_cell}
    keys = [f",{json.dumps(name, ensure_ascii=False)}:" for name in names.values()]
    return lambda batch: _join(batch, styles, ["{" + keys[0][1:], *keys[1:]], "}")


def _join(
    batch: pa.RecordBatch, styles: dict[str, NumberStyle | None], openings: list[str], closing: str
) -> list[bytes]:
    parts = []
    for opening, (key, style) in zip(openings, styles.items(), strict=True):
        parts += [opening, _json_values(cells.column(batch, key), style)]
    return cells.concatenate(*parts, closing).cast(pa.binary()).to_pylist()


def _json_values(column: pa.StringArray, style: NumberStyle | None) -> pa.StringArray:
    """A number for each cell that has one, null for a gap, and a string for all else."""
    if style is None:
        return pc.if_else(pc.equal(column, ""), "null", _json_strings(column))
    values = style.read(column)
    finite = np.isfinite(values).reshape(len(column), -1).all(axis=1)
    written = pa.array(values.ravel()).cast(pa.string())
    if style.size:
        vectors = pa.FixedSizeListArray.from_arrays(written, style.size)
        written = cells.concatenate(
            "[", pc.binary_join(vectors.cast(pa.list_(pa.string())), ","), "]"
        )
    else:
        # As typed, a long id keeps the digits that a float would drop.
        written = pc.if_else(cells.matches(column, _INTEGER), column, written)
    if finite.all():
        return written
    others = pc.if_else(numbers.is_missing(column), "null", _json_strings(column))
    return pc.if_else(finite, written, others)


def _json_strings(column: pa.StringArray) -> pa.StringArray:
    if not cells.matches(column, r'["\\\x00-\x1f]').any():
        return cells.concatenate('"', column, '"')
    return pa.array([json.dumps(cell, ensure_ascii=False) for cell in column.to_pylist()])
