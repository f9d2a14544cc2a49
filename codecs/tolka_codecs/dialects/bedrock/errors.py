"""Bedrock's errors, which a header names: that of the HTTP reply, or that of a message in the stream."""

import re

import msgspec

from tolka_codecs.dialects.anthropic import errors as anthropic
from tolka_codecs.model import GatewayError, upstream_error
from tolka_codecs.protocols import PARSE_ERRORS, HttpResponse

_STATUSES = {
    "validationexception": 400,
    "accessdeniedexception": 403,
    "resourcenotfoundexception": 404,
    "modeltimeoutexception": 408,
    "throttlingexception": 429,
    "servicequotaexceededexception": 429,
    "modelnotreadyexception": 503,
    "serviceunavailableexception": 503,
    "modelstreamerrorexception": 424,
}
# A refusal of one model is no refusal of the credentials, and must not put the other models out of service.
_NO_SUCH_MODEL = re.compile(
    r"model identifier is invalid|access to the model|not authorized to perform|on-demand throughput isn.t supported"
)


class _Fault(msgspec.Struct):
    message: str = ""
    # The layer that checks credentials spells it so.
    capitalised: str = msgspec.field(default="", name="Message")


def classify(name: str, body: bytes, status: int = 500) -> GatewayError:
    try:
        fault = msgspec.json.decode(body, type=_Fault)
        words = fault.message or fault.capitalised
    except PARSE_ERRORS:
        words = body[:200].decode(errors="replace")
    # After its first line, the refusal of a signature quotes the request's headers, session token and all.
    words = (words.partition("\n")[0] if status == 403 else words)[:1000] or name
    status = _STATUSES.get(name.lower(), status)
    if status in (400, 403) and _NO_SUCH_MODEL.search(words):
        return GatewayError("not_found", words, upstream_status=status)
    if status == 424 and "invalid sequence as part of ToolUse" in words:
        return GatewayError("bad_model_output", words, upstream_status=status)
    if status in (400, 413):
        # Bedrock passes on the model's own words, for an overflow or for a signature that Claude refuses.
        return anthropic.classify(msgspec.json.encode({"error": words}), status)
    return upstream_error(status, words)


def decode_error(http: HttpResponse) -> GatewayError:
    return classify(http.headers.get("x-amzn-errortype", "").partition(":")[0], http.body, http.status)
