"""Content blocks, between the wire and the canonical model. Requests and replies share them."""

import base64
from typing import Any, assert_never

from tolka_codecs.dialects.anthropic import shapes
from tolka_codecs.dialects.arguments import arguments_object
from tolka_codecs.model import (
    CacheMark,
    Carried,
    Extra,
    Foreign,
    Media,
    Notes,
    Part,
    Reasoning,
    Seal,
    Text,
    ToolCall,
    ToolResult,
    invalid,
    spelled,
)
from tolka_codecs.wire import Unknown, extra_of, object_text, present

DIALECT = "anthropic"
# Whose signatures a client of this dialect holds, unless they are in an envelope.
VENDOR = "anthropic"
# One block of plain text was sent as a list, where a string would have said the same.
LISTED = Extra(DIALECT, spelling=frozenset({"list"}))
# These say which tools the model may see, and leave the conversation whole if they go.
TOOL_CHANGES = ("tool_reference", "tool_addition", "tool_removal")


def decode_block(block: shapes.Block, calls: dict[str, str], issuer: str = VENDOR) -> Part:
    """`calls` gathers the name of each call by its id. Any signature is credited to `issuer`."""
    # Agents send hundreds of these three, so the plain ones skip every call that they can.
    if type(block) is shapes.TextBlock:
        part: Part = Text(block.text)
        plain = block.citations is None
    elif type(block) is shapes.ToolUseBlock:
        arguments = object_text(block.input, "messages[].content[].input")
        part = ToolCall(block.id, block.name, arguments.decode() if arguments else "{}")
        calls[block.id] = block.name
        plain = block.caller is None and block.toolset_name is None
    elif type(block) is shapes.ToolResultBlock:
        content = block.content
        parts: list[Any] = [Text(content)] if type(content) is str else decode_blocks(content or [], calls)  # type: ignore[arg-type]
        part = ToolResult(block.tool_use_id, calls.get(block.tool_use_id, ""), parts, block.is_error)
        if type(content) is list and (not parts or is_plain(parts)):
            part.extra = LISTED
        plain = True
    elif isinstance(block, Unknown):
        return _foreign(block.raw)
    else:
        part, plain = _decode_rarer(block, issuer), False
    if not plain or block.rest or block.cache_control:
        part.cache, part.extra = marks(block, part.extra)
    return part


def decode_blocks(blocks: list[shapes.Block], calls: dict[str, str]) -> list[Part]:
    return [decode_block(block, calls) for block in blocks]


def is_plain(parts: list[Any]) -> bool:
    """Whether a string can stand for these."""
    return len(parts) == 1 and type(parts[0]) is Text and parts[0].cache is None and parts[0].extra is None


def marks(wire: shapes.Cacheable, extra: Extra | None) -> tuple[CacheMark | None, Extra | None]:
    """The cache mark of a part or a tool, and its extras beside those that it has."""
    fields, cache = wire.leftovers(), None
    if (control := wire.cache_control) is not None:
        cache = CacheMark(control.ttl)
        fields += control.leftovers("cache_control")
    if fields:
        own = extra or Extra(DIALECT)
        extra = Extra(DIALECT, (*own.fields, *fields), own.spelling)
    return cache, extra


def _foreign(raw: dict[str, Any]) -> Foreign:
    """What a hosted tool did can be left out, but not what the caller gave the model to read."""
    kind = raw["type"]
    optional = kind in TOOL_CHANGES or kind.endswith(("_tool_use", "_tool_result", "_tool_listing"))
    return Foreign(DIALECT, raw, required=not optional)


def _decode_rarer(block: shapes.Cacheable, issuer: str) -> Part:
    match block:
        case shapes.ThinkingBlock():
            return Reasoning(block.thinking, seal=Seal(issuer, block.signature) if block.signature else None)
        case shapes.RedactedBlock():
            return Reasoning("", seal=Seal(issuer, block.data, redacted=True))
        case shapes.ReferenceBlock():
            return _foreign({"type": "tool_reference", "tool_name": block.tool_name})
        case shapes.ImageBlock():
            return _decode_source(block.source, "image", None)
    assert isinstance(block, shapes.DocumentBlock)
    return _decode_source(block.source, "document", block.title)


def _decode_source(source: object, kind: str, title: str | None) -> Part:
    assert isinstance(source, shapes.Base64Source | shapes.TextSource | shapes.UrlSource | shapes.FileSource | Unknown)
    if isinstance(source, Unknown):
        return _foreign(present({"type": kind, "source": source.raw, "title": title}))
    fields = source.leftovers("source")
    extra = extra_of(DIALECT, fields)
    mime = "image/*" if kind == "image" else "application/pdf"
    match source:
        case shapes.Base64Source():
            return Media(source.media_type, source.data, name=title, extra=extra)
        case shapes.UrlSource():
            if not source.url[:8].lower().startswith(("http://", "https://")):
                raise invalid("messages[].content[].source.url", "expected an http(s) address.")
            return Media(mime, url=source.url, name=title, extra=extra)
        case shapes.FileSource():
            return Media(mime, file_id=source.file_id, file_dialect=DIALECT, name=title, extra=extra)
        case shapes.TextSource():
            # As text, any model can read it.
            fields += [Carried(("title",), title)] if title is not None else []
            return Text(source.data, extra=extra_of(DIALECT, fields, ("document",)))
        case _:
            assert_never(source)


def encode_text(text: Text) -> dict[str, Any]:
    if text.extra is not None and spelled(text.extra, DIALECT, "document"):
        return {"type": "document", "source": _text_source(text.text)}
    return {"type": "text", "text": text.text}


def encode_call(call: ToolCall, notes: Notes) -> dict[str, Any]:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call.arguments, notes)}


def encode_reasoning(text: str, signature: str, redacted: bool) -> dict[str, Any]:
    if redacted:
        return {"type": "redacted_thinking", "data": signature}
    return {"type": "thinking", "thinking": text, "signature": signature}


def encode_media(media: Media) -> dict[str, Any]:
    if media.file_id is not None:
        source = {"type": "file", "file_id": media.file_id}
    elif media.data is None:
        source = {"type": "url", "url": media.url or ""}
    elif media.mime.startswith("text/"):
        try:
            source = _text_source(base64.b64decode(media.data).decode())
        except ValueError:
            raise invalid("messages[].content[]", "a text file must be UTF-8, in base64.") from None
    else:
        source = {"type": "base64", "media_type": media.mime, "data": media.data}
    if media.mime.startswith("image/"):
        return {"type": "image", "source": source}
    return present({"type": "document", "source": source, "title": media.name})


def _text_source(text: str) -> dict[str, str]:
    return {"type": "text", "media_type": "text/plain", "data": text}


def encode_cache(mark: CacheMark) -> dict[str, Any]:
    return present({"type": "ephemeral", "ttl": mark.ttl})
