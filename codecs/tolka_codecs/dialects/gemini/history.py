"""Writes a conversation as Gemini takes it."""

from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects.gemini.parts import DIALECT, encode_call, encode_media, encode_result
from tolka_codecs.model import Foreign, Media, Message, Part, Reasoning, Refusal, Text, ToolCall, ToolResult, spelled

# What Google documents for calls that Gemini did not make.
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
_AT = "messages[].content[]"


def encode_instructions(messages: list[Message], ctx: Context) -> dict[str, Any] | None:
    node = {"parts": [node for message in messages for node in _parts(message.parts, ctx)]}
    for message in messages:
        ctx.finish(node, message.extra, "system")
    return node if node["parts"] else None


def encode_contents(messages: list[Message], ctx: Context) -> list[dict[str, Any]]:
    contents = []
    signs = "needs_signatures" in ctx.profile.traits
    signed = False
    previous: list[Part] = []
    for message in messages:
        parts, extra = message.parts, message.extra
        if message.role == "assistant":
            nodes = _parts(parts, ctx)
            signed |= signs and _sign_first_call(nodes)
            content = {"role": "model", "parts": nodes}
        else:
            if len(parts) > 1 and type(parts[1]) is ToolResult:
                parts = _in_order_of_calls(parts, previous)
            content = {"role": "user", "parts": (nodes := _parts(parts, ctx))}
        previous = parts
        if not nodes:
            ctx.leave_out(extra, "messages[]")
            continue
        if extra is not None:
            ctx.finish(content, extra, "messages[]")
            if spelled(extra, DIALECT, "no_role"):
                del content["role"]
        contents.append(content)
    if signed:
        ctx.notes.add("messages[].signature", "emulated", "calls that Gemini did not sign have its placeholder")
    return contents


def _sign_first_call(nodes: list[dict[str, Any]]) -> bool:
    """Gemini checks only the current turn, but signing the earlier ones too keeps the prompt's prefix the same."""
    for node in nodes:
        if "functionCall" in node:
            return node.setdefault("thoughtSignature", PLACEHOLDER_SIGNATURE) is PLACEHOLDER_SIGNATURE
    return False


def _in_order_of_calls(parts: list[Part], calls: list[Part]) -> list[Part]:
    """Gemini's older models pair calls and responses by position."""
    places = {call.id: place for place, call in enumerate(calls) if type(call) is ToolCall}
    results = [part for part in parts if type(part) is ToolResult]
    ordered = iter(sorted(results, key=lambda result: places.get(result.call_id, 0)))
    return [next(ordered) if type(part) is ToolResult else part for part in parts]


def _parts(parts: list[Part], ctx: Context) -> list[dict[str, Any]]:
    nodes = []
    for part in parts:
        node: dict[str, Any] | None
        if type(part) is Text:
            node = {"text": part.text} if part.text or part.seal else None
        elif type(part) is ToolCall:
            node = encode_call(part, ctx.notes)
        elif type(part) is ToolResult:
            node = {"functionResponse": _result(part, ctx)}
        else:
            node = _rarer(part, ctx)
        if node is None:
            ctx.leave_out(part.extra, _AT)
            continue
        if part.seal is not None and part.seal.issuer == ctx.profile.issuer:
            node["thoughtSignature"] = part.seal.data
        nodes.append(node if part.extra is None else ctx.finish(node, part.extra, _AT))
    return nodes


def _rarer(part: Part, ctx: Context) -> dict[str, Any] | None:
    if type(part) is Reasoning:
        return {"thought": True, "text": part.text} if part.text or part.seal else None
    if type(part) is Refusal:
        return {"text": part.text} if part.text else None
    if type(part) is Media:
        if part.file_id is not None and part.file_dialect != DIALECT:
            raise ctx.unsupported(f"{_AT}.file_id", "the file is stored with another provider.")
        return encode_media(part)
    return {**part.raw} if type(part) is Foreign and ctx.admit(part, _AT) else None


def _result(result: ToolResult, ctx: Context) -> dict[str, Any]:
    parts = result.parts
    if len(parts) == 1 and type(only := parts[0]) is Text and only.extra is None:
        return encode_result(result, only.text)
    texts = [part for part in parts if type(part) is Text]
    for text in texts:
        ctx.leave_out(text.extra, _AT)
    node = encode_result(result, "\n".join(text.text for text in texts))
    if attachments := _parts([part for part in parts if type(part) is not Text], ctx):
        node["parts"] = attachments
    return node
