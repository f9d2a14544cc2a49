"""Decides what the mock says."""

from itertools import groupby

import msgspec

from tolka.providers.mock.example import fitting
from tolka.providers.mock.settings import Turn
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Reasoning, Text, ToolCall, ToolResult


def compose(request: ChatRequest, script: list[Turn] | None, ctx: Context) -> list[Reasoning | Text | ToolCall]:
    """The scripted turn, or an echo, made to obey the request's tool choice and schema."""
    turns_taken = sum(role == "assistant" for role, _ in groupby(message.role for message in request.messages))
    turn = script[min(turns_taken, len(script) - 1)] if script else Turn(text=_last_words(request))
    choice = request.tool_choice
    mode, names = (choice.mode, choice.names) if choice else ("auto", None)
    tools = {tool.name: tool for tool in request.tools or () if mode != "none" and (not names or tool.name in names)}
    calls = [
        ToolCall("", call.name, msgspec.json.encode(call.arguments).decode())
        for call in turn.tool_calls
        if call.name in tools
    ]
    text = turn.text
    if mode == "required" and tools and not calls:
        tool = next(iter(tools.values()))
        text, calls = "", [ToolCall("", tool.name, fitting(tool.schema, text, ctx))]
    if request.output and not calls:
        text = fitting(request.output.schema, text, ctx)
    thinks = turn.reasoning and (request.thinking is None or request.thinking.enabled)
    parts: list[Reasoning | Text | ToolCall] = [Reasoning(turn.reasoning)] if thinks else []
    return parts + [Text(text)] * bool(text) + [*calls[: 1 if request.parallel_tools is False else None]]


def _last_words(request: ChatRequest) -> str:
    last = next((message.parts for message in reversed(request.messages) if message.role == "user"), [])
    parts = [inner for part in last for inner in (part.parts if isinstance(part, ToolResult) else [part])]
    return "\n".join(part.text for part in parts if isinstance(part, Text))
