"""Adds the frontends' routes, which FastAPI never sees, to its description of the API."""

from collections.abc import Sequence
from typing import Any

from msgspec import inspect
from starlette.routing import compile_path

from tolka.server.endpoints import Endpoint
from tolka_codecs.wire import Unknown

Json = dict[str, Any]

_TYPES: dict[type, str] = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.NoneType: "null",
    inspect.DictType: "object",
}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_REPLY_HEADERS = {
    "x-request-id": "Names this request in the log and on the dashboard.",
    "x-tolka-target": "The PROVIDER/MODEL that answered.",
    "x-tolka-notes": "Each field that translation dropped, changed, emulated or repaired.",
}


def with_inference(document: Json, endpoints: Sequence[Endpoint]) -> Json:
    schemas = _Schemas()
    paths: dict[str, Json] = {}
    for endpoint in sorted(endpoints, key=lambda endpoint: endpoint.route.when_header is not None):
        route = endpoint.route
        _, path, parameters = compile_path(route.path)
        body = schemas.of(inspect.type_info(route.body)) if route.body else None
        operation = _operation(endpoint, list(parameters), body)
        # OpenAPI has room for one operation on a path, so the other dialect gets a sentence.
        shared = paths.setdefault(path, {}).setdefault(route.method.lower(), operation)
        if shared is not operation:
            shared["description"] = f"With the header `{route.when_header}`, in the {endpoint.dialect} dialect."
    own = document.get("components", {}).get("schemas", {})
    return document | {
        "paths": paths | document["paths"],
        "components": {
            "schemas": schemas.components | own,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}, {}],
    }


def _operation(endpoint: Endpoint, parameters: list[str], body: Json | None) -> Json:
    text = {"type": "string"}
    headers = {name: {"description": meaning, "schema": text} for name, meaning in _REPLY_HEADERS.items()}
    operation: Json = {
        "tags": [endpoint.dialect],
        "summary": endpoint.route.summary,
        "parameters": [{"name": name, "in": "path", "required": True, "schema": text} for name in parameters],
        "responses": {
            "200": {"description": f"The reply, in the {endpoint.dialect} dialect.", "headers": headers},
            "default": {"description": "An error, in the same dialect."},
        },
    }
    if body is not None:
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
    return operation


class _Schemas:
    """msgspec's own generator fails on a `Raw` default, and would show how wire types set unknown fields aside."""

    def __init__(self) -> None:
        self.components: dict[str, Json] = {}

    def of(self, info: inspect.Type) -> Json:
        match info:
            case inspect.StructType():
                return self._struct(info)
            case inspect.UnionType():
                return {"anyOf": [self.of(each) for each in info.types]}
            case inspect.CollectionType():
                return {"type": "array", "items": self.of(info.item_type)}
            case inspect.LiteralType():
                return {"enum": list(info.values)}
            case inspect.Metadata(extra={"shape": shape}):
                return self.of(inspect.type_info(shape))
            case inspect.Metadata():
                return self.of(info.type)
        bounds = {name: bound for key, name in _BOUNDS.items() if (bound := getattr(info, key, None)) is not None}
        return {"type": _TYPES[type(info)], **bounds} if type(info) in _TYPES else {}

    def _struct(self, info: inspect.StructType) -> Json:
        if issubclass(info.cls, Unknown):
            return {"type": "object", "description": "Of any other type."}
        name = f"{info.cls.__module__.removeprefix('tolka_codecs.dialects.')}.{info.cls.__name__}"
        if name not in self.components:
            schema: Json = {"type": "object", "title": info.cls.__name__}
            # Entered before its fields are, since one of them may lead back here.
            self.components[name] = schema
            tag = {info.tag_field: {"enum": [info.tag]}} if info.tag_field else {}
            fields = [field for field in info.fields if not field.encode_name.startswith("$")]
            schema["properties"] = tag | {field.encode_name: self.of(field.type) for field in fields}
            schema["required"] = [*tag, *(field.encode_name for field in fields if field.required)]
        return {"$ref": f"#/components/schemas/{name}"}
