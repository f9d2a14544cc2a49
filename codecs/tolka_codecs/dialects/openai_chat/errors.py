"""OpenAI's error object, which the Responses dialect shares."""

from typing import Any

from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import HttpResponse, json_response

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_object(error: GatewayError) -> dict[str, Any]:
    kind = _TYPES.get(error.status) or ("server_error" if error.status >= 500 else "invalid_request_error")
    return {"message": error.message, "type": kind, "param": error.param, "code": error.code}


def encode_error(error: GatewayError) -> HttpResponse:
    body: dict[str, Any] = {"error": error_object(error)}
    if error.kind == "context_length":
        # With this, the one body is recognised as an overflow by clients of Anthropic's dialect too.
        body["type"] = "error"
    return json_response(body, error.status)
