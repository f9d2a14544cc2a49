"""Turns Gemini's OpenAPI schemas into JSON Schema."""

from typing import Any

import msgspec

from tolka_codecs.dialects.gemini.spelling import camel
from tolka_codecs.schema_cache import SchemaCache
from tolka_codecs.wire import value_of

# 64-bit integers, which Google's JSON writes as strings.
_COUNTS = {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}
_NUMBERS = {"integer": int, "number": int | float}


def _json_schema(openapi: bytes) -> bytes:
    return msgspec.json.encode(_converted(value_of(openapi, "schema")))


def _converted(schema: Any) -> Any:
    if type(schema) is not dict:
        return schema
    node = dict(_keyword(camel(key), value) for key, value in schema.items())
    if node.get("type") == "type_unspecified":
        del node["type"]
    if node.get("format") == "enum":
        del node["format"]
    if type(node.get("enum")) is list and node.get("type") in ("integer", "number"):
        node["enum"] = [_number(value, _NUMBERS[node["type"]]) for value in node["enum"]]
    order, properties = node.pop("propertyOrdering", None), node.get("properties")
    if type(order) is list and type(properties) is dict:
        node["properties"] = {name: properties[name] for name in map(str, order) if name in properties} | properties
    return _or_null(node) if node.pop("nullable", False) else node


def _keyword(key: str, value: Any) -> tuple[str, Any]:
    match key, value:
        case "type", str():
            return key, value.lower()
        case "items" | "additionalProperties", _:
            return key, _converted(value)
        case "anyOf", list():
            return key, [*map(_converted, value)]
        case "properties" | "defs" | "$defs", dict():
            return "$defs" if key == "defs" else key, {name: _converted(each) for name, each in value.items()}
        case "ref", str():
            return "$ref", value.replace("#/defs/", "#/$defs/")
        case "example", _:
            return "examples", [value]
    return key, _number(value, int) if key in _COUNTS else value


def _number(value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return value


def _or_null(node: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        return {"anyOf": [node, {"type": "null"}]}
    if type(node.get("type")) is str and node["type"] != "null":
        node["type"] = [node["type"], "null"]
    for key, null in ("enum", None), ("anyOf", {"type": "null"}):
        if type(node.get(key)) is list and null not in node[key]:
            node[key] = [*node[key], null]
    return node


JSON_SCHEMAS = SchemaCache(_json_schema, lambda text, schema: len(text) + len(schema))
