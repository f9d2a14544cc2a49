"""Structured output as a call to a tool that the caller never sees."""

from contextlib import suppress

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tolka_codecs.adapt.rewriter import Rewriter, text_of
from tolka_codecs.adapt.schemas.document import ANY_OBJECT, parse
from tolka_codecs.adapt.schemas.inlining import inline
from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Delta, Event, Output, PartEnd, PartStart, Stop, Stopped, Text, Tool, ToolCall, ToolChoice
from tolka_codecs.protocols import PARSE_ERRORS

NAME = "final_answer"


def add(plan: Plan, ctx: Context, output: Output) -> None:
    request = plan.request
    tools, choice = request.tools or [], request.tool_choice or ToolChoice("auto")
    name, taken = NAME, {tool.name for tool in tools}
    while name in taken:
        name += "_"
    schema = output.schema or ANY_OBJECT
    # Arguments are always an object.
    wrapped = parse(schema).get("type") != "object"
    if wrapped:
        schema = msgspec.json.encode({"type": "object", "properties": {"value": inline(schema)}, "required": ["value"]})
    description = f"Call this once to give your final answer. {output.description or ''}".rstrip()
    if choice.mode == "none" or not (tools or request.hosted_tools):
        names: tuple[str, ...] | None = (name,)
    else:
        names = None if choice.names is None else (*choice.names, name)
    plan.change(output=None, tools=[*tools, Tool(name, description, schema)], tool_choice=ToolChoice("required", names))
    plan.for_each_choice(lambda: _AsText(ctx, name, wrapped))


class _Wrapper(msgspec.Struct):
    value: Raw


class _AsText(Rewriter):
    """The model's own text waits: it is the answer only if the hidden call never comes."""

    def __init__(self, ctx: Context, name: str, wrapped: bool) -> None:
        self._ctx = ctx
        self._name = name
        self._wrapped = wrapped
        self._answered = self._called = False
        self._other_text: list[Event] = []
        self._arguments: list[Event] = []
        # Where the events of the open part go, if not out.
        self._sink: list[Event] | None = None

    def start(self, event: PartStart) -> None:
        part = event.part
        hidden = type(part) is ToolCall and part.name == self._name
        if hidden and not self._answered:
            self._answered = True
            self._sink = self._arguments if self._wrapped else None
            self.out.append(PartStart(Text("", seal=part.seal)))
        else:
            self._sink = [] if hidden else self._other_text if type(part) is Text else None
            self._called |= type(part) is ToolCall and not hidden
            if hidden:
                self._ctx.notes.add("reply.content", "dropped", "the model gave more than one answer")
            self._pass(event)

    def delta(self, event: Delta) -> None:
        self._pass(event)

    def end(self, event: PartEnd) -> None:
        if self._sink is not self._arguments:
            self._pass(event)
            return
        text = text_of(self._arguments)
        with suppress(*PARSE_ERRORS):
            text = str(msgspec.json.decode(text, type=_Wrapper).value, "utf-8")
        self.out += Delta(text), event

    def stop(self, event: Stopped) -> None:
        if not self._answered or self._ctx.strict:
            self.out += self._other_text
        elif text_of(self._other_text).strip():
            self._ctx.notes.add("reply.content", "dropped", "text beside the answer did not fit the schema")
        if event.stop.reason == "tool_calls" and not self._called:
            event = replace(event, stop=Stop("end"))
        self.out.append(event)

    def _pass(self, event: Event) -> None:
        (self.out if self._sink is None else self._sink).append(event)
