"""Telling when a model has met the clusters that were there from the start."""

import numpy as np

_SHORTEST, _LONGEST = 500, 100_000  # points
_UNMET_SHARE = 0.001  # of the traffic


def has_warmed_up(seen: int, counts: np.ndarray, least_points: int) -> bool:
    """Tell whether hardly any of the traffic still belongs to clusters that are yet to be found.

    As Good (1953) showed, that share is about the number of clusters that have barely been met,
    over the points seen. A cluster is found once it has `least_points`.

    >>> has_warmed_up(2000, np.array([1200, 800]), 16), has_warmed_up(2000, np.ones(50), 1)
    (True, False)
    """
    barely_met = np.count_nonzero(counts < 1.5 * least_points)
    return bool(seen >= _LONGEST or (seen >= _SHORTEST and barely_met <= _UNMET_SHARE * seen))
