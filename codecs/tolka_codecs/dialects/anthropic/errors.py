"""Anthropic's error object, both ways."""

import re
from typing import Any

import msgspec

from tolka_codecs.dialects.overflow import overflow_in
from tolka_codecs.model import GatewayError, upstream_error
from tolka_codecs.protocols import PARSE_ERRORS, HttpResponse, json_response
from tolka_codecs.seals import STALE_SEAL

_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 503,
    "timeout_error": 504,
}
_TYPES = {status: kind for kind, status in _STATUSES.items()}
_STALE = re.compile(
    r"Invalid `(signature|data)` in `\w*thinking` block|`redacted_thinking` blocks .* cannot be modified"
)


def error_body(error: GatewayError) -> dict[str, Any]:
    kind = _TYPES.get(error.status) or ("api_error" if error.status >= 500 else "invalid_request_error")
    # `code` is not Anthropic's, but it is how several clients recognise an overflow.
    return {"type": "error", "error": {"type": kind, "message": error.message, "code": error.code}}


def encode_error(error: GatewayError) -> HttpResponse:
    return json_response(error_body(error), error.status)


class _Fault(msgspec.Struct):
    type: str | None = None
    message: str = ""


class _Body(msgspec.Struct):
    error: _Fault | str


def classify(body: bytes, status: int | None = None) -> GatewayError:
    """An error in a stream has no status, so its type stands in."""
    try:
        fault = msgspec.json.decode(body, type=_Body).error
    except PARSE_ERRORS:
        fault = body[:200].decode(errors="replace")
    kind, words = ("", fault) if isinstance(fault, str) else (fault.type or "", fault.message)
    words, status = words[:1000], status or _STATUSES.get(kind, 500)
    if status != 429 and (overflow := overflow_in(words)):
        return overflow
    if status == 400 and _STALE.search(words):
        return GatewayError("invalid_request", words, code=STALE_SEAL, upstream_status=status)
    # An empty account is the operator's problem, though it comes as a 400.
    return upstream_error(402 if "credit balance is too low" in words else status, words)


def decode_error(http: HttpResponse) -> GatewayError:
    return classify(http.body, http.status)
