"""OpenAI's error object in both directions. The Responses dialect shares it."""

from typing import Any

import msgspec

from tolka_codecs.dialects.overflow import overflow_in
from tolka_codecs.model import ErrorKind, GatewayError, upstream_error
from tolka_codecs.protocols import PARSE_ERRORS, HttpResponse, json_response
from tolka_codecs.seals import STALE_SEAL
from tolka_codecs.wire import shallow

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_KINDS: dict[str, ErrorKind] = {
    "content_filter": "content_filter",
    "content_policy_violation": "content_filter",
    "model_not_found": "not_found",
    "rate_limit_exceeded": "rate_limited",
    "rate_limit_error": "rate_limited",
    "server_is_overloaded": "overloaded",
    "overloaded_error": "overloaded",
    "unsupported_parameter": "unsupported",
    "unsupported_value": "unsupported",
    "not_supported_error": "unsupported",
    "tool_use_failed": "bad_model_output",
    "json_validate_failed": "bad_model_output",
}


def error_object(error: GatewayError) -> dict[str, Any]:
    kind = _TYPES.get(error.status) or ("server_error" if error.status >= 500 else "invalid_request_error")
    return {"message": error.message, "type": kind, "param": error.param, "code": error.code}


def encode_error(error: GatewayError) -> HttpResponse:
    body: dict[str, Any] = {"error": error_object(error)}
    if error.kind == "context_length":
        # With this, the one body is recognised as an overflow by clients of Anthropic's dialect too.
        body["type"] = "error"
    return json_response(body, error.status)


def decode_error(http: HttpResponse) -> GatewayError:
    try:
        body = shallow(msgspec.json.decode(http.body))
    except PARSE_ERRORS:
        body = http.body[:200].decode(errors="replace")
    if isinstance(body, list) and body:
        body = body[0]
    nested = body.get("error") if isinstance(body, dict) else None
    return classify(nested or body, http.status)


def classify(error: object, status: int | None = None) -> GatewayError:
    """What an error object means. Inside a stream there is no status, but some servers put one in `code`."""
    fields: dict[str, Any] = error if isinstance(error, dict) else {"message": error}
    words = str(fields.get("message") or fields.get("detail") or "")[:1000]
    code, kind, param = fields.get("code"), str(fields.get("type")), fields.get("param")
    if status is None:
        status = code if type(code) is int and 400 <= code < 600 else 400 if kind == "invalid_request_error" else 500
    if status != 429 and (overflow := overflow_in(f"{words} ({code})" if code == "context_length_exceeded" else words)):
        return overflow
    if code in ("invalid_api_key", "insufficient_quota") or "Incorrect API key" in words:
        status = 402 if code == "insufficient_quota" else 401
    if code == "invalid_encrypted_content":
        return GatewayError("invalid_request", words, code=STALE_SEAL, upstream_status=status)
    meaning = _KINDS.get(str(code)) or _KINDS.get(kind)
    result = GatewayError(meaning, words, upstream_status=status) if meaning else upstream_error(status, words)
    if result.status == 400 and isinstance(param, str):
        result.param = param[:200]
    return result
