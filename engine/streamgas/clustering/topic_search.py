"""Choosing among topics that overlap, by their centres.

In many dimensions a node is a noisy mean of a few points, and a whole topic's mean is surer.
"""

from typing import NamedTuple

import numpy as np

from streamgas.spaces import NearestSearch, Points, Space


class TopicSearch(NamedTuple):
    """A search over the centres of the fine topics."""

    finder: NearestSearch
    delegates: np.ndarray  # by topic: its heaviest node
    is_member: np.ndarray  # by node

    @classmethod
    def over(
        cls, members: np.ndarray, topic: np.ndarray, nodes: Points, mass: np.ndarray, space: Space
    ) -> "TopicSearch":
        """Return the search over the topics of the nodes at the indices `members`."""
        order = members[np.lexsort((-mass[members], topic[members]))]
        starts = np.unique(topic[order], return_index=True)[1]
        centres = space.centres(space.take(nodes, order), mass[order] + 1e-300, starts)
        is_member = np.isin(np.arange(len(mass)), members)
        return cls(space.finder(space.encode(centres)), order[starts], is_member)

    def nearest(self, encoded: Points) -> np.ndarray:
        """Return for each point a node of the topic whose centre is nearest."""
        return self.delegates[self.finder.nearest(encoded)[0]]
