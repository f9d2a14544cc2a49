"""Fits a JSON Schema to the part of the standard that Claude's structured output and strict tools take."""

from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.model import Notes
from tolka_codecs.wire import value_of

_KEPT = {"type", "enum", "const", "required", "title", "description", "default", "$ref"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
_NAMED = ("properties", "$defs", "definitions")
_ALTERNATIVES = {"anyOf": "anyOf", "oneOf": "anyOf", "allOf": "allOf"}
_SILENT = ("$schema", "$id", "$comment")


def fitted(schema: bytes, notes: Notes, at: str) -> Raw:
    """Objects are closed, and what the grammar cannot enforce moves to the description, where the model reads it."""
    moved: set[str] = set()
    result = _fit(value_of(schema, at), moved)
    if moved:
        notes.add(at, "changed", "the model is told of the constraints that its grammar cannot enforce")
    return Raw(msgspec.json.encode(result))


def _fit(schema: Any, moved: set[str]) -> Any:
    if not isinstance(schema, dict):
        return schema
    node: dict[str, Any] = {}
    told = {}
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            node[key] = {name: _fit(inner, moved) for name, inner in value.items()}
        elif key in _ALTERNATIVES and isinstance(value, list) and _ALTERNATIVES[key] not in node:
            node[_ALTERNATIVES[key]] = [_fit(inner, moved) for inner in value]
        elif key == "items" and isinstance(value, dict):
            node[key] = _fit(value, moved)
        elif _is_enforced(key, value):
            node[key] = value
        elif key not in _SILENT:
            told[key] = value
    kinds = node.get("type")
    if "properties" in node or kinds == "object" or (isinstance(kinds, list) and "object" in kinds):
        node["additionalProperties"] = False
    if told:
        moved.update(told)
        node["description"] = f"{node.get('description', '')}\n{msgspec.json.encode(told).decode()}".lstrip()
    return node


def _is_enforced(key: str, value: Any) -> bool:
    if key == "format":
        return isinstance(value, str) and value in _FORMATS
    return key in _KEPT or (key == "minItems" and value in (0, 1)) or (key == "additionalProperties" and value is False)
