"""Reads a schema, follows its references, and reduces the many ways to say a thing to one."""

from typing import Any
from urllib.parse import unquote

import msgspec

from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import PARSE_ERRORS

Node = dict[str, Any]

MAX_SCHEMA_BYTES = 2**20
MAX_REFERENCES = 4096
MAX_NESTING = 100
ANY_OBJECT = b'{"type":"object"}'
NO_PARAMETERS = b'{"type":"object","properties":{}}'
# Schema generators write these as the bounds of any integer.
SAFE_INTEGER = 2**53 - 1

_BOOKKEEPING = {"$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "discriminator"}
_SHAPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("$ref", "description", "pattern", "format"), (str,)),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "enum", "required", "prefixItems"), (list,)),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), (dict,)),
    "type": (str, list),
}
_TIGHTER = {
    **dict.fromkeys(("minimum", "minLength", "minItems"), max),
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), min),
}


class BadSchema(ValueError):
    def at(self, owner: str) -> GatewayError:
        """`owner` is the name of a tool, or empty for the schema of the answer."""
        what, param = (f"the tool `{owner}`", "tools") if owner else ("the answer", "response_format")
        return GatewayError(
            "invalid_request", f"Invalid schema for {what}: {self}.", param=param, code="invalid_schema"
        )


def parse(text: bytes) -> Any:
    if len(text) > MAX_SCHEMA_BYTES:
        raise BadSchema(f"it is larger than {MAX_SCHEMA_BYTES} bytes")
    if text.count(b'"$ref"') > MAX_REFERENCES:
        raise BadSchema(f"it has more than {MAX_REFERENCES} references")
    try:
        return msgspec.json.decode(text)
    except PARSE_ERRORS as error:
        raise BadSchema(error) from None


class Document:
    def __init__(self, text: bytes) -> None:
        self.root = parse(text)
        # Work is paid for from this, so that no schema costs more than a fixed multiple of its size.
        self._allowance = 20_000 + 4 * len(text)
        self._anchors: dict[str, Node] | None = None

    def spend(self, steps: int) -> None:
        self._allowance -= steps
        if self._allowance < 0:
            raise BadSchema("it grows too large when its references and `allOf` are resolved")

    def resolve(self, reference: str) -> Any:
        address, _, fragment = reference.partition("#")
        if address and address != self.root.get("$id"):
            raise BadSchema(f"`$ref` must point into the schema itself, and {reference[:100]!r} is not fetched")
        try:
            if fragment and not fragment.startswith("/"):
                return self._anchored()[fragment]
            found = self.root
            for step in unquote(fragment).split("/")[1:]:
                found = found[int(step) if type(found) is list else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise BadSchema(f"the `$ref` {reference[:100]!r} leads nowhere") from None
        return found

    def plain(self, schema: Any) -> Node:
        """A copy of one level, with `oneOf`, `const` and the forms of older drafts in one spelling."""
        if type(schema) is bool:
            return {} if schema else {"not": {}}
        if type(schema) is not dict:
            raise BadSchema(f"expected a schema and found {msgspec.json.encode(schema)[:40].decode(errors='ignore')}")
        node = {key: value for key, value in schema.items() if value is not None and key not in _BOOKKEEPING}
        self.spend(1 + len(schema) + sum(len(value) for value in node.values() if type(value) in (list, dict)))
        _check_shapes(node)
        if "const" in schema:
            node["enum"] = [node.pop("const", None)]
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if type(node.get("items")) is list:
            node["prefixItems"] = node.pop("items")
        for exclusive, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
            if type(node.get(exclusive)) is bool and node.pop(exclusive) and bound in node:
                node[exclusive] = node.pop(bound)
        return node

    def flat(self, schema: Any, followed: list[str] | None = None) -> Node:
        """Like `plain`, with `$ref` and `allOf` merged in. The references are added to `followed`."""
        followed = [] if followed is None else followed
        merged: Node = {}
        waiting = [schema]
        while waiting:
            node = self.plain(waiting.pop())
            waiting += reversed(node.pop("allOf", ()))
            if (reference := node.pop("$ref", None)) is not None and reference not in followed:
                self.spend(len(followed))
                followed.append(reference)
                waiting.append(self.resolve(reference))
            self.spend(len(merged.get("properties", ())) + len(merged.get("required", ())))
            merged = merge(merged, node) if merged else node
        return merged

    def _anchored(self) -> dict[str, Node]:
        if self._anchors is None:
            self._anchors = {}
            nodes = [self.root]
            for node in nodes:
                if type(node) is dict and type(node.get("$anchor")) is str:
                    self._anchors[node["$anchor"]] = node
                nodes += node.values() if type(node) is dict else node if type(node) is list else ()
        return self._anchors


def merge(first: Node, second: Node) -> Node:
    """Both at once, as far as one node can say it. Elsewhere the first wins, and validation sees to the rest."""
    merged = second | first
    for key in first.keys() & second.keys():
        ours, theirs = first[key], second[key]
        if key == "properties":
            both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs.keys()}
            merged[key] = ours | theirs | both
        elif key == "required":
            merged[key] = [*dict.fromkeys(ours + theirs)]
        elif key == "enum":
            shared = set(map(msgspec.json.encode, theirs))
            merged[key] = [value for value in ours if msgspec.json.encode(value) in shared] or ours
        elif key == "type":
            merged[key] = [kind for kind in types_of(first) if kind in types_of(second)] or ours
        elif key == "description" and ours != theirs:
            merged[key] = f"{ours} {theirs}"
        elif key in _TIGHTER and is_number(ours) and is_number(theirs):
            merged[key] = _TIGHTER[key](ours, theirs)
    return merged


def types_of(node: Node) -> list[str]:
    kind = node.get("type", [])
    return [kind] if isinstance(kind, str) else kind


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def _check_shapes(node: Node) -> None:
    for key in node.keys() & _SHAPES.keys():
        value = node[key]
        names = value if key in ("type", "required") and type(value) is list else ()
        if type(value) not in _SHAPES[key] or any(type(name) is not str for name in names):
            raise BadSchema(f"the value of `{key}` has the wrong type")
