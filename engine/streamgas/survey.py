"""Reading a snapshot: which nodes describe the present, and how they hang together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamgas.density import density_tree
from streamgas.drift import steady_count
from streamgas.frame import Frame
from streamgas.gas.finder import Finder
from streamgas.scaling import fit_frame
from streamgas.settings import ModelSettings
from streamgas.snapshot import Snapshot

# Gives nodes, in the user's units, their clusters in the last update, or -1.
Recall = Callable[[Any], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Survey:
    snapshot: Snapshot  # only the nodes of the present, with their present mass
    frame: Frame | None = None
    nodes: Any  # in the user's units
    reach: np.ndarray
    leaves: np.ndarray
    tree: np.ndarray  # the `auto` linkage over the leaves
    count: int  # how many clusters it finds
    points: np.ndarray | None = None  # the sampled points of the present, newest first
    fit_error: float = 0.0  # the mean distance from a point to its node
    drift: float = 0.0
    memory_points: int


def survey(snapshot: Snapshot, settings: ModelSettings, recall: Recall) -> Survey:
    if snapshot.points_seen == 0:
        return Survey(
            snapshot=snapshot, nodes=[], reach=np.empty(0), leaves=np.empty(0, np.int64),
            tree=np.empty((0, 4)), count=0, memory_points=0,
        )  # fmt: skip
    if snapshot.frame is None:
        from streamgas.text import survey_text

        return survey_text(snapshot, settings, recall)
    return _survey_vectors(snapshot, snapshot.frame, settings, recall)


def _survey_vectors(
    snapshot: Snapshot, gas_frame: Frame, settings: ModelSettings, recall: Recall
) -> Survey:
    sample, adapts = snapshot.sample, settings.half_life == "auto"
    steady, drift = steady_count(sample.points, settings)
    sample = sample.take(slice(steady)) if adapts else sample
    points = gas_frame.decode(sample.points)
    frame = fit_frame(points, settings)
    placed = frame.encode(points)
    nodes = frame.rounded(gas_frame.decode(snapshot.nodes))
    owner, distance = Finder(frame.encode(nodes), settings.metric, settings.p).nearest(placed)
    kept, owner = np.unique(owner, return_inverse=True)
    snapshot, nodes = snapshot.keeping(kept), nodes[kept]
    snapshot = replace(snapshot, mass=np.bincount(owner).astype(np.float64))
    found = density_tree(placed, owner, frame.encode(nodes), recall(nodes), settings)
    return Survey(
        snapshot=snapshot,
        frame=frame,
        nodes=nodes,
        points=points,
        fit_error=float(distance.mean()) * frame.unit,
        drift=drift,
        memory_points=int(sample.age[-1]) + 1,
        **found._asdict(),
    )
