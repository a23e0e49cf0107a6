"""Score every linkage, for the tables in docs/methods.md and docs/logs.md.

    python -m benchmarks.method_scores FOLDER

FOLDER holds `shapes`, `small` and `tables`: .npz files of points `X` and rows of labels `y`, in
which -1 is noise. It also holds `logs`: CSV files of `text` and `label`.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from drain3.drain import Drain

from benchmarks.generated_text import AWKWARD_STYLES, LOG_STYLES, genes, log_lines, noisy_copies
from benchmarks.labelled import agreement, class_count, load_suite
from streamgas import ModelSettings, StreamClusterer
from streamgas.settings import LINKAGES

_SUITES = ("shapes", "small", "tables")


def print_linkage_scores(folder: Path) -> None:
    scores = defaultdict(list)
    for suite in _SUITES:
        for _, points, references in load_suite(folder / suite):
            graph = StreamClusterer().partial_fit(points).graph_
            count = class_count(references[0])
            for method in LINKAGES:
                for told in count, None:
                    settings = ModelSettings(linkage=method, n_clusters=told)
                    labels, _ = graph.recut(settings).label(points)
                    scores[method, suite, bool(told)].append(agreement(references, labels))
    print("| Linkage |", *(f"{suite} |" for suite in _SUITES))
    for method in LINKAGES:
        means = ([np.mean(scores[method, s, told]) for told in (True, False)] for s in _SUITES)
        print(f"| `{method}` |", *(f"{told:.2f} / {untold:.2f} |" for told, untold in means))


def print_text_scores(folder: Path) -> None:
    print("| Strings | streamgas | Drain3 |")
    for name, strings, truth in _labelled_strings(folder):
        ours = StreamClusterer(metric="edit").partial_fit(strings).predict(strings)
        drain = Drain()
        theirs = [drain.add_log_message(string)[0].cluster_id for string in strings]
        scores = (agreement(np.array([truth]), labels) for labels in (ours, theirs))
        print(f"| {name} |", *(f"{score:.3f} |" for score in scores))


def _labelled_strings(folder: Path) -> Iterator[tuple[str, list[str], list[int]]]:
    for path in sorted((folder / "logs").glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        yield path.stem, [row["text"] for row in rows], [int(row["label"]) for row in rows]
    for style in LOG_STYLES | AWKWARD_STYLES:
        yield f"generated {style}", *log_lines(style, 2000)
    yield "generated reads", *noisy_copies(genes(12, 100), 3000, 0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    data_folder = parser.parse_args().folder
    print_linkage_scores(data_folder)
    print_text_scores(data_folder)
