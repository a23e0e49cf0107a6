"""Generated sentences on plain topics, and copies of the real embedding model."""

import itertools
import json
from pathlib import Path

import numpy as np

from streamgas.embedding.files import locate
from streamgas.settings import DEFAULT_EMBEDDING_MODEL

# Each topic's sentences all have the word that it is listed under.
TOPICS = {
    "refund": (
        ["I want a refund for", "Please refund", "Where is my refund for", "Can you refund"],
        ["the shoes", "my last order", "the broken lamp", "this purchase", "the late parcel"],
    ),
    "password": (
        ["Reset the password of", "I forgot the password to", "Change the password on"],
        ["my account", "the portal", "my email", "the admin login", "our shared profile"],
    ),
    "rain": (
        ["Will it rain in", "Is heavy rain forecast for", "How much rain will fall in"],
        ["Leeds", "the mountains", "the north", "Lisbon", "the valley"],
    ),
}
ENDINGS = ["", " today", " this week", " tomorrow", " soon", " by Friday", " tonight", " at last"]
UNRELATED = "Octopuses have three hearts and blue blood"


def sentences(count, seed=0):
    """Return sentences, and the topic of each."""
    random = np.random.default_rng(seed)
    every = {
        topic: [f"{a} {b}{c}" for a, b, c in itertools.product(*parts, ENDINGS)]
        for topic, parts in TOPICS.items()
    }
    topics = random.choice(list(TOPICS), count).tolist()
    return [str(random.choice(every[topic])) for topic in topics], topics


def model_folder(folder, files=None):
    """Link the default model's files into a folder. `files` adds or replaces some, as JSON."""
    source, folder, files = locate(DEFAULT_EMBEDDING_MODEL), Path(folder), files or {}
    for name in {"onnx/model.onnx", "tokenizer.json", "config.json", *files}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        if name in files:
            (folder / name).write_text(json.dumps(files[name]))
        else:
            (folder / name).symlink_to(source / name)
    return str(folder)


CLS_POOLING = {"1_Pooling/config.json": {"pooling_mode_cls_token": True}}
