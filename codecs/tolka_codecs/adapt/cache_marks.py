"""Leaves out cache marks where the target has none."""

from typing import Any

from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ToolResult


def fit(plan: Plan, ctx: Context) -> None:
    if ctx.profile.cache_marks:
        return
    before = plan.request
    if before.tools and _marked(before.tools):
        plan.change(tools=_unmarked(before.tools))
    if not plan.plain and _marked([part for message in before.messages for part in message.parts]):
        plan.change(messages=[replace(m, parts=_unmarked(m.parts)) if _marked(m.parts) else m for m in before.messages])
    if plan.request is not before:
        ctx.notes.add("cache_control", "dropped", "the target takes no cache marks")


def _marked(nodes: list[Any]) -> bool:
    for node in nodes:
        if node.cache is not None:
            return True
        if type(node) is ToolResult:
            for inner in node.parts:
                if inner.cache is not None:
                    return True
    return False


def _unmarked(nodes: list[Any]) -> list[Any]:
    return [
        replace(node, cache=None, parts=_unmarked(node.parts))
        if type(node) is ToolResult
        else replace(node, cache=None)
        for node in nodes
    ]
