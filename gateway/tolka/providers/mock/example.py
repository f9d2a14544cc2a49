"""Makes a plain value that fits a JSON schema."""

import math
from typing import Any

import msgspec

from tolka_codecs.context import Context
from tolka_codecs.wire import value_of

_MAX_SIZE = 100_000
_MAX_DEPTH = 32
_FORMATS = {
    "date-time": "2000-01-01T00:00:00Z",
    "date": "2000-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "mock@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
}


def fitting(schema: bytes | None, preferred: str, ctx: Context) -> str:
    """JSON text that fits the schema: `preferred` if it does, else an example. Never text that does not."""
    import jsonschema_rs

    root = value_of(schema or b'{"type":"object"}', "schema")
    try:
        fits = jsonschema_rs.validator_for(root, retriever=_no_fetching).is_valid
        try:
            if fits(msgspec.json.decode(preferred)):
                return preferred
        except msgspec.DecodeError:
            pass
        if fits(value := _Example(root).of(root, 0)):
            return msgspec.json.encode(value).decode()
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        pass
    raise ctx.unsupported("schema", "the mock cannot make a value that fits it. Script one under `replies`.")


def _no_fetching(uri: str) -> Any:
    raise ValueError("remote references are not fetched")


class _Example:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._size = 0

    def of(self, schema: Any, depth: int) -> Any:
        self._spend(1 if depth < _MAX_DEPTH else _MAX_SIZE)
        if not isinstance(schema, dict):
            return "mock"
        rest = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        if "$ref" in schema:
            found = self._root
            for step in schema["$ref"].split("/")[1:]:
                found = found[step.replace("~1", "/").replace("~0", "~")]
            return self.of(found, depth + 1)
        if "allOf" in schema:
            values = [self.of(rest | each, depth + 1) for each in schema["allOf"]]
            return {k: v for value in values for k, v in value.items()} if type(values[0]) is dict else values[-1]
        if options := schema.get("anyOf") or schema.get("oneOf"):
            # Null is the way out of a schema that refers to itself.
            nulls = [option for option in options if option == {"type": "null"}] if depth > 2 else []
            return self.of(rest | (nulls or options)[0], depth + 1)
        for given in ([schema["const"]] if "const" in schema else None, schema.get("enum"), schema.get("examples")):
            if given:
                return given[0]
        return self._of_type(schema, depth + 1)

    def _of_type(self, schema: dict[str, Any], depth: int) -> Any:
        kind = schema.get("type", "object" if "properties" in schema else "string")
        match kind[0] if isinstance(kind, list) else kind:
            case "object":
                properties = schema.get("properties", {})
                return {name: self.of(properties.get(name), depth) for name in schema.get("required", ())}
            case "array":
                items = [self.of(item, depth) for item in schema.get("prefixItems", ())]
                return items + [
                    self.of(schema.get("items"), depth) for _ in range(schema.get("minItems", 0) - len(items))
                ]
            case "string":
                self._spend(schema.get("minLength", 0))
                text = _FORMATS.get(schema.get("format", ""), "mock")
                return text.ljust(schema.get("minLength", 0), "k")[: schema.get("maxLength")]
            case "integer" | "number":
                return _number(schema)
            case "boolean":
                return True
        return None

    def _spend(self, size: int) -> None:
        self._size += size
        if self._size > _MAX_SIZE:
            raise OverflowError


def _number(schema: dict[str, Any]) -> float:
    step = schema.get("multipleOf", 1)
    low = max(schema.get("minimum", -math.inf), math.nextafter(schema.get("exclusiveMinimum", -math.inf), math.inf))
    high = min(schema.get("maximum", math.inf), math.nextafter(schema.get("exclusiveMaximum", math.inf), -math.inf))
    whole: float = step * (math.ceil(low / step) if low > 0 else math.floor(high / step) if high < 0 else 0)
    return whole if low <= whole <= high else (low + high) / 2
