"""Converts arguments of the wrong type, where the schema leaves one reading and it loses nothing."""

from decimal import Decimal
from typing import Any

import msgspec

from tolka_codecs.adapt.schemas.document import SAFE_INTEGER, BadSchema, Node, types_of
from tolka_codecs.adapt.schemas.inlining import inline
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.schema_cache import SchemaCache

# Decimals, so that the numbers that are not converted keep every digit.
_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode
_TYPE_NAMES: dict[type, set[str]] = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    Decimal: {"number"},
    bool: {"boolean"},
    type(None): {"null"},
    list: {"array"},
    dict: {"object"},
}


def coerce(arguments: str, schema: bytes) -> str | None:
    """The arguments with their types mended, or `None` if there is nothing to mend."""
    try:
        value = _decode(arguments)
        mended = _mend(value, _INLINED[schema])
        return None if mended == value else _encode(mended).decode()
    except (*PARSE_ERRORS, ArithmeticError, BadSchema):
        return None


def _mend(value: Any, node: Any) -> Any:
    options = _options(node) if type(node) is dict else []
    if not options or not all(map(_types, options)):
        return value
    fitting = _fitting(value, options)
    if not fitting:
        other = _other_reading(value)
        if not (fitting := _fitting(other, options)):
            return value
        value = other
    if len(fitting) == 1 and type(value) is dict:
        properties, others = fitting[0].get("properties", {}), fitting[0].get("additionalProperties")
        return {name: _mend(item, properties.get(name, others)) for name, item in value.items()}
    if len(fitting) == 1 and type(value) is list:
        first, rest = fitting[0].get("prefixItems", ()), fitting[0].get("items")
        return [_mend(item, first[index] if index < len(first) else rest) for index, item in enumerate(value)]
    return value


def _other_reading(value: Any) -> Any:
    # A larger integer, or a fraction, may have been rounded on its way here.
    if type(value) is int and abs(value) <= SAFE_INTEGER:
        return str(value)
    try:
        return _decode(value) if type(value) is str else value
    except PARSE_ERRORS:
        return value


def _options(node: Node) -> list[Node]:
    if "anyOf" in node and not _types(node):
        return [each for option in node["anyOf"] for each in _options(option)]
    return [node]


def _types(node: Node) -> set[str]:
    listed = {name for value in node.get("enum", ()) for name in _TYPE_NAMES[type(value)]}
    return set(types_of(node)) or listed or ({"object"} if "properties" in node else set())


def _fitting(value: Any, options: list[Node]) -> list[Node]:
    return [option for option in options if _types(option) & _TYPE_NAMES[type(value)]]


_INLINED = SchemaCache(inline, lambda text, node: len(text) + 8 * len(msgspec.json.encode(node)))
