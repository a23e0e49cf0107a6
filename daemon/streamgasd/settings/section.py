"""What every section of the configuration is made of.

The YAML reader hands over each scalar as text, and the setting's type decides what it means.
So `name: no`, `password: 0123` and `shards: ${SHARDS}` are all what they seem.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from streamgas import parse_duration
from streamgasd.scalars import plain_value


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys and never repeats a value in errors."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            key: value
            for key, value in given.items()
            if value is not None or key not in cls.model_fields
        }


def problems(found: Iterable[tuple[str, str]]) -> ValidationError:
    """Return the error for a validator to raise: pairs of a dotted key and what is wrong there."""
    details = [
        InitErrorDetails(
            type=PydanticCustomError("problem", "{text}", {"text": text}),
            loc=tuple(key.split(".")) if key else (),
            input=None,
        )
        for key, text in found
    ]
    return ValidationError.from_exception_data("settings", details, hide_input=True)


def to_seconds(value: Any) -> float:
    """Read a positive duration, where a bare number counts seconds."""
    value = plain_value(value)
    seconds = float(value) if type(value) in (int, float) else parse_duration(str(value))
    if not 0 < seconds < math.inf:
        raise ValueError("must be longer than zero, such as 500ms, 30s or 15m")
    return seconds


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("starts with a home folder that does not exist") from None


def _must_be_a_file(path: Path, info: ValidationInfo) -> Path:
    try:
        path.open("rb").close()
    except OSError as error:
        # The secret itself may have been written where its file belongs.
        secret = info.field_name in ("password_file", "token_file", "key_file")
        shown = "the file" if secret or "\n" in str(path) else path
        raise ValueError(f"cannot read {shown}: {error.strerror}") from None
    return path


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Duration = Annotated[
    float, BeforeValidator(to_seconds), WithJsonSchema({"type": ["string", "number"]})
]
Plain = Annotated[bool | int | float | str, BeforeValidator(plain_value)]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
ReadableFile = Annotated[LocalPath, AfterValidator(_must_be_a_file)]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_split_commas),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]
