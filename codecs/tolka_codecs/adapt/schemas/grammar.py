"""Rewrites a schema in the subset that llama.cpp compiles to a grammar. What is left out is left to validation.

Outside that subset its runner crashes, or reads the schema wrongly: it takes `{}` for an object, and ignores the
keywords beside `anyOf` and `$ref`.
"""

import hashlib
import math
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from tolka_codecs.adapt.schemas import patterns
from tolka_codecs.adapt.schemas.document import MAX_NESTING, BadSchema, Document, Node, is_number, merge, types_of
from tolka_codecs.schema_cache import SchemaCache

# Ollama cuts a grammar off at four times the size of its schema, though not below the first size or above the second.
SMALLEST_BUFFER, LARGEST_BUFFER = 2**15, 2**20
MAX_ALTERNATIVES = 2000

_TYPES = ("string", "number", "boolean", "null", "object", "array", "integer")
_ANYTHING = {"type": list(_TYPES[:-1])}
_ANNOTATIONS = {"description", "title", "default", "examples"}
_IMPLIED = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "string": ("pattern", "format", "minLength", "maxLength"),
    "number": ("minimum", "maximum"),
}
_KNOWN_FORMATS = {"date", "time", "date-time", "uuid"}
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = r"[a-zA-Z0-9]{1,30}(-[a-zA-Z0-9]{1,30})?(\.[a-zA-Z0-9]{1,30}(-[a-zA-Z0-9]{1,30})?)"
_FORMAT_PATTERNS = {
    "email": rf"^[\w+-]{{1,30}}(\.[\w+-]{{1,15}}){{0,2}}@{_HOST}{{1,4}}$",
    "ipv4": rf"^{_OCTET}(\.{_OCTET}){{3}}$",
    "uri": r"^[a-z][a-z0-9+.-]{0,15}:([\w.~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+$",
}


class Grammar(NamedTuple):
    """A part of the schema to send. Its definitions have names of their own, and belong at the root."""

    body: Raw
    definitions: dict[str, Raw]
    # At least the size of the rules that it compiles to.
    weight: int


def assemble(root: Node, parts: Iterable[Grammar]) -> bytes | None:
    """The text of `root`, which holds the bodies of `parts`. `None` if no grammar can be that large."""
    definitions: dict[str, Raw] = {}
    weight = 4096
    for part in parts:
        definitions |= part.definitions
        weight += part.weight
    if weight > LARGEST_BUFFER:
        return None
    root = root | {"$defs": definitions} if definitions else root
    text = msgspec.json.encode(root)
    if weight > max(SMALLEST_BUFFER, 4 * len(text)):
        return msgspec.json.encode(root | {"$comment": " " * (weight // 4 - len(text))})
    return text


class _Writer:
    def __init__(self, text: bytes) -> None:
        self._document = Document(text)
        self._prefix = hashlib.blake2s(text, digest_size=4).hexdigest()
        self._names: dict[bytes, str] = {}
        self._waiting: list[tuple[str, Node]] = []
        self._weight = 1024

    def grammar(self) -> Grammar:
        body = self._shape(self._document.flat(self._document.root), 32, 0)
        # The list grows as definitions refer to others.
        definitions = {name: self._shape(self._document.flat(node), 32, 0) for name, node in self._waiting}
        _check_alternatives({"": body, **definitions})
        encoded = {name: Raw(msgspec.json.encode(node)) for name, node in definitions.items()}
        return Grammar(Raw(msgspec.json.encode(body)), encoded, self._weight)

    def _node(self, schema: Any, path: int, depth: int) -> Node:
        """Rules are named by their path from the root, so `path`, its length, counts towards their size."""
        node = self._document.plain(schema)
        if "$ref" not in node and "allOf" not in node:
            return self._shape(node, path, depth + 1)
        node = {key: value for key, value in node.items() if key not in _ANNOTATIONS}
        key = msgspec.json.encode(node)
        self._document.spend(len(key) // 16)
        self._weight += 2 * path + 32
        if key not in self._names:
            self._names[key] = f"d{self._prefix}n{len(self._names)}x"
            self._waiting.append((self._names[key], node))
        return {"$ref": f"#/$defs/{self._names[key]}"}

    def _shape(self, node: Node, path: int, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise BadSchema(f"it is nested more than {MAX_NESTING} levels deep")
        self._weight += 2 * path + 16
        if self._weight > LARGEST_BUFFER:
            return _ANYTHING
        if node.get("enum"):
            self._weight += 2 * len(msgspec.json.encode(node["enum"])) + 8 * len(node["enum"])
            return {"enum": node["enum"]}
        if node.get("anyOf"):
            return {"anyOf": [self._option(node, option, path + 16, depth) for option in node["anyOf"]]}
        kinds = [*dict.fromkeys(types_of(node))] or [
            kind for kind, keywords in _IMPLIED.items() if not node.keys().isdisjoint(keywords)
        ]
        if node.get("nullable") is True and kinds:
            kinds.append("null")
        shapes = [self._typed(kind, node, path + 16 * (len(kinds) > 1), depth) for kind in kinds]
        return shapes[0] if len(shapes) == 1 else {"anyOf": shapes} if shapes else _ANYTHING

    def _option(self, parent: Node, option: Any, path: int, depth: int) -> Node:
        shared = {key: value for key, value in parent.items() if key != "anyOf" and key not in _ANNOTATIONS}
        return self._node(merge(self._document.plain(option), shared), path, depth)

    def _typed(self, kind: str, node: Node, path: int, depth: int) -> Node:
        if kind not in _TYPES:
            raise BadSchema(f"{kind[:40]!r} is not a JSON type")
        shape: Node = {"type": kind}
        if kind == "object":
            shape |= self._object(node, path, depth)
        elif kind == "array" and node.get("prefixItems"):
            shape["prefixItems"] = [self._node(item, path + 12, depth) for item in node["prefixItems"]]
        elif kind == "array":
            shape |= {"items": self._node(node.get("items", True), path + 6, depth), **_counts(node, "Items")}
        elif kind == "string":
            shape |= _string(node)
            self._weight += (3 + path // 4) * len(shape.get("pattern", ""))
        elif kind == "integer":
            bounds = _integer_bounds(node)
            self._weight += sum(12 * len(str(bound)) ** 2 + 64 for bound in bounds.values())
            shape |= bounds
        return shape

    def _object(self, node: Node, path: int, depth: int) -> Node:
        others = node.get("additionalProperties", next(iter(node.get("patternProperties", {}).values()), None))
        declared = {name: child for name, child in node.get("properties", {}).items() if child is not False}
        declared |= {name: others or True for name in node.get("required", ()) if name not in declared}
        shape: Node = {}
        # llama.cpp would take a property of this name for a reference.
        if "$ref" in declared:
            return shape
        if declared or "properties" in node:
            shape["properties"] = {}
            for name, child in declared.items():
                size = len(name.encode())
                self._weight += 8 * (path + size) + 100 + (40 * size if others else 0)
                shape["properties"][name] = self._node(child, path + size + 1, depth)
        if "required" in node:
            shape["required"] = node["required"]
        if others is not None:
            shape["additionalProperties"] = others if type(others) is bool else self._node(others, path + 18, depth)
        return shape


def _string(node: Node) -> Node:
    pattern = node.get("pattern") or _FORMAT_PATTERNS.get(node.get("format", ""))
    if pattern and (rewritten := patterns.for_grammar(pattern)):
        return {"pattern": rewritten}
    return {"format": node["format"]} if node.get("format") in _KNOWN_FORMATS else _counts(node, "Length")


def _counts(node: Node, of: str) -> Node:
    counts = {key: node.get(key, -1) for key in (f"min{of}", f"max{of}")}
    return _unless_crossed(
        {key: int(count) for key, count in counts.items() if is_number(count) and 0 <= count <= patterns.MAX_REPEATS}
    )


def _integer_bounds(node: Node) -> Node:
    """The grammar's integers have at most 16 digits in any case, and each digit of a bound costs rules."""
    given = {key: value for key, value in node.items() if is_number(value) and abs(value) < 10**15}
    lows = [math.ceil(given["minimum"])] if "minimum" in given else []
    lows += [math.floor(given["exclusiveMinimum"]) + 1] if "exclusiveMinimum" in given else []
    highs = [math.floor(given["maximum"])] if "maximum" in given else []
    highs += [math.ceil(given["exclusiveMaximum"]) - 1] if "exclusiveMaximum" in given else []
    return _unless_crossed(({"minimum": max(lows)} if lows else {}) | ({"maximum": min(highs)} if highs else {}))


def _unless_crossed(bounds: dict[str, int]) -> Node:
    if list(bounds.values()) != sorted(bounds.values()):
        raise BadSchema("no value can meet both `{}` and `{}`".format(*bounds))
    return bounds


def _check_alternatives(definitions: dict[str, Node]) -> None:
    """The runner keeps a state for each way in which a value may begin, so those must be finite and few."""

    def beginnings(node: Node) -> list[str | None]:
        if "anyOf" in node:
            return [name for option in node["anyOf"] for name in beginnings(option)]
        return [node["$ref"].rpartition("/")[2] if "$ref" in node else None]

    starts = {name: beginnings(node) for name, node in definitions.items()}
    ways: dict[str | None, int] = {None: 1}
    try:
        for name in TopologicalSorter({name: filter(None, each) for name, each in starts.items()}).static_order():
            ways[name] = sum(ways[start] for start in starts[name])
            if ways[name] > MAX_ALTERNATIVES:
                raise BadSchema(f"one value has more than {MAX_ALTERNATIVES} alternatives")
    except CycleError:
        raise BadSchema("a `$ref` leads back to itself with no object or array in between") from None


GRAMMARS = SchemaCache[bytes, Grammar](
    lambda text: _Writer(text).grammar(),
    lambda text, made: len(text) + len(made.body) + sum(map(len, made.definitions.values())),
)
