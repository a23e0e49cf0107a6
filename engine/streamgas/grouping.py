"""Listing rows by their label."""

import numpy as np


def by_label(labels: np.ndarray, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in order of label, without those of -1, and where each label starts.

    The starts end with the number of rows. Labels are below MAX_NODES.
    """
    starts = np.cumsum(np.bincount(labels + 1, minlength=count + 1))
    order = np.argsort(labels.astype(np.int16), kind="stable")  # a radix sort, for 16 bits
    return order[starts[0] :], starts - starts[0]
