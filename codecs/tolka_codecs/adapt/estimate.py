"""Token counts without a tokenizer. They choose sizes and fill gaps in usage, and never refuse a request."""

from collections.abc import Iterable

from tolka_codecs.model import ChatRequest, Media, Part, ToolCall, ToolResult

# Prose has about four bytes to a token and JSON about three, and a Chinese character is three bytes and one token.
BYTES_PER_TOKEN = 3
TOKENS_PER_MESSAGE = 4
TOKENS_PER_MEDIA = 1000


def text_tokens(text: str) -> int:
    return -(-_size(text) // BYTES_PER_TOKEN)


def prompt_tokens(request: ChatRequest) -> int:
    size = _parts_size(part for message in request.messages for part in message.parts)
    for tool in request.tools or ():
        size += len(tool.name) + _size(tool.description or "") + len(tool.schema or b"")
    return -(-size // BYTES_PER_TOKEN) + TOKENS_PER_MESSAGE * len(request.messages)


def _parts_size(parts: Iterable[Part]) -> int:
    size = 0
    for part in parts:
        if type(part) is ToolResult:
            size += _parts_size(part.parts)
        elif type(part) is ToolCall:
            size += len(part.name) + _size(part.arguments)
        elif type(part) is Media:
            size += TOKENS_PER_MEDIA * BYTES_PER_TOKEN
        else:
            size += _size(getattr(part, "text", ""))
    return size


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
