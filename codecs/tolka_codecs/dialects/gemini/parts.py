"""Parts, between the wire and the canonical model. Requests and replies share them."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs import alphabets
from tolka_codecs.dialects.arguments import arguments_object
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.spelling import camel
from tolka_codecs.dialects.media import sniff
from tolka_codecs.model import (
    Carried,
    Extra,
    Foreign,
    Media,
    Notes,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    invalid,
    spelled,
)
from tolka_codecs.wire import check_depth, extra_of, object_text, present

DIALECT = "gemini"
# Whose signatures a client of this dialect holds, unless they are in an envelope.
VENDOR = "gemini"
# Begins the ids that calls get when their sender gave none.
MINTED = "call_at_"
AT = "contents[].parts[]"
# The text of a result is its whole `response`, as JSON.
_WHOLE = Extra(DIALECT, spelling=frozenset({"whole"}))
# What a hosted tool did can be left out, but not what the caller gave the model to read.
_HOSTED = {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}
# Addresses that give a file only to Google.
_GOOGLE_READS = re.compile(
    r"(?!https?://)|https?://(generativelanguage\.googleapis\.com|(\w+\.)?youtube\.com|youtu\.be)/"
)


def decode_part(wire: shapes.Part) -> Part:
    """Signatures, and the ids that are missing, are left to the caller."""
    part: Part
    if (call := wire.function_call) is not None:
        arguments = object_text(call.args, f"{AT}.functionCall.args")
        part = ToolCall(call.id or "", call.name, arguments.decode() if arguments else "{}")
        if call.rest:
            add_extra(part, call.leftovers("functionCall"))
    elif wire.function_response is not None:
        part = _decode_result(wire.function_response)
    elif (media := _decode_media(wire)) is not None:
        part = media
    elif wire.text is None and wire.rest:
        raw = {carried.path[0]: carried.value for carried in wire.leftovers()} | present({"thought": wire.thought})
        return Foreign(DIALECT, raw, required=_HOSTED.isdisjoint(map(camel, raw)))
    else:
        part = Reasoning(wire.text or "") if wire.thought else Text(wire.text or "")
    if wire.text and not isinstance(part, Text | Reasoning):
        raise invalid(AT, "a part holds one thing, but this has text and more.")
    if wire.thought and type(part) is not Reasoning:
        add_extra(part, [Carried(("thought",), True, "inert")])
    if wire.rest:
        add_extra(part, wire.leftovers())
    return part


def add_extra(part: Part, fields: list[Carried], *spelling: str) -> None:
    """For a part that is still being built."""
    own = part.extra or Extra(DIALECT)
    part.extra = Extra(DIALECT, (*own.fields, *fields), own.spelling.union(spelling))


def _decode_result(wire: shapes.FunctionResponse) -> ToolResult:
    response = wire.response or {}
    result = ToolResult(wire.id or "", wire.name, [])
    if len(response) == 1 and type(text := response.get("output")) is str:
        result.parts.append(Text(text))
    elif len(response) == 1 and type(text := response.get("error")) is str:
        result.parts.append(Text(text))
        result.is_error = True
    else:
        whole = msgspec.json.encode(response)
        check_depth(whole, f"{AT}.functionResponse.response")
        result.parts.append(Text(whole.decode()))
        result.extra = _WHOLE
        if response.get("error") and "output" not in response:
            result.is_error = True
    for attachment in wire.parts or ():
        if (media := _decode_media(attachment)) is None:
            raise invalid(f"{AT}.functionResponse.parts", "each needs `inlineData` or `fileData`.")
        if attachment.rest:
            add_extra(media, attachment.leftovers())
        result.parts.append(media)
    if wire.rest:
        add_extra(result, wire.leftovers("functionResponse"))
    return result


def _decode_media(wire: shapes.Attachment) -> Media | None:
    if (source := wire.inline_data or wire.inline_data_snake or wire.file_data) is None:
        return None
    key = "fileData" if source is wire.file_data else "inlineData"
    mime = source.mime_type or source.mime_type_snake
    media = Media(mime or "*/*", name=source.display_name, extra=extra_of(DIALECT, source.leftovers(key)))
    if key == "inlineData" and source.data:
        # The Python SDK writes base64 in the alphabet for URLs, which other providers refuse.
        media.data = alphabets.standard(source.data)
        media.mime = mime or sniff(media.data) or media.mime
    elif not (uri := source.file_uri or source.file_uri_snake):
        raise invalid(f"{AT}.{key}", f"it needs `{'data' if key == 'inlineData' else 'fileUri'}`.")
    elif _GOOGLE_READS.match(uri):
        media.file_id, media.file_dialect = uri, DIALECT
    else:
        media.url = uri
    return media


def encode_call(call: ToolCall, notes: Notes) -> dict[str, Any]:
    node = {"name": call.name, "args": arguments_object(call.arguments, notes)}
    if not call.id.startswith(MINTED):
        node["id"] = call.id
    return {"functionCall": node}


def encode_result(result: ToolResult, text: str) -> dict[str, Any]:
    """The inside of a `functionResponse`, without its media."""
    extra = result.extra
    node: dict[str, Any] = {"name": result.name, "response": {"error" if result.is_error else "output": text}}
    if extra is not None and spelled(extra, DIALECT, "whole") and text == getattr(result.parts[0], "text", None):
        node["response"] = Raw(text)
    if not result.call_id.startswith(MINTED) and (extra is None or not spelled(extra, DIALECT, "no_id")):
        node["id"] = result.call_id
    return node


def encode_media(media: Media) -> dict[str, Any]:
    source = present({"mimeType": None if media.mime.endswith("/*") else media.mime, "displayName": media.name})
    if media.data is not None:
        return {"inlineData": source | {"data": media.data}}
    return {"fileData": source | {"fileUri": media.file_id or media.url}}
