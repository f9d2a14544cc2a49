"""Google's error object, both ways."""

import math
import re
from typing import Any

import msgspec

from tolka_codecs.dialects.overflow import overflow_in
from tolka_codecs.model import GatewayError, upstream_error
from tolka_codecs.protocols import PARSE_ERRORS, HttpResponse, json_response
from tolka_codecs.seals import STALE_SEAL

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_DETAIL = "type.googleapis.com/google.rpc."


def error_body(error: GatewayError) -> dict[str, Any]:
    status = _STATUSES.get(error.status) or ("INTERNAL" if error.status >= 500 else "INVALID_ARGUMENT")
    details = [{"@type": f"{_DETAIL}ErrorInfo", "reason": error.code.upper(), "domain": "tolka"}]
    if error.retry_after:
        details.append({"@type": f"{_DETAIL}RetryInfo", "retryDelay": f"{math.ceil(error.retry_after)}s"})
    return {"error": {"code": error.status, "message": error.message, "status": status, "details": details}}


def encode_error(error: GatewayError) -> HttpResponse:
    return json_response(error_body(error), error.status)


class _Detail(msgspec.Struct, rename="camel"):
    reason: str = ""
    retry_delay: str = ""


class _Fault(msgspec.Struct):
    code: int = 500
    message: str = ""
    status: str = ""
    details: tuple[_Detail, ...] = ()


class _Body(msgspec.Struct):
    error: _Fault


# The streaming method may put its error in an array.
_decode = msgspec.json.Decoder(_Body | tuple[_Body]).decode


def classify(body: bytes, status: int | None = None) -> GatewayError:
    """An error in a stream has no status, so its code stands in."""
    try:
        found = _decode(body)
        fault = (found[0] if isinstance(found, tuple) else found).error
    except PARSE_ERRORS:
        fault = _Fault(message=body[:200].decode(errors="replace"))
    words, status = fault.message[:1000], status or fault.code
    if status != 429 and (overflow := overflow_in(words)):
        return overflow
    if status == 400 and re.search(r"(corrupted|invalid) thought signature|signature is not valid", words.lower()):
        return GatewayError("invalid_request", words, code=STALE_SEAL, upstream_status=status)
    # A bad key, an unpaid account and a region that is not served are the operator's problems, but come as a 400.
    ours = fault.status == "FAILED_PRECONDITION" or any(each.reason.startswith("API_KEY_") for each in fault.details)
    error = upstream_error(403 if ours else status, words)
    for detail in fault.details:
        if delay := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)s", detail.retry_delay):
            error.retry_after = float(delay[1])
    return error


def decode_error(http: HttpResponse) -> GatewayError:
    return classify(http.body, http.status)
