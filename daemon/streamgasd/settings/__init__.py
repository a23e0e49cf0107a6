"""The daemon's configuration: strict YAML in, frozen settings out."""

from streamgasd.settings.daemon import (
    HttpSettings,
    LogSettings,
    PublishSettings,
    Settings,
    split_address,
)
from streamgasd.settings.input import InputSettings
from streamgasd.settings.loading import load_settings, reload_settings

__all__ = [
    "HttpSettings",
    "InputSettings",
    "LogSettings",
    "PublishSettings",
    "Settings",
    "load_settings",
    "reload_settings",
    "split_address",
]
