"""Telling a cluster that has stopped from one that pauses, by its own rhythm.

Like an accrual failure detector (Hayashibara and others, 2004), this compares a silence with the
gaps that the same source has shown, and not with a fixed timeout.
"""

import numpy as np

from streamgas._native.compiling import kernel
from streamgas.clustering.auto.timeline import Timeline
from streamgas.gas.clock import AUTO_HALF_LIFE, LONGEST_TURN
from streamgas.gas.snapshot import Snapshot

_LEAST_SILENCE = np.array([2000, 5.0])  # points and seconds: no cluster dies of a shorter one
_LASTING_SHARE = 0.4  # of all points so far: a silence so long needs no least number of seconds
# Mean gaps between runs, each as long as the run that a point is usually in. That is about twice
# the mean run, so a longer silence comes by chance once in ten million.
_GAPS = 8.0
# A rate that was read from few runs may be too high, so the wait is up to 3.2 times as long.
_MOST_DOUBT = 2.0
_PAUSES = 3.0  # times the longest pause that the cluster has come back from
_RHYTHM_POINTS = 1000  # the newest, from which the rhythm is read
_LEAST_GAPS = 12  # from which the mean gap is taken
_STRAY_RATE = 1 / 16  # of its own rate: so few points in a cluster's place may be noise
_MOST_STRAYS = 1 / 8  # of its kept points


def measure_silence(
    snapshot: Snapshot,
    timeline: Timeline,
    shares: np.ndarray,
    memory: np.ndarray,
    pause: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's silence, in points and in seconds, and whether it is too long.

    Each cluster has its share of the mass, the `memory` in points that the share is taken over,
    and its longest `pause` so far. The silence must be too long by both measures, unless the
    stream has no timestamps.
    """
    sample, lateness, rows = snapshot.sample, snapshot.lateness, timeline.rows
    least = np.maximum(_PAUSES * pause, _LEAST_SILENCE)
    newest = np.append(sample.age[rows], 0)[timeline.starts[:-1]]
    is_lasting = newest > _LASTING_SHARE * snapshot.points_seen
    least[is_lasting, 1] = _PAUSES * pause[is_lasting, 1]
    age, lag = sample.age[rows], sample.lag[rows]
    silence, patience = _rhythms(age, lag, timeline.starts, shares, memory, least)
    silence[:, 1] = np.maximum(silence[:, 1] - lateness * (silence[:, 0] < LONGEST_TURN), 0)
    is_over = silence > patience
    return silence, is_over[:, 0] & (is_over[:, 1] | (not sample.lag.any()))


@kernel
def _rhythms(
    age: np.ndarray,
    lag: np.ndarray,
    starts: np.ndarray,
    shares: np.ndarray,
    memory: np.ndarray,
    least: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    silence, patience = np.zeros(least.shape), least.copy()
    for cluster in range(len(shares)):
        first, count = starts[cluster], min(starts[cluster + 1] - starts[cluster], _RHYTHM_POINTS)
        if count == 0:
            continue
        last = first + count - 1
        own = first + int(_MOST_STRAYS * count)  # the points before it may be noise
        # Its share when it spoke. Since then the stream has gone on, and its mass has faded.
        since = AUTO_HALF_LIFE / np.log(2) * (1 - 0.5 ** (age[own] / AUTO_HALF_LIFE))
        share = shares[cluster] / max(1 - since / memory[cluster], shares[cluster], 1e-12)
        gap = min(1 / max(share, 1e-12) - 1, AUTO_HALF_LIFE)
        fair = min(own + max(count // 4, _LEAST_GAPS), last)  # busy nodes drop older points
        steps = max(fair - own, 1)
        gap = max(gap, (age[fair] - age[own]) / steps - 1)
        run = squares = 1
        for row in range(first, last):
            run = 1 if age[row + 1] - age[row] > gap + 1 else run + 1
            squares += 2 * run - 1
        usual_run = squares / count  # a run of points from one source is one observation
        doubt = min(2 * _GAPS * usual_run / max(shares[cluster] * memory[cluster], 1), _MOST_DOUBT)
        gaps = _GAPS * usual_run * np.expm1(doubt) / doubt
        patience[cluster, 0] = max(least[cluster, 0], gaps * gap)
        # In time as in points, only what lies between its own points is a gap.
        steps_waited = max(gaps * gap / (gap + 1), 2 * _GAPS)
        step = abs(lag[fair] - lag[own]) / steps
        patience[cluster, 1] = max(least[cluster, 1], steps_waited * step)
        strays = min(_STRAY_RATE * patience[cluster, 0] / (gap + 1), _MOST_STRAYS * count)
        heard = first + int(strays)
        silence[cluster, 0], silence[cluster, 1] = age[heard], lag[heard]
    return silence, patience
