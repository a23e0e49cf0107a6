"""The stream's own time, and how fast the gas forgets by it."""

import numpy as np

from streamgas.compiled import hot_kernel
from streamgas.settings import ModelSettings

_MOST_HALF_LIVES = 60.0  # in one step; more would overflow, and forget no more
_AUTO_POINTS_PER_NODE = 4


def new_clock() -> np.ndarray:
    """Return a clock that has seen no time: the present, then the last two timestamps."""
    return np.full(3, np.nan)


def present(clock: np.ndarray) -> float:
    return 0.0 if np.isnan(clock[0]) else float(clock[0])


def advance(
    clock: np.ndarray, times: np.ndarray, settings: ModelSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's time, and how much more it weighs than the point before."""
    stamps, own_times, before = np.empty(len(times)), np.empty(len(times)), clock[0]
    _follow(clock, times, stamps, own_times)
    if seconds := settings.half_life_seconds:
        elapsed = np.diff(stamps, prepend=stamps[0] if np.isnan(before) else before)
        return own_times, np.exp2(np.minimum(elapsed / seconds, _MOST_HALF_LIVES))
    return own_times, np.full(len(times), 2 ** (1 / _half_life_in_points(settings)))


def _half_life_in_points(settings: ModelSettings) -> float:
    # Under auto the sample does the remembering, and the gas only has to keep up with the
    # present. Strings have no sample, and a rare kind of line should not be forgotten.
    if settings.half_life == "auto":
        per_node = 1024 if settings.metric == "edit" else _AUTO_POINTS_PER_NODE
        return per_node * settings.max_nodes
    return settings.half_life_points or np.inf


@hot_kernel
def _follow(clock: np.ndarray, times: np.ndarray, stamps: np.ndarray, own: np.ndarray) -> None:
    """Follow the median of the last three timestamps, and never go back.

    One timestamp from the far future would otherwise erase the model and stop the clock.
    """
    now, older, old = clock[0], clock[1], clock[2]
    for i in range(len(times)):
        new = times[i]
        if new == new:
            if now != now:
                now = older = old = new
            now = max(now, min(older, old), min(max(older, old), new))
            older, old = old, new
        stamps[i] = now if now == now else 0.0
        own[i] = new if new < now else stamps[i]
    clock[0], clock[1], clock[2] = now, older, old
