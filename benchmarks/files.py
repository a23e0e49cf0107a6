"""`streamgas cluster` on a CSV, from reading to writing, beside pandas with MiniBatchKMeans.

Both run as fresh processes, with every core. The peer is told the number of clusters.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.report import Row, best_seconds, main

BLOBS = 20
PEER = f"""
import sys
import pandas
from sklearn.cluster import MiniBatchKMeans

frame = pandas.read_csv(sys.argv[1])
model = MiniBatchKMeans({BLOBS}, batch_size=4096, random_state=0)
frame["cluster"] = model.fit_predict(frame.to_numpy())
frame.to_csv(sys.argv[2], index=False)
"""


def write_blobs(path: Path, count: int, width: int) -> None:
    rng = np.random.default_rng(0)
    centres = rng.uniform(-50, 50, (BLOBS, width))
    points = (centres[rng.integers(BLOBS, size=count)] + rng.normal(size=(count, width))).round(5)
    pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(points.T)}), path)


def _compare(count: int, width: int, target: float | None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "points.csv"), Path(folder, "clustered.csv")
        write_blobs(source, count, width)

        def rate(*arguments: str | Path) -> float:
            command = [sys.executable, *arguments]
            repeats = 1 if count > 100_000 else 3
            return count / best_seconds(
                lambda: subprocess.run(command, check=True, capture_output=True), repeats
            )

        ours = rate("-m", "streamgasd", "cluster", source, "-o", output)
        peer = rate("-c", PEER, source, output)
    path = f"`streamgas cluster`, {count:,} rows of {width}"
    return Row(path, ours, "rows/s", "pandas with MiniBatchKMeans", peer, target)


def rows(quick: bool) -> Iterator[Row]:
    yield _compare(10_000, 8, target=None)  # first, since it also fills the compile cache
    if quick:
        yield _compare(1_000_000, 8, target=None)
    else:
        yield _compare(5_000_000, 2, target=2)
        yield _compare(5_000_000, 8, target=2)


if __name__ == "__main__":
    main(rows)
