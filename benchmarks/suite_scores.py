"""Score the default method beside its peers, for the table in docs/method.md.

    python -m benchmarks.suite_scores FOLDER [--no-peers]

FOLDER holds `shapes`, `small`, `drift`, `tables` and `embeddings`, each of labelled sets as
`benchmarks.labelled` reads them. A set is streamed once, in batches of 500, and then labelled
whole. Under drift the newest batch is labelled instead, at up to 20 moments. On tables each peer
gets the better of raw and standardised columns, set by set.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN, MiniBatchKMeans
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.labelled import agreement, class_count, load_set, load_suite
from benchmarks.report import print_cells, print_heading
from streamgas import StreamClusterer
from streamgas.settings import LEVELS

SUITES = ("shapes", "small", "drift", "tables", "embeddings")
STEADY_SETS = (
    "shapes/sipu_birch2", "tables/kdd99", "tables/pendigits", "tables/shuttle",
    "embeddings/stackoverflow",
)  # fmt: skip
_BATCH = 500
_MOMENTS, _UNSCORED_BATCHES = 20, 3
_CHURN_UPDATES, _CHURN_COUNTED = 45, 15
_HDBSCAN_WINDOW = 1000  # the newest points, under drift
_HDBSCAN_WORK = 4e9  # the most points squared times columns: its time grows with that


def _model_for(suite: str) -> StreamClusterer:
    return StreamClusterer(metric="cosine" if suite == "embeddings" else "euclidean")


def _scored_rows(suite: str, references: np.ndarray) -> dict[int, slice]:
    """Map the start of each batch that is followed by a scoring to the rows that are scored."""
    starts = range(0, references.shape[1], _BATCH)
    if suite != "drift":
        return {starts[-1]: slice(0, references.shape[1])}
    numbers = np.linspace(_UNSCORED_BATCHES, len(starts) - 1, _MOMENTS).astype(int)
    batches = (slice(starts[n], min(starts[n] + _BATCH, starts.stop)) for n in numbers)
    return {rows.start: rows for rows in batches if class_count(references[0, rows]) > 1}


def _streamed(
    suite: str, points: np.ndarray, references: np.ndarray, learn: Callable, label: Callable
) -> float:
    scored, scores = _scored_rows(suite, references), []
    for start in range(0, len(points), _BATCH):
        learn(points[start : start + _BATCH])
        if rows := scored.get(start):
            scores.append(agreement(references[:, rows], label(points[rows])))
    return float(np.mean(scores))


def _ours(suite: str, points: np.ndarray, references: np.ndarray) -> float:
    model = _model_for(suite)

    def label(batch: np.ndarray) -> np.ndarray:
        model.recluster()
        return model.predict(batch)

    return _streamed(suite, points, references, model.partial_fit, label)


def _best_level(suite: str, points: np.ndarray, references: np.ndarray) -> float:
    if suite == "drift":
        return np.nan
    model = _model_for(suite).partial_fit(points)
    return max(agreement(references, model.predict(points, level=level)) for level in LEVELS)


def _kmeans(suite: str, points: np.ndarray, references: np.ndarray) -> float:
    model = MiniBatchKMeans(class_count(references[0]), random_state=0)
    return _streamed(suite, points, references, model.partial_fit, model.predict)


def _hdbscan(suite: str, points: np.ndarray, references: np.ndarray) -> float:
    def refit(part: np.ndarray) -> np.ndarray:
        return HDBSCAN(max(10, len(part) // 100), min_samples=10, copy=True).fit_predict(part)

    if suite != "drift":
        rows = slice(_hdbscan_limit(points))  # the sets are shuffled, so these are a fair sample
        return agreement(references[:, rows], refit(points[rows]))
    scores = []
    for rows in _scored_rows(suite, references).values():
        labels = refit(points[: rows.stop][-_HDBSCAN_WINDOW:])
        scores.append(agreement(references[:, rows], labels[rows.start - rows.stop :]))
    return float(np.mean(scores))


def _hdbscan_limit(points: np.ndarray) -> int:
    return int((_HDBSCAN_WORK / points.shape[1]) ** 0.5)


def _peer_inputs(suite: str, points: np.ndarray) -> list[np.ndarray]:
    if suite == "tables":
        return [points, StandardScaler().fit_transform(points)]
    return [normalize(points) if suite == "embeddings" else points]


def print_scores(folder: Path, with_peers: bool) -> None:
    peers = {"HDBSCAN, refitted": _hdbscan, "k-means, told k": _kmeans} if with_peers else {}
    print_heading("Suite", "Sets", "streamgas", "Its best level", *peers)
    sampled = []
    for suite in SUITES:
        scores = []
        for name, points, references in load_suite(folder / suite):
            inputs = _peer_inputs(suite, points)
            theirs = [max(peer(suite, x, references) for x in inputs) for peer in peers.values()]
            scores.append(
                [*(way(suite, points, references) for way in (_ours, _best_level)), *theirs]
            )
            if peers and suite != "drift" and len(points) > _hdbscan_limit(points):
                sampled.append(f"{name} ({_hdbscan_limit(points):,} of {len(points):,})")
        print_cells(suite, str(len(scores)), *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)))
    if sampled:
        print(f"\nHDBSCAN was fitted and scored on a sample of: {', '.join(sampled)}.")


def churn(path: Path) -> float:
    """Return the events per 100 clusters and update, late in a shuffled set: all are false."""
    model, (points, _) = _model_for(path.parent.name), load_set(path)
    parts = np.array_split(points, _CHURN_UPDATES)
    counted = [model.partial_fit(part).recluster() for part in parts][-_CHURN_COUNTED:]
    events, clusters = np.sum([(len(u.events), len(u.clusters)) for u in counted], axis=0)
    return float(100 * events / clusters)


def print_churn(folder: Path) -> None:
    paths = (folder / f"{name}.npz" for name in STEADY_SETS)
    rates = {path.stem: churn(path) for path in paths if path.exists()}
    if rates:
        mean, each = np.mean([*rates.values()]), (f"{n} {rate:.2f}" for n, rate in rates.items())
        print(f"\nChurn: {mean:.2f} events per 100 clusters and update ({', '.join(each)}).")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-peers", action="store_true", help="score streamgas alone")
    options = parser.parse_args()
    print_scores(options.folder, not options.no_peers)
    print_churn(options.folder)
