"""Metrics, health, the JSON API and the live page, over HTTP."""

from streamgasd.web.server import serve

__all__ = ["serve"]
