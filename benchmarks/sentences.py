"""From sentences to labelled topics, beside sentence-transformers, UMAP and HDBSCAN.

The peers are large, so they have a dependency group of their own: `text-peers`.
"""

import argparse
import csv
import os
import random
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from hdbscan import HDBSCAN
from sentence_transformers import SentenceTransformer
from umap import UMAP

from benchmarks.report import Row, best_first_seconds, best_seconds, print_table
from streamgas import StreamClusterer, load_embedder
from streamgas.embedding import embedder
from streamgas.settings import DEFAULT_EMBEDDING_MODEL

_PEER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"  # the default is its ONNX export
_WARM_UP = 4200  # sentences; UMAP compiles other kernels from 4,096 points on
_SUBJECTS = (
    "invoice", "parcel", "password", "flight", "mortgage", "printer", "prescription", "thermostat",
    "passport", "playlist", "dishwasher", "pension", "router", "bicycle", "hotel room", "tax form",
)  # fmt: skip
_FRAMES = (
    "Something is wrong with my {}", "Can you help me with the {}", "I have a question on the {}",
    "What happened to our {}", "Please take a look at my {}", "Who deals with the {}",
)  # fmt: skip
_ENDINGS = ("from", "that I mentioned on", "which has been a worry since", "as we agreed on")
_MONTHS = ("January", "March", "April", "June", "August", "October", "November")


def generated(count: int) -> list[str]:
    """Return sentences that all differ, so that remembering their vectors gains nothing."""
    choose, found = random.Random(0).choice, {}
    while len(found) < count:
        date = f"{choose(_MONTHS)} {choose(range(1, 29))}"
        found[f"{choose(_FRAMES).format(choose(_SUBJECTS))} {choose(_ENDINGS)} {date}"] = None
    return list(found)


def _ours(texts: list[str]) -> Callable[[], object]:
    embedder._loaded.cache_clear()  # it remembers the last run's vectors
    load_embedder(DEFAULT_EMBEDDING_MODEL)
    return lambda: StreamClusterer(metric="semantic").fit(texts).recluster()


def _theirs(model: SentenceTransformer, texts: list[str]) -> np.ndarray:
    """With BERTopic's settings, but without its labelling."""
    reduced = UMAP(n_components=5, min_dist=0, metric="cosine").fit_transform(model.encode(texts))
    return HDBSCAN(min_cluster_size=10).fit_predict(reduced)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a CSV file with a column `text`; else generated")
    parser.add_argument("--quick", action="store_true", help="fewer sentences, timed once")
    options = parser.parse_args()
    texts = generated(8000)
    if options.file:
        with open(options.file, encoding="utf-8", newline="") as file:
            texts = list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))
    texts, repeats = (texts[:1000], 1) if options.quick else (texts, 3)
    torch.set_num_threads(os.cpu_count() or 1)  # as ours has
    model = SentenceTransformer(_PEER_MODEL, device="cpu")
    _ours(texts[:_WARM_UP])()
    _theirs(model, texts[:_WARM_UP])
    ours = len(texts) / best_first_seconds(partial(_ours, texts), repeats)
    peer = len(texts) / best_seconds(partial(_theirs, model, texts), repeats)
    path, name = f"{len(texts):,} sentences to topics", "sentence-transformers, UMAP, HDBSCAN"
    print_table([Row(path, ours, "sentences/s", name, peer, 2)])


if __name__ == "__main__":
    main()
