"""Choosing features among the fields of sampled objects."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from streamgas import MAX_WIDTH, PointKind
from streamgasd.decoding import geojson, roles
from streamgasd.decoding.causes import Rejection
from streamgasd.decoding.layout import NUMBER_TYPES, Field, Path, is_unicode, number, text, vector
from streamgasd.decoding.sparsity import sparse_columns

_FEW_GAPS = 5  # messages that may lack a feature, however small the sample


def leaves(item: dict[str, Any], kind: PointKind, above: Path = ()) -> Iterator[tuple[Field, Any]]:
    """Yield each field of `item` that could be a feature, with its value.

    Those are the strings, or the numbers and vectors, as `kind` asks. For a place, a GeoJSON
    position gives two numbers. `above` is the path to `item`, if it is nested.
    """
    for key, value in item.items():
        if not is_unicode(key):
            continue
        path = (*above, key)
        with suppress(Rejection):
            if type(value) is dict:
                yield from leaves(value, kind, path)
            elif kind.is_text:
                yield Field(path), text(value, key)
            elif type(value) in NUMBER_TYPES:
                yield Field(path), number(value, key)
            elif type(value) is list and 0 < len(value) <= MAX_WIDTH:
                numbers = vector(value, len(value), key)
                if kind.columns and len(numbers) > 1 and geojson.is_position(item, (key,)):
                    yield from zip(geojson.position_fields(path), numbers, strict=False)
                else:
                    yield Field(path, len(value)), numbers


def choose_fields(
    messages: list[list[dict[str, Any]]], kind: PointKind, reserved: Collection[str | None]
) -> tuple[list[Field], dict[str, str]]:
    """Return the fields to cluster on, and the reason for leaving out each of the others.

    `messages` holds the objects in each sampled message. `reserved` names the fields that have
    another use, as the id, the time or a description.
    """
    samples: dict[Field, list[Any]] = defaultdict(list)
    support: dict[Field, float] = defaultdict(float)  # in messages
    for items in messages:
        for item in items:
            for field, value in leaves(item, kind):
                if field.name not in reserved:
                    samples[field].append(value)
                    support[field] += 1 / len(items)
    # Messages of another kind altogether, such as heartbeats, have no say.
    commonest = sorted(support, key=support.__getitem__, reverse=True)[:MAX_WIDTH]
    vectors = [field for field in commonest if field.size]
    scalars = {field: samples[field] for field in commonest if not field.size}
    voters = max(map(support.__getitem__, vectors + _choose(scalars, kind)[0]), default=0)
    # Just under half, so that a field in exactly half of the messages is left out.
    most_gaps = voters / 2 - 0.01
    sparse = set(
        sparse_columns(
            support, fullest=voters, total=voters, few_gaps=_FEW_GAPS, most_gaps=most_gaps
        )
    )
    usual = {field: values for field, values in samples.items() if field not in sparse}
    chosen, left_out = _choose(usual, kind)
    paths = {field.path for field in usual}
    absent = [field.name for field in commonest if field.path not in paths]
    return chosen, left_out | dict.fromkeys(absent, "often absent")


def _choose(samples: dict[Field, list[Any]], kind: PointKind) -> tuple[list[Field], dict[str, str]]:
    by_name = {field.name: field for field in samples}
    if kind.is_text:
        name = roles.choose_text({name: samples[field] for name, field in by_name.items()})
        return [] if name is None else [by_name[name]], {}
    arrays = {name: np.array(samples[field]) for name, field in by_name.items()}
    names, left_out = roles.choose_numbers(arrays, kind)
    position = [field for field in samples if type(field.path[-1]) is int]  # only GeoJSON's
    if not names and len(position) == 2:
        names = [field.name for field in position]
        return sorted(position), {name: why for name, why in left_out.items() if name not in names}
    return [by_name[name] for name in names], left_out
