"""A learner and a tracker as one model, which reclusters when its answers grow stale."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamgas.graph import ClusterGraph
from streamgas.learner import Learner
from streamgas.settings import ModelSettings
from streamgas.storage import pack, reading, unpack
from streamgas.tracker import Tracker
from streamgas.update import Update

_LONGEST_WAIT = 10_000  # points


@dataclass
class Model:
    learner: Learner
    tracker: Tracker
    features: list[Any] | None = None
    due_at: int = 0  # the point count at which the clustering is stale
    unreported: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def empty(cls, settings: ModelSettings) -> "Model":
        return cls(Learner(settings), Tracker(settings))

    @staticmethod
    def column_names(points: Any) -> list[str] | None:
        names = list(getattr(points, "columns", ()))
        return names if names and all(isinstance(name, str) for name in names) else None

    def learn(self, points: Any, times: Any, ids: Any) -> None:
        is_first = self.learner.points_seen == 0
        self.learner.learn(self._in_order(points), times, ids)
        if is_first and self.learner.points_seen:
            self.features = self.column_names(points)

    def learn_one(self, point: Any, time: Any) -> None:
        is_first = self.learner.points_seen == 0
        self.learner.learn([self._row(point)], None if time is None else [time])
        if is_first and isinstance(point, Mapping):
            self.features = list(point)

    def label(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.current_graph().label(self._in_order(points))

    def label_one(self, point: Any) -> int:
        return int(self.current_graph().label([self._row(point)])[0][0])

    def current_graph(self) -> ClusterGraph:
        if self.tracker.graph is None or self.learner.points_seen >= self.due_at:
            update = self.recluster()
            self.unreported = update.events
            return update.graph
        return self.tracker.graph

    def recluster(self) -> Update:
        features = self.features and [str(name) for name in self.features]
        update = self.tracker.update(self.learner.snapshot(), features)
        wait = min(max(update.model["memory_points"] // 4, 1), _LONGEST_WAIT)
        self.due_at = update.points_seen + wait
        events, self.unreported = self.unreported + update.events, []
        return replace(update, events=events)

    def change_settings(self, settings: ModelSettings) -> None:
        if self.learner.points_seen:
            self.learner = Learner.from_bytes(self.learner.to_bytes(), settings)
        else:
            self.learner = Learner(settings)
        self.tracker.settings, self.due_at = settings, 0

    def to_bytes(self) -> bytes:
        header = {
            "settings": dataclasses.asdict(self.learner.settings),
            "features": self.features,
            "due_at": self.due_at,
            "unreported": self.unreported,
        }
        parts = {"gas": self.learner.to_bytes(), "tracker": self.tracker.to_bytes()}
        return pack("model", header, parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        header, parts = unpack(data, "model")
        with reading("model"):
            settings = ModelSettings(**header["settings"])
            return cls(
                Learner.from_bytes(parts["gas"], settings),
                Tracker.from_bytes(parts["tracker"], settings),
                header["features"] and list(header["features"]),
                int(header["due_at"]),
                list(header["unreported"]),
            )

    def _in_order(self, points: Any) -> Any:
        """Return a data frame with its columns in the order that was learned."""
        names = self.column_names(points)
        if self.features is None or names is None or names == self.features:
            return points
        self._check_names(names)
        return points[self.features]

    def _row(self, point: Any) -> Any:
        if not isinstance(point, Mapping):
            return point
        names = self.features or point
        if len(point) == len(names) and all(name in point for name in names):
            values = [point[name] for name in names]
            return values[0] if self.learner.settings.metric == "edit" else values
        return self._check_names(list(point))

    def _check_names(self, names: list[Any]) -> None:
        if sorted(names, key=str) != sorted(self.features or (), key=str):
            raise ValueError(
                "The feature names should match those that were passed during fit: "
                f"expected {self.features}, got {names}."
            )
