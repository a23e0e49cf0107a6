"""Reading what earlier format versions stored.

In version 1, a gas had one uniform sample of the stream, where now each node keeps its own points.
It had no spreads, and its edges counted every point and not only those that lay between their ends.
"""

from typing import Any

import numpy as np

from streamgas._native.simd import LANES
from streamgas.gas.sample import Sample
from streamgas.spaces import NumericSpace, Space, StringSpace


def metric_of(stored: dict[str, Any]) -> str:
    """Return a version 1 snapshot's metric. Only its scale names it, and strings have none."""
    return stored["frame"]["metric"] if stored["frame"] else "edit"


def unknown_history(count: int) -> dict[str, np.ndarray]:
    """Return the columns that a snapshot of `count` nodes lacked before version 3."""
    return {"wins": np.full(count, np.nan), "first_time": np.full(count, np.inf)}


def snapshot_fields(stored: dict[str, Any], space: Space) -> dict[str, Any]:
    """Return a `Snapshot`'s fields but for its space, given those of a version 1 snapshot."""
    points, age, lag = (stored[f"sample_{name}"] for name in ("points", "age", "lag"))
    count, edges = len(stored["mass"]), stored["edges"]
    if not count:
        node, distance = np.empty(0, np.int64), np.empty(0)
    else:
        node, distance = space.select(_PLACERS)(stored, space)
    sample = Sample(points, node, age, lag, np.empty(len(node), object))
    owned = np.bincount(node, minlength=count)
    shared = ("points_seen", "time", "node_ids", "nodes", "mass", "utility", "example_age")
    return {name: stored[name] for name in shared} | {
        **unknown_history(count),
        "lateness": 0.0,
        "stray_mass": 0.0,
        "spread": (np.bincount(node, distance, count) / np.maximum(owned, 1)).astype(np.float32),
        "examples": tuple(stored["examples"]),
        "edges": edges,
        "traffic": np.zeros(len(edges)),
        "sample": sample.newest_of_each_node(LANES),
    }


def gas_as_snapshot(
    header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], int]:
    """Return a version 1 gas in the form of a version 1 snapshot, and its next node id."""
    width, next_id = arrays["sample_points"].shape[1], int(arrays["counters"][1])
    is_live, seen, weight = arrays["ids"] >= 0, int(arrays["counters"][0]), arrays["levels"][0]
    slots, place = np.flatnonzero(is_live), np.cumsum(is_live) - 1
    ends, sides = np.nonzero(arrays["neighbours"] > np.arange(len(is_live))[:, None])
    edges = np.column_stack([ends, arrays["neighbours"][ends, sides]])
    now = float(np.nan_to_num(arrays["clock"][0]))
    nodes = header["gas"].get("strings") or np.ascontiguousarray(arrays["rows"][slots, :width])
    return {
        "points_seen": seen,
        "time": now,
        "node_ids": arrays["ids"][slots],
        "nodes": nodes,
        "mass": arrays["mass"][slots] / weight,
        "utility": arrays["utility"][slots] / weight,
        "examples": [header["examples"][slot] for slot in slots.tolist()],
        "example_age": seen - 1 - arrays["example_at"][slots],
        "edges": np.unique(place[edges], axis=0),
        "sample_points": arrays["sample_points"],
        "sample_age": seen - 1 - arrays["sample_positions"],
        "sample_lag": np.abs(now - arrays["sample_times"]),
    }, next_id


def _by_nearest_node(stored: dict[str, Any], space: Space) -> tuple[np.ndarray, np.ndarray]:
    if stored["sample_points"].shape[1:] != stored["nodes"].shape[1:]:
        raise ValueError("its parts do not fit together")
    if not (np.isfinite(stored["nodes"]).all() and np.isfinite(stored["sample_points"]).all()):
        raise ValueError("it holds a value that is not finite")
    return space.finder(stored["nodes"]).nearest(stored["sample_points"])


def _by_mass(stored: dict[str, Any], space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The sample of a gas of strings does not tell whose points they were, so deal them out."""
    odds = stored["mass"] + 1e-300
    count = len(stored["sample_age"])
    return np.random.default_rng(0).choice(len(odds), count, p=odds / odds.sum()), np.zeros(count)


_PLACERS = {NumericSpace: _by_nearest_node, StringSpace: _by_mass}
