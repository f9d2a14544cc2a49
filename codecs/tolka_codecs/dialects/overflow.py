"""Recognises a context overflow in any provider's words, and says it in those that every client knows."""

import re

from tolka_codecs.model import GatewayError, context_overflow

_COUNTED = [
    r"maximum (?:context|prompt) length is (?P<limit>\d+)\D+?(?P<tokens>\d+)",
    r"(?P<tokens>\d+) tokens\)? (?:> |exceeds the available context size \()(?P<limit>\d+)",
    r"exceed the configured limit of (?P<limit>\d+)\D+(?P<tokens>\d+)",
    r"input token count \((?P<tokens>\d+)\) exceeds\D+(?P<limit>\d+)",
    r"contains (?P<tokens>\d+) tokens.{0,40}too large for model with (?P<limit>\d+)",
]
_UNCOUNTED = (
    r"context[ _](length|size|window)[ _]exceeded|exceeds? (the )?(available |model's )?(maximum )?context"
    r"|maximum context length|(prompt|input) is too long|greater than the context length"
    r"|input token count.{0,20} exceeds"
    r"|too many input tokens|too many tokens(:| and does not fit)|#/(texts/\d+|inputText): expected maxLength"
    r"|is too large to process|larger than the max context size"
)


def overflow_in(words: str) -> GatewayError | None:
    words = words[:1000]
    for pattern in _COUNTED:
        if (found := re.search(pattern, words, re.IGNORECASE)) and int(found["tokens"]) > int(found["limit"]):
            return context_overflow(int(found["tokens"]), int(found["limit"]))
    if any(re.search(pattern, words, re.IGNORECASE) for pattern in (_UNCOUNTED, *_COUNTED)):
        message = f"prompt is too long. Your input exceeds the context window of this model. The provider said: {words}"
        return GatewayError("context_length", message)
    return None
