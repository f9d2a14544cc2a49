"""Fits a tool's schema to a target that keeps only a few keywords: the others are restated in descriptions."""

from typing import Any, NamedTuple

import msgspec

from tolka_codecs.adapt.schemas.document import SAFE_INTEGER, Node, parse
from tolka_codecs.adapt.schemas.inlining import inline
from tolka_codecs.schema_cache import SchemaCache

_KEPT = {"type", "description", "enum", "anyOf", "properties", "required", "items"}
_KEPT_AT_THE_TOP = {"type", "properties", "required"}
# A model that is shown the properties learns nothing more from these.
_SAYS_NOTHING = [("additionalProperties", False), ("maximum", SAFE_INTEGER), ("minimum", -SAFE_INTEGER)]


class Restated(NamedTuple):
    schema: bytes
    # What the top level had no place for, to follow the tool's own description.
    remark: str


def _restate(text: bytes) -> Restated | None:
    """`None` if the schema loses nothing as it is."""
    top = inline(text)
    if "anyOf" in top:
        alternatives = {name: node for option in top["anyOf"] for name, node in option.get("properties", {}).items()}
        top["properties"] = alternatives | top.get("properties", {})
    fitted = _node(top | {"type": "object"}, _KEPT_AT_THE_TOP)
    remark = fitted.pop("description", "")
    if not remark and _same(fitted, parse(text)):
        return None
    return Restated(msgspec.json.encode(fitted), remark)


def _node(node: Node, kept: set[str] = _KEPT) -> Node:
    fitted: Node = {}
    remarks = []
    for key, value in node.items():
        if key not in kept:
            if key not in ("title", "description") and (key, value) not in _SAYS_NOTHING:
                remarks.append(f"{key}: {value if key == 'pattern' else msgspec.json.encode(value).decode()}")
        elif key == "properties":
            fitted[key] = {name: _node(child) for name, child in value.items()}
        elif key == "anyOf":
            fitted[key] = [_node(option) for option in value]
        else:
            fitted[key] = _node(value) if key == "items" and type(value) is dict else value
    words = [node.get("description"), f"({', '.join(remarks)})" if remarks else None]
    if any(words):
        fitted["description"] = " ".join(filter(None, words))
    return fitted


def _same(fitted: Any, original: Any) -> bool:
    """Whether fitting did no more than leave out what says nothing."""
    if type(fitted) is dict and type(original) is dict:
        return all(key in original and _same(value, original[key]) for key, value in fitted.items())
    if type(fitted) is list and type(original) is list:
        return len(fitted) == len(original) and all(map(_same, fitted, original))
    return bool(fitted == original)


RESTATED = SchemaCache(_restate, lambda text, made: len(text) + (len(made.schema) + len(made.remark) if made else 0))
