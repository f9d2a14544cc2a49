"""Aliases for the tool names and call ids that a target would refuse.

An alias is a hash of the original, so it is the same on every turn and in every worker, with nothing stored.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Container, Iterator
from itertools import count

from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Event, Message, Part, PartStart, ToolCall, ToolResult

# Mistral takes exactly this many letters and digits as an id.
_HASH_LENGTH = 9
# Most providers take no longer a name.
_NAME_LENGTH = 64


def fit(plan: Plan, ctx: Context) -> None:
    """Runs last, so that it sees the tools that other adaptations add, and is the first to be undone."""
    profile, request = ctx.profile, plan.request
    if profile.tool_name_pattern is None and profile.call_id_pattern is None:
        return
    calls = [part for message in request.messages for part in message.parts if type(part) is ToolCall]
    if profile.tool_name_pattern is not None and (calls or request.tools):
        names = {tool.name for tool in request.tools or ()} | {call.name for call in calls}
        _fit_names(plan, names, profile.tool_name_pattern, ctx)
    if profile.call_id_pattern is not None and calls:
        _fit_ids(plan, {call.id for call in calls}, len(calls), profile.call_id_pattern, ctx)


def _fit_names(plan: Plan, names: set[str], pattern: str, ctx: Context) -> None:
    fits = re.compile(pattern).fullmatch
    aliases: dict[str, str] = {}
    for name in sorted(name for name in names if not fits(name)):
        stem = re.sub(r"[^A-Za-z0-9_]", "_", name)[: _NAME_LENGTH - _HASH_LENGTH - 2]
        aliases[name] = _alias(name, stem, pattern, names, ctx)
        names.add(aliases[name])
    if not aliases:
        return
    ctx.notes.add("tools[].name", "emulated", "the target sees an alias for each name that it would refuse")

    def renamed(part: Part) -> Part:
        if isinstance(part, ToolCall | ToolResult) and part.name in aliases:
            return replace(part, name=aliases[part.name])
        return part

    request, choice = plan.request, plan.request.tool_choice
    if choice and choice.names:
        choice = replace(choice, names=tuple(aliases.get(name, name) for name in choice.names))
    tools = [replace(tool, name=aliases.get(tool.name, tool.name)) for tool in request.tools or ()]
    plan.change(messages=_rewritten(request, renamed), tools=tools or None, tool_choice=choice)
    plan.undo_with(_RealNames({alias: name for name, alias in aliases.items()}))


def _fit_ids(plan: Plan, ids: set[str], calls: int, pattern: str, ctx: Context) -> None:
    """Some servers number their calls afresh in each turn, but a target that checks ids wants each only once."""
    fits = re.compile(pattern).fullmatch
    if len(ids) == calls and all(map(fits, ids)):
        return
    ctx.notes.add("tool_calls[].id", "emulated", "the target sees an alias for each id that it would refuse")
    latest: dict[str, str] = {}

    def renamed(part: Part) -> Part:
        if type(part) is ToolResult:
            return replace(part, call_id=latest.get(part.call_id, part.call_id))
        if type(part) is not ToolCall:
            return part
        if part.id in latest or not fits(part.id):
            latest[part.id] = _alias(latest.get(part.id, part.id), "call", pattern, ids, ctx)
            ids.add(latest[part.id])
        return replace(part, id=latest.setdefault(part.id, part.id))

    plan.change(messages=_rewritten(plan.request, renamed))


def _alias(original: str, stem: str, pattern: str, taken: Container[str], ctx: Context) -> str:
    for digest in _digests(original):
        forms = (f"{stem}_{digest}", f"t{stem}_{digest}", digest)
        alias = next((form for form in forms if re.fullmatch(pattern, form)), None)
        if alias is None:
            break
        if alias not in taken:
            return alias
    raise ctx.unsupported("tools", f"a tool's name or a call's id does not match {pattern}, and no alias would.")


def _digests(original: str) -> Iterator[str]:
    for salt in count():
        digest = hashlib.sha256(f"{salt}:{original}".encode()).digest()
        yield base64.b32encode(digest[:10]).decode()[:_HASH_LENGTH].lower()


def _rewritten(request: ChatRequest, rewrite: Callable[[Part], Part]) -> list[Message]:
    return [Message(message.role, [*map(rewrite, message.parts)], message.extra) for message in request.messages]


class _RealNames:
    def __init__(self, names: dict[str, str]) -> None:
        self._names = names

    def feed(self, events: list[Event]) -> list[Event]:
        for event in events:
            if type(event) is PartStart and type(event.part) is ToolCall and event.part.name in self._names:
                event.part = replace(event.part, name=self._names[event.part.name])
        return events
