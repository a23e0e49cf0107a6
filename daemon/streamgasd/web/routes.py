"""What each path answers."""

from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from streamgasd.metrics import build_registry
from streamgasd.status import Status


class Response(NamedTuple):
    body: bytes
    content_type: str
    code: HTTPStatus = HTTPStatus.OK


def text(message: str, code: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(f"{message}\n".encode(errors="replace"), "text/plain; charset=utf-8", code)


def _json(value: Any, code: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value), "application/json", code)


class Routes:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._registry = build_registry(status)

    def get(self, path: str, query: dict[str, list[str]]) -> Response:
        match path:
            case "/metrics":
                return Response(generate_latest(self._registry), CONTENT_TYPE_PLAIN_0_0_4)
            case "/-/healthy":
                return self._healthy(query.get("exclude", []))
            case "/-/ready":
                return self._ready()
            case "/api/clusters":
                return self._clusters()
        return text(
            "Not found. Try /, /api/clusters, /metrics, /-/healthy or /-/ready.",
            HTTPStatus.NOT_FOUND,
        )

    def _healthy(self, excluded: list[str]) -> Response:
        problems = self._status.health.problems()
        if reasons := [reason for check, reason in problems.items() if check not in excluded]:
            return text("\n".join(reasons), HTTPStatus.SERVICE_UNAVAILABLE)
        return text("Healthy.")

    def _ready(self) -> Response:
        if reason := self._status.figures().waiting_for:
            return text(f"Not ready: {reason}", HTTPStatus.SERVICE_UNAVAILABLE)
        return text("Ready.")

    def _clusters(self) -> Response:
        if clustering := self._status.clustering:
            return _json(clustering.update)
        reason = "This replica has published no clusters yet."
        return _json({"error": reason}, HTTPStatus.SERVICE_UNAVAILABLE)
