"""Deferred tools for a target that has none: a tool stays hidden until the caller's tool search has found it."""

from typing import Any

from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Foreign, Text, ToolCall, ToolResult


def fit(plan: Plan, ctx: Context) -> None:
    request = plan.request
    tools = request.tools
    if not tools or ctx.profile.deferred_tools or not (deferred := [tool for tool in tools if tool.deferred]):
        return
    shown = {tool.name: not tool.deferred for tool in tools}
    messages = [
        replace(message, parts=[_follow(part, shown) for part in message.parts]) for message in request.messages
    ]
    shown |= dict.fromkeys((request.tool_choice and request.tool_choice.names) or (), True)
    # The provider was to do the searching, or there is nothing to search with.
    hosted_search = any("tool_search" in str(hosted.raw.get("type")) for hosted in request.hosted_tools or ())
    if hosted_search or len(deferred) == len(tools):
        ctx.notes.add("tools[].defer_loading", "dropped", "nothing can search the tools here, so all are shown")
    else:
        ctx.notes.add("tools[].defer_loading", "emulated", "a deferred tool is sent once a search has found it")
        tools = [tool for tool in tools if shown[tool.name]]
    plan.change(messages=messages, tools=[replace(tool, deferred=None) for tool in tools] or None)


def _follow(part: Any, shown: dict[str, bool]) -> Any:
    """Records which tools the part brings in or takes out, and gives the part in a form that any model reads."""
    if type(part) is ToolCall:
        shown[part.name] = True
    elif type(part) is ToolResult:
        return replace(part, parts=[_follow(inner, shown) for inner in part.parts])
    elif type(part) is Foreign:
        match part.raw:
            case {"type": "tool_reference", "tool_name": str(name)} | {
                "type": "tool_addition",
                "tool": {"name": str(name)},
            }:
                shown[name] = True
                return Text(f"The tool `{name}` can now be called.", cache=part.cache)
            case {"type": "tool_removal", "tool": {"name": str(name)}}:
                shown[name] = False
                return Text(f"The tool `{name}` can no longer be called.", cache=part.cache)
    return part
