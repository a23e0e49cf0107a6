"""How long commands take to start, beside importing numba and SciPy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.files import write_blobs
from benchmarks.report import Row, best_seconds, main

REFERENCE = Path(__file__).parents[1] / "config" / "reference.yaml"
IMPORTS = "import numba, scipy.cluster.hierarchy"


def _seconds(*arguments: str | Path, repeats: int = 3, **environment: str) -> float:
    command, variables = [sys.executable, *arguments], os.environ | environment
    return best_seconds(
        lambda: subprocess.run(command, env=variables, check=True, capture_output=True), repeats
    )


def rows(quick: bool) -> Iterator[Row]:
    yield Row("`streamgas --help`", _seconds("-m", "streamgasd", "--help"), "s")
    yield Row("`streamgas check`", _seconds("-m", "streamgasd", "check", "-c", REFERENCE), "s")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "points.csv")
        write_blobs(source, 500, 2)
        cluster = ("-m", "streamgasd", "cluster", source)
        warm, imports = _seconds(*cluster), _seconds("-c", IMPORTS)
        path = "Warm start: all of `streamgas cluster` on 500 rows"
        yield Row(path, 60 / warm, "runs/min", "importing numba and SciPy", 60 / imports, 1 / 3)
        if not quick:
            cold = _seconds(*cluster, repeats=1, NUMBA_CACHE_DIR=str(Path(folder, "cache")))
            yield Row("Cold start: the same, compiling first", cold, "s")


if __name__ == "__main__":
    main(rows)
