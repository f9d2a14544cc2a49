"""Writes a conversation as the Messages API takes it."""

from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic.parts import (
    DIALECT,
    TOOL_CHANGES,
    encode_cache,
    encode_call,
    encode_media,
    encode_reasoning,
    encode_text,
    is_plain,
)
from tolka_codecs.dialects.turns import is_blank
from tolka_codecs.model import (
    Extra,
    Foreign,
    Media,
    Message,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
    spelled,
)

Content = str | list[dict[str, Any]]
_AT = "messages[].content[]"


def encode_instructions(messages: list[Message], ctx: Context) -> Content:
    for message in messages:
        ctx.leave_out(message.extra, "system")
    return _content([part for message in messages for part in message.parts], messages[0].extra, ctx)


def encode_messages(messages: list[Message], ctx: Context) -> list[dict[str, Any]]:
    nodes: list[dict[str, Any]] = []
    for message in messages:
        parts, extra = message.parts, message.extra
        if extra is None:
            if content := _content(parts, None, ctx):
                nodes.append({"role": message.role, "content": content})
        elif message.role != "system" and spelled(extra, DIALECT, "system"):
            nodes += _demoted(message, ctx)
        elif (content := _content(parts, extra, ctx)) or message.role == "system":
            node = {"role": message.role, "content": content} if content else {"role": message.role}
            if len(ctx.finish(node, extra, "messages[]")) > 1:
                nodes.append(node)
        else:
            ctx.leave_out(extra, "messages[]")
    return nodes


def _demoted(message: Message, ctx: Context) -> list[dict[str, Any]]:
    """A system message that had to become the user's loses what only a system message may hold."""
    ctx.leave_out(message.extra, "messages[]")
    parts = []
    for part in message.parts:
        if type(part) is Foreign and part.raw.get("type") in TOOL_CHANGES:
            ctx.notes.add(f"{_AT}.{part.raw['type']}", "dropped", "the model takes no later system message")
        else:
            parts.append(part)
    return encode_messages([Message(message.role, parts)], ctx)


def _content(parts: list[Any], extra: Extra | None, ctx: Context) -> Content:
    if is_plain(parts) and (extra is None or not spelled(extra, DIALECT, "list")):
        return "" if is_blank(parts[0]) else parts[0].text
    blocks = []
    for part in parts:
        if (block := _block(part, ctx)) is None:
            ctx.leave_out(part.extra, _AT)
            continue
        if part.cache is not None and ctx.profile.cache_marks:
            block["cache_control"] = encode_cache(part.cache)
        blocks.append(block if part.extra is None else ctx.finish(block, part.extra, _AT))
    return blocks


def _block(part: Part, ctx: Context) -> dict[str, Any] | None:
    if type(part) is Text:
        return None if is_blank(part) else encode_text(part)
    if type(part) is ToolCall:
        return encode_call(part, ctx.notes)
    if type(part) is ToolResult:
        return _result(part, ctx)
    if type(part) is Reasoning:
        return _reasoning(part, ctx)
    if type(part) is Media:
        if part.file_id is not None and part.file_dialect != DIALECT:
            raise ctx.unsupported(f"{_AT}.file_id", "the file is stored with another provider.")
        return encode_media(part)
    if type(part) is Refusal:
        return _block(Text(part.text), ctx)
    return {**part.raw} if type(part) is Foreign and ctx.admit(part, _AT) else None


def _result(result: ToolResult, ctx: Context) -> dict[str, Any]:
    node: dict[str, Any] = {"type": "tool_result", "tool_use_id": result.call_id}
    content = _content(result.parts, result.extra, ctx)
    if content or result.parts or spelled(result.extra, DIALECT, "list"):
        node["content"] = content
    if result.is_error is not None:
        node["is_error"] = result.is_error
        if result.is_error and not content:
            # The API refuses an error with nothing in it.
            node["content"] = "Error"
    return node


def _reasoning(part: Reasoning, ctx: Context) -> dict[str, Any] | None:
    if part.seal is not None and part.seal.issuer == ctx.profile.issuer:
        return encode_reasoning(part.text, part.seal.data, part.seal.redacted)
    if "compatible" in ctx.profile.traits:
        return encode_reasoning(part.text, "", False)
    ctx.notes.add("messages[].reasoning", "dropped", "Claude takes back only the thinking that it signed")
    return None
