"""Ollama's messages and tools, between the wire and the canonical model."""

from typing import Any

from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects.arguments import arguments_object
from tolka_codecs.model import Foreign, Media, Message, Part, Reasoning, Refusal, Text, Tool, ToolCall, ToolResult

DIALECT = "ollama"
_NO_PARAMETERS = b'{"type":"object","properties":{}}'


def encode_messages(messages: list[Message], ctx: Context) -> list[dict[str, Any]]:
    """Each tool result is a message of its own, and comes before whatever else its turn holds."""
    nodes = []
    for message in messages:
        parts = message.parts
        if parts and message.role == "user":
            parts = []
            for part in message.parts:
                if type(part) is ToolResult:
                    nodes.append(_encode_result(part, ctx))
                else:
                    parts.append(part)
        if parts or not message.parts:
            nodes.append(encode_content({"role": message.role}, parts, ctx))
        if message.extra is not None:
            ctx.finish(nodes[-1], message.extra, "messages[]")
    return nodes


def _encode_result(result: ToolResult, ctx: Context) -> dict[str, Any]:
    node = encode_content({"role": "tool", "tool_name": result.name, "tool_call_id": result.call_id}, result.parts, ctx)
    if result.is_error:
        node["content"] = f"Error: {node['content']}"
    return node if result.extra is None else ctx.finish(node, result.extra, "messages[].content[]")


def encode_content(node: dict[str, Any], parts: list[Part] | list[Any], ctx: Context) -> dict[str, Any]:
    texts = []
    for part in parts:
        if type(part) is Text or type(part) is Refusal:
            texts.append(part.text)
        elif type(part) is ToolCall:
            call = {
                "id": part.id,
                "function": {"name": part.name, "arguments": arguments_object(part.arguments, ctx.notes)},
            }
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


def encode_tool(tool: Tool, ctx: Context) -> dict[str, Any]:
    function = {
        "name": tool.name,
        "description": tool.description or "",
        "parameters": Raw(tool.schema or _NO_PARAMETERS),
    }
    node = {"type": "function", "function": function}
    return node if tool.extra is None else ctx.finish(node, tool.extra, "tools[]")
