"""The published JSON Schemas, made strict so that an undocumented field fails too."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator

FOLDER = Path(__file__).parents[2] / "config" / "schemas"


def _closed(part):
    return {**part, "additionalProperties": False} if "properties" in part else part


def validator(kind):
    schema = json.loads((FOLDER / f"{kind}.schema.json").read_text(), object_hook=_closed)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)
