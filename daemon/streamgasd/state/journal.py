"""Storing a learner as its gas at some moment, plus a journal of the points learned since.

A trickle of points then costs a trickle of bytes, however large the model. The gas is written
anew once the journal would outweigh it, so the state takes at most twice the points' bytes, and
never more than one gas a commit. Restoring needs nothing from the input topic.
"""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamgas import Learner, ModelSettings, pack, unpack
from streamgasd.state.checkpoint import Part, Parts

_MAX_ENTRIES = 256
_EXTRA_BYTES = 24  # a point's time and id: a guess, which only steers when the gas is written


def gas_parts(learner: Learner) -> dict[str, Part]:
    """Return the parts that store a whole learner, with an empty journal."""
    if not learner.points_seen:
        return {}
    settings = msgspec.json.encode(dataclasses.asdict(learner.settings))
    return {"gas": Part.of(learner.to_bytes()), "gas.settings": Part.of(settings)}


def pack_points(kind: str, points: Any, header: dict[str, Any], **arrays: np.ndarray) -> Part:
    """Store a matrix or a list of strings, with the JSON in `header` and further `arrays`.

    `kind` names the contents, and must be given again to unpack them.
    """
    if isinstance(points, np.ndarray):
        return Part.of(pack(kind, header, {"points": points, **arrays}))
    return Part.of(pack(kind, {"points": points, **header}, arrays))


def unpack_points(kind: str, part: Part) -> dict[str, Any]:
    """Return what `pack_points` stored, by name. The points are under `points`."""
    header, arrays = unpack(part.data, kind)
    return header | arrays


def concatenate(runs: Sequence[Any]) -> Any:
    """Join arrays into one array, or lists into one list."""
    return np.concatenate(runs) if isinstance(runs[0], np.ndarray) else list(chain(*runs))


def size_in_bytes(points: Any) -> int:
    """Return the size of a matrix, or roughly that of a list of strings."""
    return points.nbytes if isinstance(points, np.ndarray) else sum(map(len, points))


class Journal:
    """Turns a learner into parts, commit after commit, starting from the `restored` parts."""

    def __init__(self, restored: Parts) -> None:
        self._parts = {name: part for name, part in restored.items() if name.startswith("gas")}
        self._entries = 0
        self._room = 0  # so the first new points write the gas, under today's settings
        self._unstored: list[tuple[Any, np.ndarray, Sequence[Any], list[Any]]] = []
        self._trusted: list[tuple[int, float]] = []

    def append(
        self,
        points: Any,
        times: np.ndarray,
        ids: Sequence[Any],
        annotations: list[Any] | None = None,
    ) -> None:
        """Record a batch that the learner has just learned."""
        self._room -= size_in_bytes(points) + len(points) * _EXTRA_BYTES
        if self._room >= 0:
            self._room -= len(repr(annotations)) if annotations else 0
            self._unstored.append((points, times, ids, annotations or [None] * len(times)))

    def trust(self, time: float) -> None:
        """Record a call of `Learner.trust`, which comes just before a batch."""
        self._trusted.append((sum(len(times) for _, times, *_ in self._unstored), time))

    def parts(self, learner: Learner) -> Parts:
        """Return the parts that store `learner` now: one more journal entry, or a new gas."""
        unstored, trusted, self._unstored, self._trusted = self._unstored, self._trusted, [], []
        if not self._parts or self._room < 0 or (unstored and self._entries == _MAX_ENTRIES):
            self._parts, self._entries = gas_parts(learner), 0
            self._room = sum(len(part.data) for part in self._parts.values())
        elif unstored:
            points, times, ids, annotations = map(concatenate, zip(*unstored, strict=True))
            header = {"ids": ids, "trusted": trusted}
            header |= {"annotations": annotations} if any(annotations) else {}
            entry = pack_points("journal", points, header, times=times)
            self._parts = {**self._parts, f"gas.{self._entries}": entry}
            self._entries += 1
        return self._parts


class Replay:
    """Turns parts back into a learner. Given later parts, it learns only what is new."""

    def __init__(self) -> None:
        self._gas: Part | None = None
        self._learner: Learner | None = None
        self._entries = 0

    def learner(self, parts: Parts) -> Learner | None:
        """Return the learner exactly as it was, under the settings that it had."""
        if "gas" not in parts:
            return None
        if self._learner is None or parts["gas"] != self._gas:
            settings = ModelSettings(**msgspec.json.decode(parts["gas.settings"].data))
            self._learner = Learner.from_bytes(parts["gas"].data, settings)
            self._gas, self._entries = parts["gas"], 0
        while part := parts.get(f"gas.{self._entries}"):
            _learn_again(self._learner, unpack_points("journal", part))
            self._entries += 1
        return self._learner


def _learn_again(learner: Learner, entry: dict[str, Any]) -> None:
    columns = [entry.get(name) for name in ("points", "times", "ids", "annotations")]
    start = 0
    for stop, time in [*entry.get("trusted", ()), (len(entry["times"]), None)]:
        if stop > start:
            points, times, ids, annotations = (c if c is None else c[start:stop] for c in columns)
            learner.learn(points, times, ids, annotations)
        if time is not None:
            learner.trust(time)
        start = stop
