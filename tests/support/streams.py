"""Generated streams, and ways to feed them to a model."""

import numpy as np


def blobs(rng, centres, count, weights=None, spread=1.0):
    """Return points drawn around the centres, and the index of each one's centre."""
    centres = np.asarray(centres, dtype=float)
    odds = None if weights is None else np.divide(weights, sum(weights))
    labels = rng.choice(len(centres), count, p=odds)
    return centres[labels] + spread * rng.normal(size=(count, centres.shape[1])), labels


def rings(rng, radii, count, spread=0.08):
    labels, angle = rng.integers(len(radii), size=count), rng.uniform(0, 2 * np.pi, count)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.take(radii, labels)[:, None] * circle + spread * rng.normal(size=(count, 2)), labels


def follow(model, batches):
    """Learn each batch and recluster. Return the last update and all the events."""
    events = []
    for batch in batches:
        update = model.partial_fit(batch).recluster()
        events += update.events
    return update, events


def kinds(events):
    return sorted(event["type"] for event in events)


def ids_of(update):
    return {cluster["id"] for cluster in update.clusters}


def bare(events):
    """Return the events without their times and descriptions."""
    return [{n: v for n, v in e.items() if n in ("type", "from", "to", "returned")} for e in events]
