"""Shuffling more points than fit in memory."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from streamgasd.tables.spool import Spool

RUN_BYTES = 32 << 20
_ANNOTATION_BYTES = 512


class Chunk(NamedTuple):
    """Points, and an array of objects with their annotations, if they have any."""

    points: np.ndarray
    annotations: Any = None

    def take(self, rows: Any) -> "Chunk":
        """Return these rows, which are a slice or indices."""
        if isinstance(rows, slice):
            return Chunk._make(None if each is None else each[rows] for each in self)
        return Chunk._make(None if each is None else each.take(rows, axis=0) for each in self)

    def size(self) -> int:
        """Return about how many bytes it holds."""
        size = self.points.nbytes + (
            sum(map(len, self.points)) if self.points.dtype == object else 0
        )
        return size + (0 if self.annotations is None else len(self.points) * _ANNOTATION_BYTES)


def shuffled(
    chunks: Iterable[Chunk], most_points: int, seed: int, run_bytes: int = RUN_BYTES
) -> Iterator[Chunk]:
    """Yield the chunks' points in random order, holding a few times `run_bytes` at once.

    `most_points` is an upper bound on their number. Each run of input is shuffled and spread over
    buckets on disk, and then each bucket is shuffled. Points that fit in one run come out in an
    order that depends on `seed`, and not on the order they came in.
    """
    random = np.random.default_rng(seed)
    buckets = 0
    with closing(Spool()) as spool:
        for run, is_last in _runs(chunks, run_bytes):
            order = random.permutation(len(run.points))
            if is_last and not buckets:
                yield run.take(_canonical_order(run.points)[order])
                return
            buckets = buckets or math.ceil(most_points / len(order))
            for rows in np.array_split(order, buckets):
                spool.append(run.take(rows))
        for bucket in range(buckets):
            whole = _joined([spool[index] for index in range(bucket, len(spool), buckets)])
            yield whole.take(random.permutation(len(whole.points)))


def _runs(chunks: Iterable[Chunk], run_bytes: int) -> Iterator[tuple[Chunk, bool]]:
    held: list[Chunk] = []
    size = 0
    for chunk in (chunk for chunk in chunks if len(chunk.points)):
        if size >= run_bytes:
            run, held, size = _joined(held), [], 0
            yield run, False
        held.append(chunk)
        size += chunk.size()
    if held:
        yield _joined(held), True


def _joined(chunks: list[Chunk]) -> Chunk:
    columns = zip(*chunks, strict=True)
    return Chunk._make(None if each[0] is None else np.concatenate(each) for each in columns)


def _canonical_order(points: np.ndarray) -> np.ndarray:
    """Order points by their content alone, whatever the order of the rows or of the columns."""
    if points.dtype == object:
        return np.argsort(points)
    hashes = np.zeros(len(points), np.uint64)
    for column in points.T:
        bits = (column + np.float64(0)).view(np.uint64)
        hashes += _mix(bits + _mix(bits).sum())
    return np.argsort(hashes)


def _mix(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits
