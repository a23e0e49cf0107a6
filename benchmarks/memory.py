"""Resident memory while a drifting stream is learned and reclustered."""

import resource
from collections.abc import Iterator

import numpy as np

from benchmarks.inputs import blobs
from benchmarks.report import Row, main
from streamgas import StreamClusterer

CHUNK = 250_000


def rows(quick: bool) -> Iterator[Row]:
    model, points = StreamClusterer(), blobs(CHUNK, 8).astype(np.float64)
    marks = (1, 20) if quick else (1, 20, 100)
    for seen in range(CHUNK, marks[-1] * 10**6 + 1, CHUNK):
        points[:, 0] += 0.5
        model.partial_fit(points).recluster()
        if seen / 10**6 in marks:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            yield Row(f"Peak resident memory after {seen:,} drifting 8-D points", peak, "MiB")


if __name__ == "__main__":
    main(rows)
