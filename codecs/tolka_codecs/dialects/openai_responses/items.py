"""Writes messages as the items of a request."""

from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects.openai_responses.parts import DIALECT, Node, encode_block, own_fields
from tolka_codecs.dialects.openai_responses.tools import custom_input, keeps_shapes
from tolka_codecs.model import Foreign, Message, Part, Reasoning, Refusal, Text, ToolCall, ToolResult, spelled

_AT = "messages[].content[]"


def encode_message(message: Message, items: list[Any], ctx: Context) -> None:
    if message.role == "assistant":
        for part in message.parts:
            _encode_said(part, items, ctx)
        return ctx.leave_out(message.extra, "messages[]")
    rest = []
    for part in message.parts:
        if type(part) is ToolResult:
            items.append(_encode_result(part, ctx))
        elif type(part) is ToolCall or type(part) is Reasoning:
            _encode_said(part, items, ctx)
        else:
            rest.append(part)
    if message.parts and not rest:
        return ctx.leave_out(message.extra, "messages[]")
    developer = spelled(message.extra, DIALECT, "developer") and "no_developer" not in ctx.profile.traits
    content = _encode_content(rest, spelled(message.extra, DIALECT, "list"), ctx)
    node = {"type": "message", "role": "developer" if developer else message.role, "content": content}
    return items.append(ctx.finish(node, message.extra, "messages[]"))


def _encode_content(parts: list[Any], as_list: bool, ctx: Context) -> str | list[Node]:
    if not as_list and len(parts) == 1 and type(parts[0]) is Text and parts[0].extra is None:
        return parts[0].text
    blocks = [block for part in parts if (block := encode_block(part, ctx))]
    return blocks if blocks or as_list else ""


def _encode_result(result: ToolResult, ctx: Context) -> Node:
    extra = result.extra
    output = _encode_content(result.parts, extra is not None and spelled(extra, DIALECT, "list"), ctx)
    if result.is_error:
        output = f"Error: {output}" if isinstance(output, str) else [{"type": "input_text", "text": "Error:"}, *output]
    node = {"type": "function_call_output", "call_id": result.call_id, "output": output}
    if extra is None:
        return node
    if spelled(extra, DIALECT, "custom") and keeps_shapes(ctx):
        node["type"] = "custom_tool_call_output"
    return ctx.finish(node, extra, _AT)


def _encode_said(part: Part, items: list[Any], ctx: Context) -> None:
    if type(part) is Text and part.extra is None:
        items.append({"type": "message", "role": "assistant", "content": part.text})
    elif type(part) is ToolCall:
        items.append(_encode_call(part, ctx))
    elif type(part) is Reasoning:
        items += filter(None, [_encode_reasoning(part, ctx)])
    elif type(part) is Text or type(part) is Refusal:
        kind, key = ("output_text", "text") if type(part) is Text else ("refusal", "refusal")
        _encode_assistant_block({"type": kind, key: part.text}, part, items, ctx)
    elif type(part) is not Foreign:
        ctx.notes.add(_AT, "dropped", "the assistant's own messages can hold only text")
    elif spelled(part.extra, DIALECT, "item"):
        if part.required or "functions_only" not in ctx.profile.traits:
            items.append(part.raw)
        else:
            ctx.notes.add(f"{_AT}.{part.raw['type']}", "dropped", "the provider runs no tools of its own")
    elif ctx.admit(part, _AT):
        _encode_assistant_block(part.raw.copy(), part, items, ctx)


def _encode_assistant_block(block: Node, part: Part, items: list[Any], ctx: Context) -> None:
    node = ctx.finish({"type": "message", "role": "assistant", "content": block}, part.extra, _AT)
    last = items[-1] if items else None
    continues = spelled(part.extra, DIALECT, "continues")
    if continues and isinstance(last, dict) and last.get("role") == "assistant" and type(last["content"]) is list:
        return last["content"].append(block)
    as_list = continues or spelled(part.extra, DIALECT, "list")
    node["content"] = [block] if as_list or not isinstance(part, Text | Refusal) else part.text
    return items.append(node)


def _encode_call(call: ToolCall, ctx: Context) -> Node:
    node = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
    if call.extra is None:
        return node
    if call.extra.dialect != DIALECT or not keeps_shapes(ctx):
        ctx.leave_out(call.extra, "messages[].tool_calls[]")
        return node
    if spelled(call.extra, DIALECT, "custom"):
        node |= {"type": "custom_tool_call", "input": custom_input(node.pop("arguments"))}
    return node | own_fields(call.extra)


def _encode_reasoning(part: Reasoning, ctx: Context) -> Node | None:
    """OpenAI takes back only reasoning that it made. Servers of open models read any, from `content`."""
    traits = ctx.profile.traits
    own = own_fields(part.extra)
    seal = part.seal if part.seal and part.seal.issuer == ctx.profile.issuer else None
    in_the_open = "open_reasoning" in traits and part.text and seal is None
    if not (seal or in_the_open or ("id" in own and "open_reasoning" not in traits)):
        if part.text or part.seal:
            ctx.notes.add("messages[].reasoning", "dropped", "the provider takes back only its own reasoning")
        return None
    node: Node = {"type": "reasoning"}
    if seal is not None:
        node["encrypted_content"] = seal.data
        node |= {"id": seal.item_id} if seal.item_id else {}
    if in_the_open:
        node["content"] = own.get("content") or [{"type": "reasoning_text", "text": part.text}]
    ctx.finish(node, part.extra, _AT)
    node.setdefault("summary", [{"type": "summary_text", "text": part.text}] if part.text and seal else [])
    if in_the_open:
        node.setdefault("id", "rs_earlier")
    return node
