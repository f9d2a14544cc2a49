"""Writes a conversation for a server that speaks OpenAI's chat."""

from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects import media
from tolka_codecs.dialects.openai_chat.parts import DIALECT
from tolka_codecs.model import (
    CacheMark,
    Foreign,
    Media,
    Message,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
    spelled,
)
from tolka_codecs.wire import present

_AT = "messages[].content[]"


def encode_messages(messages: list[Message], ctx: Context) -> list[dict[str, Any]]:
    nodes: list[dict[str, Any]] = []
    for message in messages:
        extra = message.extra
        as_list = extra is not None and spelled(extra, DIALECT, "list")
        if message.role == "assistant":
            _add_assistant(nodes, message, as_list, ctx)
        else:
            rest = []
            for part in message.parts:
                if type(part) is ToolResult:
                    nodes.append(_result(part, as_list, ctx))
                else:
                    rest.append(part)
            if rest or not message.parts:
                developer = spelled(extra, DIALECT, "developer") and "no_developer" not in ctx.profile.traits
                nodes.append(
                    {"role": "developer" if developer else message.role, "content": _content(rest, as_list, ctx)}
                )
        if extra is not None:
            ctx.finish(nodes[-1], extra, "messages[]")
    return nodes


def _result(result: ToolResult, as_list: bool, ctx: Context) -> dict[str, Any]:
    parts: list[Any] = [Text("Error:"), *result.parts] if result.is_error else result.parts
    if result.cache and parts:
        as_list = True
    node = {"role": "tool", "tool_call_id": result.call_id, "content": _content(parts, as_list, ctx, result.cache)}
    return node if result.extra is None else ctx.finish(node, result.extra, _AT)


def _add_assistant(nodes: list[dict[str, Any]], message: Message, as_list: bool, ctx: Context) -> None:
    node: dict[str, Any] = {"role": "assistant"}
    said, calls, reasoning = [], [], ""
    for part in message.parts:
        if type(part) is ToolCall:
            call = {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": part.arguments}}
            calls.append(call if part.extra is None else ctx.finish(call, part.extra, "messages[].tool_calls[]"))
        elif type(part) is Reasoning:
            reasoning += part.text
            ctx.leave_out(part.extra, _AT)
        elif type(part) is Foreign and part.dialect == DIALECT and part.raw.get("type") == "custom":
            calls.append(part.raw)
        elif type(part) is Refusal and not as_list:
            node["refusal"] = part.text
        else:
            said.append(part)
    node["content"] = _content(said, as_list, ctx) if said or not calls else None
    if calls:
        node["tool_calls"] = calls
    if reasoning or (calls and ctx.profile.needs_reasoning):
        _add_reasoning(node, reasoning, message, ctx)
    if nodes and nodes[-1]["role"] == "assistant" and "tool_calls" in nodes[-1]:
        _join(nodes[-1], node)
    else:
        nodes.append(node)


def _join(first: dict[str, Any], second: dict[str, Any]) -> None:
    """Results must follow their calls at once, so a turn that other dialects split is one message here."""
    for key, value in second.items():
        if key != "role" and value:
            kept = first.get(key)
            if kept and type(kept) is not type(value):
                kept, value = (
                    [{"type": "text", "text": each}] if type(each) is str else each for each in (kept, value)
                )
            first[key] = kept + value if kept else value


def _add_reasoning(node: dict[str, Any], reasoning: str, message: Message, ctx: Context) -> None:
    traits = ctx.profile.traits
    if "no_reasoning_history" in traits:
        ctx.notes.add("messages[].reasoning", "dropped", "the provider takes no earlier reasoning")
        return
    if not reasoning:
        ctx.notes.add("messages[].reasoning", "emulated", "the provider demands it with calls, so a blank stands in")
    short = "reasoning_field" in traits or ("as_spelled" in traits and spelled(message.extra, DIALECT, "reasoning"))
    node["reasoning" if short else "reasoning_content"] = reasoning or " "


def _content(parts: list[Any], as_list: bool, ctx: Context, cache: CacheMark | None = None) -> str | list[Any]:
    """Plain text goes as a string, the one form that every server takes."""
    if len(parts) == 1 and not as_list and type(only := parts[0]) is Text and not (only.extra or only.cache):
        return only.text
    blocks = [_block(part, ctx) for part in parts if type(part) is not Foreign or ctx.admit(part, _AT)]
    if cache and blocks:
        mark_cache(blocks[-1], cache, ctx)
    plain = all(len(block) == 2 and block.get("type") == "text" for block in blocks)
    return "\n\n".join(block["text"] for block in blocks) if plain and not (as_list and blocks) else blocks


def _block(part: Text | Refusal | Media | Foreign, ctx: Context) -> dict[str, Any]:
    block: dict[str, Any]
    if isinstance(part, Foreign):
        return dict(part.raw)
    if isinstance(part, Text):
        block = {"type": "text", "text": part.text}
    elif isinstance(part, Refusal):
        block = {"type": "refusal", "refusal": part.text}
    else:
        block = _media(part, ctx)
    return ctx.finish(mark_cache(block, part.cache, ctx), part.extra, _AT)


def _media(part: Media, ctx: Context) -> dict[str, Any]:
    kind, _, subtype = part.mime.partition("/")
    if part.file_id is not None:
        if part.file_dialect not in (DIALECT, "openai-responses"):
            raise ctx.unsupported(_AT, "the file id belongs to another provider.")
        return {"type": "file", "file": present({"file_id": part.file_id, "filename": part.name})}
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": media.to_url(part)}}
    if part.data is None:
        raise ctx.unsupported(_AT, "it takes documents and sound only as data, not by address.")
    if kind == "audio":
        return {"type": "input_audio", "input_audio": {"data": part.data, "format": subtype.replace("mpeg", "mp3")}}
    return {"type": "file", "file": {"file_data": media.to_url(part), "filename": part.name or f"document.{subtype}"}}


def mark_cache(node: dict[str, Any], cache: CacheMark | None, ctx: Context) -> dict[str, Any]:
    if cache is not None and ctx.profile.cache_marks:
        node["cache_control"] = present({"type": "ephemeral", "ttl": cache.ttl})
    return node
