"""Chat messages and their parts, between the wire and the canonical model."""

from typing import Any, assert_never

import msgspec

from tolka_codecs.context import merge
from tolka_codecs.dialects import media
from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.model import (
    CacheMark,
    Carried,
    Extra,
    Foreign,
    Logprob,
    Media,
    Message,
    Part,
    Reasoning,
    Refusal,
    StopReason,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    invalid,
)
from tolka_codecs.wire import Unknown, extra_of, present

DIALECT = "openai"

FINISH_REASONS: dict[StopReason, str] = {
    "end": "stop",
    "stop_sequence": "stop",
    "other": "stop",
    "length": "length",
    "tool_calls": "tool_calls",
    "filtered": "content_filter",
}


def decode_messages(wires: list[shapes.ChatMessage]) -> list[Message]:
    messages = []
    # The name of each call so far, by its id.
    calls: dict[str, str] = {}
    for index, wire in enumerate(wires):
        role, content = wire.role, wire.content
        # Agents send hundreds of plain messages, so those skip every call that they can.
        unusual = wire.rest or wire.name or wire.audio or wire.annotations or wire.reasoning or type(content) is list
        extra = _message_extra(wire) if unusual or role == "developer" else None
        parts: list[Any]
        if type(content) is str:
            parts = [Text(content)] if content or role != "assistant" else []
        elif type(content) is list:
            parts = [_decode_block(block, f"messages[{index}].content") for block in content]
        elif role in ("assistant", "tool", "function"):
            parts = []
        else:
            raise invalid(f"messages[{index}].content", f"a {role} message needs content.")
        if role == "assistant":
            messages.append(Message(role, _assistant_parts(wire, parts, index, calls), extra))
        elif wire.tool_calls or wire.function_call or wire.refusal or wire.reasoning_content or wire.reasoning:
            raise invalid(f"messages[{index}].role", "only an assistant message can hold calls or reasoning.")
        elif role in ("tool", "function"):
            messages.append(Message("user", [_decode_result(wire, parts, index, calls)], extra))
        else:
            messages.append(Message("user" if role == "user" else "system", parts, extra))
    return messages


def _message_extra(wire: shapes.ChatMessage) -> Extra | None:
    fields = wire.leftovers()
    if wire.name and wire.role != "function":
        fields.append(Carried(("name",), wire.name, "inert" if wire.role == "tool" else "hint"))
    spelling = {
        "developer": wire.role == "developer",
        "list": type(wire.content) is list,
        "reasoning": bool(wire.reasoning),
    }
    return extra_of(DIALECT, fields, filter(spelling.get, spelling))


def _assistant_parts(wire: shapes.ChatMessage, parts: list[Part], index: int, calls: dict[str, str]) -> list[Part]:
    if reasoning := wire.reasoning_content or wire.reasoning or wire.thinking:
        parts.insert(0, Reasoning(reasoning))
    if wire.refusal:
        parts.append(Refusal(wire.refusal))
    for call in wire.tool_calls or ([shapes.Call(function=wire.function_call)] if wire.function_call else ()):
        call_id = call.id or f"call_{index}_{len(parts)}"
        function = call.function
        if function is not None:
            arguments = function.arguments or "{}"
            text = arguments if type(arguments) is str else msgspec.json.encode(arguments).decode()
            unusual = call.rest or function.rest
            extra = extra_of(DIALECT, call.leftovers() + function.leftovers("function")) if unusual else None
            parts.append(ToolCall(call_id, function.name, text, extra=extra))
            calls[call_id] = function.name
        elif call.custom is not None:
            parts.append(Foreign(DIALECT, {"id": call_id, "type": "custom", "custom": call.custom}, required=True))
        else:
            raise invalid(f"messages[{index}].tool_calls", "each call needs a `function`.")
    return parts


def _decode_result(wire: shapes.ChatMessage, parts: list[Any], index: int, calls: dict[str, str]) -> ToolResult:
    call_id = wire.tool_call_id
    if not call_id and wire.name:
        call_id = next((known for known, name in reversed(calls.items()) if name == wire.name), None)
    if not call_id:
        raise invalid(f"messages[{index}].tool_call_id", "a result must name the earlier call that it answers.")
    if type(wire.content) is list and any(type(part) is Refusal for part in parts):
        raise invalid(f"messages[{index}].content", "a tool result cannot hold a refusal.")
    return ToolResult(call_id, calls.get(call_id, ""), parts)


def _decode_block(block: shapes.Block, at: str) -> Text | Refusal | Media | Foreign:
    if isinstance(block, Unknown):
        return Foreign(DIALECT, block.raw, required=True)
    fields = block.leftovers()
    part: Text | Refusal | Media
    match block:
        case shapes.TextBlock():
            part = Text(block.text)
        case shapes.RefusalBlock():
            part = Refusal(block.refusal)
        case shapes.ImageBlock():
            image = shapes.ImageUrl(block.image_url) if isinstance(block.image_url, str) else block.image_url
            part = media.from_url(image.url, "image/*", f"{at}[].image_url.url")
            fields += image.leftovers("image_url")
        case shapes.AudioBlock():
            part = Media(f"audio/{block.input_audio.format}", block.input_audio.data)
            fields += block.input_audio.leftovers("input_audio")
        case shapes.FileBlock():
            part = _decode_file(block.file, f"{at}[].file")
            fields += block.file.leftovers("file")
        case _:
            assert_never(block)
    part.cache = decode_cache(block.cache_control)
    part.extra = extra_of(DIALECT, fields)
    return part


def _decode_file(file: shapes.File, at: str) -> Media:
    if file.file_id:
        return Media("application/*", file_id=file.file_id, file_dialect=DIALECT, name=file.filename)
    if not file.file_data:
        raise invalid(at, "a file needs `file_data` or `file_id`.")
    if ":" in file.file_data[:8]:
        part = media.from_url(file.file_data, "application/*", f"{at}.file_data")
    else:
        part = Media(media.sniff(file.file_data) or "application/*", file.file_data)
    part.name = file.filename
    return part


def decode_cache(control: shapes.CacheControl | None) -> CacheMark | None:
    return None if control is None else CacheMark(control.ttl)


def encode_call(call: ToolCall) -> dict[str, Any]:
    node = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return merge(node, call.extra, DIALECT)


def encode_logprobs(logprobs: list[Logprob] | None) -> dict[str, Any] | None:
    if logprobs is None:
        return None

    def token(entry: Logprob) -> dict[str, Any]:
        return {"token": entry.token, "logprob": entry.logprob, "bytes": entry.bytes}

    content = [token(entry) | {"top_logprobs": [*map(token, entry.top_logprobs or ())]} for entry in logprobs]
    return {"content": content, "refusal": None}


def encode_usage(usage: Usage) -> dict[str, Any]:
    node: dict[str, Any] = {
        "prompt_tokens": usage.input or 0,
        "completion_tokens": usage.output or 0,
        "total_tokens": usage.total,
    }
    if usage.cache_read is not None or usage.cache_write is not None:
        cached = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        node["prompt_tokens_details"] = present(cached)
    if usage.reasoning is not None:
        node["completion_tokens_details"] = {"reasoning_tokens": usage.reasoning}
    return merge(node, usage.extra, DIALECT)
