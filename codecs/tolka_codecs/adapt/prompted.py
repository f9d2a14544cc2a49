"""Tools for a model that has none: they are described in the prompt, and earlier calls and results become text."""

import msgspec
from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Output, Part, Text, Tool, ToolCall, ToolResult


def describe(plan: Plan, ctx: Context, tools: list[Tool], output: Output | None, *, may_answer: bool) -> None:
    ctx.notes.add("tools", "emulated", "described in the prompt, with one call to a turn")
    lines = ["You can call these tools:"]
    for tool in tools:
        ctx.leave_out(tool.extra, "tools[]")
        lines.append(f"- {tool.name}: {tool.description or ''}".rstrip(": "))
        lines.append(f"  Schema of its arguments: {compact(tool.schema) if tool.schema else 'none'}")
    # Small models copy a placeholder into their arguments, so the example names a real tool.
    lines.append(f"To call one, reply with only its name and arguments: {_call_text(tools[0].name, '{...}')}")
    if not may_answer:
        lines.append("You must call a tool now.")
    elif output is None:
        lines.append('To answer without a call, reply with only: {"answer": "your answer"}')
    else:
        lines.append('To answer without a call, reply with only: {"answer": VALUE}')
        form = f"fits this schema: {compact(output.schema)}" if output.schema else "is a JSON object."
        lines.append(f"VALUE {form} {output.description or ''}".rstrip())
    plan.instruct("\n".join(lines))
    plan.change(tools=None, tool_choice=None, parallel_tools=None)


def render_history(plan: Plan, ctx: Context) -> None:
    messages = plan.request.messages
    if any(type(part) is ToolCall for message in messages for part in message.parts):
        ctx.notes.add("messages[].tool_calls", "emulated", "earlier calls and results are sent as text")
        plan.change(
            messages=[replace(m, parts=[new for part in m.parts for new in _as_text(part, ctx)]) for m in messages]
        )


def _as_text(part: Part, ctx: Context) -> list[Part]:
    if type(part) is ToolCall:
        ctx.leave_out(part.extra, "messages[].tool_calls[]")
        return [Text(_call_text(part.name, part.arguments or "{}"), cache=part.cache)]
    if type(part) is ToolResult:
        ctx.leave_out(part.extra, "messages[].content[]")
        return [Text(f"{'Error from' if part.is_error else 'Result of'} {part.name}:", cache=part.cache), *part.parts]
    return [part]


def _call_text(name: str, arguments: str) -> str:
    return f'{{"name": {msgspec.json.encode(name).decode()}, "arguments": {arguments}}}'


def compact(schema: bytes) -> str:
    return msgspec.json.format(schema, indent=-1).decode()
