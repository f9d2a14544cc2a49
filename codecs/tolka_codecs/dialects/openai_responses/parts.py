"""Content blocks, ids and usage, between the wire and the canonical model."""

import re
from typing import Any, assert_never

from msgspec import Struct

from tolka_codecs.context import Context, merge
from tolka_codecs.dialects import media
from tolka_codecs.dialects.openai_responses import shapes
from tolka_codecs.model import Carried, Extra, Foreign, Logprob, Media, Refusal, Text, Usage, invalid, spelled
from tolka_codecs.wire import Unknown, present

DIALECT = "openai-responses"
# A bare `encrypted_content` is credited to this issuer.
VENDOR = "openai"

Content = Text | Refusal | Media | Foreign
Node = dict[str, Any]

_is_minted = re.compile(r"[a-z]+_tk\w+_\d+").fullmatch


def mint_id(prefix: str, request_id: str, number: int) -> str:
    return f"{prefix}_tk{request_id}_{number}"


def carry_id(item_id: str | None) -> list[Carried]:
    """An id of the gateway's own making would mean nothing to a provider."""
    return [Carried(("id",), item_id, "inert")] if item_id and not _is_minted(item_id) else []


def own_fields(extra: Extra | None) -> Node:
    """What a node carries in this dialect."""
    return merge({}, extra, DIALECT)


def decode_block(block: shapes.Block, at: str) -> Content:
    """The block's leftovers are for its caller to place."""
    match block:
        case shapes.InputText() | shapes.OutputText():
            return Text(block.text)
        case shapes.RefusalBlock():
            return Refusal(block.refusal)
        case shapes.ImageBlock():
            return _decode_media("image/*", block.image_url, block.file_id, f"{at}[].image_url")
        case shapes.FileBlock():
            part = _decode_file(block, f"{at}[].file_data")
            part.name = block.filename
            return part
        case shapes.AudioBlock():
            return Media(f"audio/{block.input_audio.format}", block.input_audio.data)
        case Unknown():
            return Foreign(DIALECT, block.raw, required=True)
        case _:
            assert_never(block)


def _decode_file(block: shapes.FileBlock, at: str) -> Media:
    if block.file_data and ":" not in block.file_data[:8]:
        return Media(media.sniff(block.file_data) or "application/*", block.file_data)
    return _decode_media("application/*", block.file_data or block.file_url, block.file_id, at)


def _decode_media(kind: str, url: str | None, file_id: str | None, at: str) -> Media:
    if url:
        return media.from_url(url, kind, at)
    if not file_id:
        raise invalid(at, "expected data, an address or a `file_id`.")
    return Media(kind, file_id=file_id, file_dialect=DIALECT)


def encode_block(part: Content, ctx: Context) -> Node | None:
    """A block of anyone's but the assistant's. `None` if it is left out."""
    node: Node
    if isinstance(part, Foreign):
        return part.raw if ctx.admit(part, "messages[].content[]") else None
    node = _encode_media(part, ctx) if isinstance(part, Media) else {"type": "input_text", "text": part.text}
    return ctx.finish(node, part.extra, "messages[].content[]")


def _encode_media(part: Media, ctx: Context) -> Node:
    # Both of OpenAI's APIs read the same files.
    if part.file_id and part.file_dialect not in (DIALECT, "openai"):
        raise ctx.unsupported("messages[].content[]", "the file id is another provider's.")
    url = None if part.file_id else media.to_url(part)
    if part.mime.startswith("image/"):
        unsaid = spelled(part.extra, DIALECT, "as given")
        return present(
            {"type": "input_image", "image_url": url, "file_id": part.file_id, "detail": None if unsaid else "auto"}
        )
    if part.mime.startswith("audio/") and part.data:
        kind = part.mime.removeprefix("audio/").replace("mpeg", "mp3")
        return {"type": "input_audio", "input_audio": {"data": part.data, "format": kind}}
    # OpenAI refuses data without a name.
    name = part.name or (f"document.{part.mime.rpartition('/')[2].replace('plain', 'txt')}" if part.data else None)
    source = "file_url" if part.url else "file_data"
    return present({"type": "input_file", source: url, "file_id": part.file_id, "filename": name})


def encode_logprobs(logprobs: list[Logprob] | None) -> list[Node]:
    def token(entry: Logprob) -> Node:
        return {"token": entry.token, "logprob": entry.logprob, "bytes": entry.bytes or [*entry.token.encode()]}

    return [token(entry) | {"top_logprobs": [*map(token, entry.top_logprobs or ())]} for entry in logprobs or ()]


class _Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class WireUsage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


def decode_usage(wire: WireUsage, extra: Extra | None) -> Usage:
    read, written = wire.input_tokens_details or _Details(), wire.output_tokens_details or _Details()
    counts = wire.input_tokens, wire.output_tokens, read.cached_tokens, read.cache_write_tokens
    return Usage(*counts, written.reasoning_tokens, extra=extra)


def encode_usage(usage: Usage) -> Node:
    node = {
        "input_tokens": usage.input or 0,
        "input_tokens_details": {"cached_tokens": usage.cache_read or 0, "cache_write_tokens": usage.cache_write or 0},
        "output_tokens": usage.output or 0,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning or 0},
        "total_tokens": usage.total,
    }
    return merge(node, usage.extra, DIALECT)
