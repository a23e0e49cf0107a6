"""What is remembered about each cluster from one update to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamgas.spaces import Space
from streamgas.tracking.profiles import Profiles


class ClusterHistory(NamedTuple):
    """One living cluster's past. Positions are None where points have no columns."""

    born_at: int  # in points seen
    share: float
    position: list[float] | None
    announced: list[float] | None  # its position when it was born or last said to have moved
    points: float = 0.0  # this and the rest: see `Activity`
    recent: float = 0.0
    span: float = 0.0
    first_seen: float | None = None

    @property
    def totals(self) -> tuple[float, float, float, float | None]:
        """The fields that an `Activity` goes on from."""
        return self.points, self.recent, self.span, self.first_seen


def remember(
    history: dict[int, ClusterHistory],
    ids: list[int],
    born_at: list[int],
    profiles: Profiles,
    totals: Sequence[np.ndarray],
    space: Space,
) -> dict[int, ClusterHistory]:
    """Return the history, by id, of the clusters that `profiles` describes.

    A cluster's position is announced anew once it has moved by more than its own radius.
    """
    if not ids:
        return {}
    positions = [position or None for position in space.columns(profiles.centres).tolist()]
    announced = [
        history[id_].announced if id_ in history else position
        for id_, position in zip(ids, positions, strict=True)
    ]
    if positions[0] is not None:
        ends = (space.coordinates(np.array(each)) for each in (announced, positions))
        for row in np.flatnonzero(
            space.paired_distances(*ends) > profiles.spreads + space.rounding
        ):
            announced[row] = positions[row]
    columns = ([v if v == v else None for v in column.tolist()] for column in totals)
    rows = zip(born_at, profiles.shares.tolist(), positions, announced, *columns, strict=True)
    return {id_: ClusterHistory(*row) for id_, row in zip(ids, rows, strict=True)}
