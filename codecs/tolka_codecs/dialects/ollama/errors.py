"""Ollama's errors have no codes, so their words decide what they mean."""

import re

import msgspec

from tolka_codecs.dialects.overflow import overflow_in
from tolka_codecs.model import ErrorKind, GatewayError, upstream_error
from tolka_codecs.protocols import PARSE_ERRORS, HttpResponse

# The code of an error, and then the trait with which the request is sent again. Searching each one first costs more.
STRAY_IMAGE_TAG = "stray_image_tag"
_OUT_OF_MEMORY = (
    r"(?i)requires more system memory|memory layout cannot be allocated|out ?of ?(device )?memory"
    r"|(insufficient|not enough) memory|(failed|unable) to allocate|alloc(ation)? failed"
)
_MEANINGS: list[tuple[str, ErrorKind, str | None]] = [
    # A template says the second after Ollama has cut the user's message away.
    (r"exceeds (the |maximum )context length|no user query found", "context_length", None),
    (r"does not support", "unsupported", None),
    # These are 500s, but the same request would only fail again.
    (r"invalid (JSON schema|format)|option \".*\" must be|vocabulary required for format", "invalid_request", None),
    (r"^template(:| error)|^image: unknown format", "invalid_request", None),
    (r"invalid image index", "invalid_request", STRAY_IMAGE_TAG),
    (_OUT_OF_MEMORY, "bad_upstream", "out_of_memory"),
    (r"pars(e|ing) tool call|tool call pars|XML syntax error", "bad_model_output", None),
]


class _Error(msgspec.Struct):
    error: str


def classify(words: str, status: int = 500) -> GatewayError:
    message = f"Ollama: {words[:1000]}"
    for pattern, kind, code in _MEANINGS:
        if re.search(pattern, words[:1000]):
            return GatewayError(kind, message, code=code, upstream_status=status)
    return overflow_in(words) or upstream_error(status, message)


def decode_error(http: HttpResponse) -> GatewayError:
    if http.status == 403 and not http.body:
        message = "Ollama refused the host name in base_url. Use its IP address, or start it with OLLAMA_HOST=0.0.0.0."
        return GatewayError("bad_upstream", message, upstream_status=403)
    try:
        return classify(msgspec.json.decode(http.body, type=_Error).error, http.status)
    except PARSE_ERRORS:
        return classify(f"HTTP {http.status} {http.body[:200].decode(errors='replace')}", http.status)
