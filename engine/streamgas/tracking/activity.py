"""Each cluster's count of points, its rate, and when it was first and last seen."""

from typing import Any, NamedTuple

import numpy as np

from streamgas.tracking.arrivals import Arrivals
from streamgas.tracking.history import ClusterHistory
from streamgas.tracking.matching import Lineage
from streamgas.tracking.profiles import Profiles

# A rate forgets half of what it knows once both have passed, so a rare cluster's is steady too.
_RATE_SECONDS, _RATE_POINTS = 5.0, 32
_EARLIEST, _LATEST = -62135596800.0, 253402300799.0  # the years 1 and 9999


class Activity(NamedTuple):
    """One row for each cluster. Times are in seconds, and NaN if the points have none."""

    points: np.ndarray
    recent: np.ndarray  # points, fading
    span: np.ndarray  # the seconds in which those came, fading alike
    first_seen: np.ndarray
    last_seen: np.ndarray

    def records(self) -> list[dict[str, Any]]:
        """Return each cluster's fields as they are published."""
        rates = np.divide(self.recent, self.span, where=self.span > 0, out=self.span * np.nan)
        rows = zip(
            np.rint(self.points).astype(np.int64).tolist(),
            [float(f"{rate:.4g}") if rate == rate else None for rate in rates.tolist()],
            iso_times(self.first_seen),
            iso_times(self.last_seen),
            strict=True,
        )
        names = "count", "rate", "first_seen", "last_seen"
        return [dict(zip(names, row, strict=True)) for row in rows]


def measure_activity(
    arrivals: Arrivals,
    profiles: Profiles,
    lineage: Lineage,
    ids: list[int],
    past: dict[int, ClusterHistory],
) -> Activity:
    """Add the latest arrivals to what each cluster had. `past` includes those that slept."""
    if not ids:
        return Activity(*np.empty((5, 0)))
    nodes, starts = profiles.nodes, profiles.starts[:-1]
    new, mass = (np.add.reduceat(each[nodes], starts) for each in (arrivals.points, arrivals.mass))
    points, recent, span, first = _inherited(profiles, lineage, ids, past)
    points = np.maximum(points + new, mass)
    if arrivals.now is None:
        return Activity(points, 0 * points, 0 * points, *np.full((2, len(ids)), np.nan))
    first = np.where(np.isnan(first), np.minimum.reduceat(arrivals.first[nodes], starts), first)
    last = np.maximum.reduceat(arrivals.last[nodes], starts)
    first = first.clip(max=arrivals.now)
    last = np.maximum(last, first)

    expected = recent * arrivals.elapsed / np.maximum(span, 1e-300)
    fading = 0.5 ** np.minimum(
        arrivals.elapsed / _RATE_SECONDS, np.maximum(new, expected) / _RATE_POINTS
    )
    # One without a rate starts from the mean over its life, or if it slept, over the interval.
    is_fresh = np.array([id_ not in past for id_ in ids]) | (arrivals.elapsed == 0) & (span == 0)
    life = arrivals.now - first
    weight = np.minimum(_RATE_SECONDS / np.maximum(life, 1e-300), 1)
    recent = np.where(is_fresh, weight * points, fading * recent + new)
    span = np.where(is_fresh, weight * life, fading * span + arrivals.elapsed)
    return Activity(points, recent, span, first, last)


def iso_times(seconds: np.ndarray) -> list[str | None]:
    """Return times as ISO 8601 in UTC, and NaN as None.

    >>> iso_times(np.array([1.5, np.nan]))
    ['1970-01-01T00:00:01.500Z', None]
    """
    milliseconds = np.rint(1000 * np.nan_to_num(seconds).clip(_EARLIEST, _LATEST)).astype(np.int64)
    texts = np.datetime_as_string(milliseconds.astype("M8[ms]"), timezone="UTC")
    return [str(text) if ok else None for text, ok in zip(texts, seconds == seconds, strict=True)]


def iso_time(seconds: float | None) -> str | None:
    """Return one time as `iso_times` does."""
    return iso_times(np.array([seconds], np.float64))[0]


def _inherited(
    profiles: Profiles, lineage: Lineage, ids: list[int], past: dict[int, ClusterHistory]
) -> np.ndarray:
    """Return the clusters' points, recent points, span and first time, up to the last update.

    A part that splits off takes its share of the points, and parts that merge bring theirs.
    """
    blank = 0.0, 0.0, 0.0, None
    rows = np.array([past[id_].totals if id_ in past else blank for id_ in ids], np.float64)
    number_of = {id_: number for number, id_ in enumerate(ids)}
    for former, heir in lineage.heir.items():
        if former not in number_of and former not in lineage.parent.values():
            points, recent, span, first = np.array(past[former].totals, np.float64)
            rows[heir, :2] += points, recent * rows[heir, 2] / max(span, 1e-300)
            rows[heir, 3] = np.fmin(rows[heir, 3], first)
    for number, parent in lineage.parent.items():
        if ids[number] not in past:
            part = min(profiles.shares[number] / (past[parent].share + 1e-300), 1)
            rows[number, 0] += part * past[parent].points
            if parent in number_of:
                rows[number_of[parent], :2] *= 1 - part
    return rows.T
