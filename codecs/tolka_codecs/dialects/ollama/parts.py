"""Ollama's messages and tools, between the wire and the canonical model."""

from typing import Any

from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects import media
from tolka_codecs.dialects.arguments import NO_PARAMETERS, arguments_object
from tolka_codecs.dialects.ollama import shapes
from tolka_codecs.dialects.ollama.rounding import has_many_digits, note_rounding
from tolka_codecs.dialects.tool_lists import write_once
from tolka_codecs.model import (
    Carried,
    Extra,
    Foreign,
    Media,
    Message,
    Notes,
    Part,
    Reasoning,
    Refusal,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    invalid,
)
from tolka_codecs.wire import extra_of, object_text

DIALECT = "ollama"
# How far a result's call is looked for, so that the time to pair them grows no faster than their number.
MAX_PARALLEL_CALLS = 128
_ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})


def decode_messages(wires: list[shapes.ChatMessage]) -> list[Message]:
    messages = []
    unanswered: list[ToolCall] = []
    for index, wire in enumerate(wires):
        role = wire.role.lower()
        parts: list[Any] = [Text(wire.content)] if wire.content else []
        if wire.images:
            parts[:0] = [media.from_base64(image, f"messages[{index}].images[]") for image in wire.images]
        extra = _message_extra(wire, role) if wire.rest or wire.name or role not in _ROLES else None
        if role == "assistant":
            if wire.thinking:
                parts.insert(0, Reasoning(wire.thinking))
            if wire.tool_calls:
                calls = [_decode_call(call, index, place) for place, call in enumerate(wire.tool_calls)]
                parts += calls
                unanswered += calls
            messages.append(Message("assistant", parts, extra))
        elif wire.tool_calls or wire.thinking:
            raise invalid(f"messages[{index}].role", "only an assistant message can hold calls or thinking.")
        elif role == "tool":
            messages.append(Message("user", [_decode_result(wire, parts, index, unanswered)], extra))
        else:
            messages.append(
                Message("system" if role in ("system", "developer") else "user", parts or [Text("")], extra)
            )
    return messages


def _message_extra(wire: shapes.ChatMessage, role: str) -> Extra | None:
    fields = wire.leftovers()
    if wire.name and role != "tool":
        fields.append(Carried(("name",), wire.name))
    if role not in _ROLES:
        # Some templates have roles of their own, such as Granite's `control`.
        fields.append(Carried(("role",), role, "contract"))
    return extra_of(DIALECT, fields)


def _decode_call(call: shapes.Call, index: int, place: int) -> ToolCall:
    """The official client drops ids. One made from the call's position is the same on every turn."""
    function = call.function
    arguments = object_text(function.arguments, "messages[].tool_calls[].function.arguments") or b"{}"
    extra = extra_of(DIALECT, call.leftovers() + function.leftovers("function")) if call.rest or function.rest else None
    return ToolCall(call.id or f"call_{index}_{place}", function.name, arguments.decode(), extra=extra)


def _decode_result(wire: shapes.ChatMessage, parts: list[Any], index: int, unanswered: list[ToolCall]) -> ToolResult:
    """It answers the call with its id, else the first with its tool's name, else the first."""
    if not unanswered:
        return ToolResult(wire.tool_call_id or f"call_{index}", "", parts)
    place = 0
    if len(unanswered) > 1:
        name = wire.tool_name or wire.name
        fits = [2 * (call.id == wire.tool_call_id) + (call.name == name) for call in unanswered[:MAX_PARALLEL_CALLS]]
        place = fits.index(max(fits))
    call = unanswered.pop(place)
    return ToolResult(call.id, call.name, parts)


def decode_tool(wire: shapes.FunctionTool) -> Tool:
    function = wire.function
    schema = object_text(function.parameters, "tools[].function.parameters")
    extra = extra_of(DIALECT, wire.leftovers() + function.leftovers("function"))
    return Tool(function.name, function.description, schema, extra=extra)


def encode_call(call: ToolCall, notes: Notes, index: int | None = None) -> dict[str, Any]:
    """Only a reply numbers its calls."""
    function: dict[str, Any] = {"name": call.name, "arguments": arguments_object(call.arguments, notes)}
    if index is not None:
        function["index"] = index
    return {"id": call.id, "function": function}


def encode_messages(messages: list[Message], ctx: Context) -> list[dict[str, Any]]:
    """Each tool result is a message of its own, and comes before whatever else its turn holds."""
    nodes = []
    for message in messages:
        parts = message.parts
        if message.role != "user":
            nodes.append(encode_content({"role": message.role}, parts, ctx))
        elif len(parts) == 1 and type(parts[0]) is ToolResult:
            nodes.append(_encode_result(parts[0], ctx))
        else:
            nodes += [_encode_result(part, ctx) for part in parts if type(part) is ToolResult]
            if (others := [part for part in parts if type(part) is not ToolResult]) or not parts:
                nodes.append(encode_content({"role": "user"}, others, ctx))
        if message.extra is not None:
            ctx.finish(nodes[-1], message.extra, "messages[]")
            if message.extra.dialect == DIALECT:
                nodes[-1].update((each.path[0], each.value) for each in message.extra.fields if each.path == ("role",))
    return nodes


def _encode_result(result: ToolResult, ctx: Context) -> dict[str, Any]:
    node = {"role": "tool", "tool_name": result.name, "tool_call_id": result.call_id, "content": ""}
    # Agents send many results, and nearly all are one plain text.
    if len(result.parts) == 1 and type(only := result.parts[0]) is Text and only.extra is None:
        node["content"] = only.text
    else:
        encode_content(node, result.parts, ctx)
    if result.is_error:
        node["content"] = f"Error: {node['content']}"
    return node if result.extra is None else ctx.finish(node, result.extra, "messages[].content[]")


def encode_content(node: dict[str, Any], parts: list[Part] | list[Any], ctx: Context) -> dict[str, Any]:
    texts = []
    for part in parts:
        if type(part) is Text or type(part) is Refusal:
            texts.append(part.text)
        elif type(part) is ToolCall:
            call = encode_call(part, ctx.notes)
            if type(call["function"]["arguments"]) is Raw and has_many_digits(part.arguments):
                note_rounding(part.arguments, "messages[].tool_calls[].arguments", ctx.notes)
            node.setdefault("tool_calls", []).append(call)
            if part.extra is not None:
                ctx.finish(call, part.extra, "messages[].tool_calls[]")
            continue
        elif type(part) is Reasoning:
            node["thinking"] = node.get("thinking", "") + part.text
        elif type(part) is Media:
            if part.data is None:
                raise ctx.unsupported("messages[].content[]", "it takes images only as data, not by address or id.")
            node.setdefault("images", []).append(part.data)
        elif type(part) is Foreign:
            ctx.admit(part, "messages[].content[]")
        if part.extra is not None:
            ctx.leave_out(part.extra, "messages[].content[]")
    node["content"] = "\n\n".join(texts)
    return node


def encode_tools(tools: list[Tool], ctx: Context) -> list[Raw | dict[str, Any]]:
    return [_plain_tool(t) if t.extra is None else ctx.finish(_tool(t), t.extra, "tools[]") for t in tools]


def _tool(tool: Tool) -> dict[str, Any]:
    function = {
        "name": tool.name,
        "description": tool.description or "",
        "parameters": Raw(tool.schema or NO_PARAMETERS),
    }
    return {"type": "function", "function": function}


_plain_tool = write_once(_tool)
