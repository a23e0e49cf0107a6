"""The wall clock's ticks, at which a live shard commits and the publisher clusters."""

import math
import time

_PUBLISHER_PHASE = 0.25  # of a tick: just after the other shards have committed
_MARGIN = 0.001  # so that a tick never falls just short of its moment
LONGEST_TICK = 1.0  # commits, and so assignments, do not wait for a long publishing interval


def tick_length(interval: float) -> float:
    """Return the time between ticks, which divides the publishing interval.

    >>> tick_length(0.2), tick_length(1.5)
    (0.2, 0.75)
    """
    return interval / math.ceil(interval / LONGEST_TICK)


def next_tick(last: float, interval: float, is_publisher: bool) -> float:
    """Return the monotonic time of the tick after `last`. All replicas' ticks fall together."""
    tick, on_the_wall = tick_length(interval), time.time() - (time.monotonic() - last)
    phase = _PUBLISHER_PHASE * tick if is_publisher else 0.0
    return last + tick - (on_the_wall - phase) % tick + _MARGIN
