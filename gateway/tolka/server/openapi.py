"""Adds the frontends' routes, which FastAPI never sees, to its description of the API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from starlette.routing import compile_path

from tolka.server.endpoints import Endpoint

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_REPLY_HEADERS = {
    "x-request-id": "Names this request in the log and on the dashboard.",
    "x-tolka-target": "The PROVIDER/MODEL that answered.",
    "x-tolka-notes": "Each field that translation dropped, changed, emulated or repaired.",
}


def with_inference(document: Json, endpoints: Sequence[Endpoint]) -> Json:
    bodies = list(dict.fromkeys(endpoint.route.body for endpoint in endpoints if endpoint.route.body))
    schemas, components = msgspec.json.schema_components(bodies, ref_template=_REFERENCE)
    schema_of: dict[type | None, Json] = dict(zip(bodies, schemas, strict=True))
    paths: dict[str, Json] = {}
    for endpoint in sorted(endpoints, key=lambda endpoint: endpoint.route.when_header is not None):
        route = endpoint.route
        _, path, parameters = compile_path(route.path)
        operation = _operation(endpoint, list(parameters), schema_of.get(route.body))
        # OpenAPI has room for one operation on a path, so the other dialect gets a sentence.
        shared = paths.setdefault(path, {}).setdefault(route.method.lower(), operation)
        if shared is not operation:
            shared["description"] = f"With the header `{route.when_header}`, in the {endpoint.dialect} dialect."
    own = document.get("components", {}).get("schemas", {})
    return document | {
        "paths": paths | document["paths"],
        "components": {
            "schemas": _public(components) | own,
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


def _public(node: Any) -> Any:
    """Takes out how the wire types set unknown fields and kinds aside: to a caller, those are simply allowed."""
    if isinstance(node, list):
        return [_public(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("properties", {}).get("type") == {"enum": ["$unknown"]}:
        return {"type": "object", "description": "Any other type."}
    return {
        key: _public(value)
        for key, value in node.items()
        if key not in ("$rest", "discriminator") and (key, value) != ("additionalProperties", False)
    }
