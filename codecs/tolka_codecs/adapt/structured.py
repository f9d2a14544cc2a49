"""Structured output on a target that cannot be trusted with it, or not together with tools."""

import re

import msgspec
from msgspec.structs import replace

from tolka_codecs.adapt import hidden_tool
from tolka_codecs.adapt.prompted import compact
from tolka_codecs.adapt.rewriter import NOT_JSON, Rewriter, read_json, text_of
from tolka_codecs.adapt.schemas.document import ANY_OBJECT, BadSchema
from tolka_codecs.adapt.schemas.grammar import GRAMMARS, assemble
from tolka_codecs.adapt.schemas.validation import VALIDATORS, Validator
from tolka_codecs.adapt.second_try import grammar_may_lapse, with_complaint, with_grammar_in_force
from tolka_codecs.adapt.step import BadOutput, Plan
from tolka_codecs.context import Context
from tolka_codecs.model import (
    Delta,
    Event,
    Message,
    Output,
    PartEnd,
    PartStart,
    Refusal,
    Stopped,
    Text,
    ToolCall,
    ToolChoice,
)

_FENCED = re.compile(r"```(?:json)?(.*)```", re.S)


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    if (output := request.output) is None:
        return
    beside_tools = bool(request.tools or request.hosted_tools)
    native = (
        profile.structured == "native"
        and (not beside_tools or (profile.tools and profile.structured_with_tools))
        and (output.schema is not None or profile.json_mode != "none")
    )
    if request.tool_choice and request.tool_choice.mode == "required":
        # The reply is a call, so there is no answer to constrain.
        if not (native and profile.tool_choice and (output.schema or profile.json_mode == "free")):
            plan.change(output=None)
        return
    try:
        if not native:
            _emulate(plan, ctx, output)
        elif profile.needs_mending:
            _check(plan, ctx, output, constrained=True)
    except BadSchema as problem:
        raise problem.at("") from None
    if native and output.schema is None and profile.json_mode == "named" and not _names_json(request.messages):
        ctx.notes.add("response_format", "emulated", "the target needs the prompt to ask for JSON, so it does")
        plan.instruct(instruction(output))


def _names_json(messages: list[Message]) -> bool:
    return any(type(part) is Text and "json" in part.text.lower() for message in messages for part in message.parts)


def _emulate(plan: Plan, ctx: Context, output: Output) -> None:
    request, profile = plan.request, ctx.profile
    if request.tools and not profile.tools:
        # The answer becomes one arm of the grammar that stands in for tools.
        how = "one choice in the grammar for calls"
        _check(plan, ctx, output, constrained=profile.structured != "tool")
    elif profile.structured != "grammar" and profile.tools and profile.tool_choice and not request.completion:
        how = "a hidden tool"
        _check(plan, ctx, output, constrained=True)
        hidden_tool.add(plan, ctx, output)
    elif request.tools or profile.structured != "grammar":
        # A grammar would keep the model from calling, so it is kept for the second try.
        how = "an instruction"
        _check(plan, ctx, output, constrained=False)
        plan.instruct(instruction(output))
        plan.change(output=None)
    else:
        how = "a grammar"
        _check(plan, ctx, output, constrained=True)
        _constrain(plan, ctx, output)
    ctx.notes.add("response_format", "emulated", f"asked for through {how}, and validated")


def _constrain(plan: Plan, ctx: Context, output: Output) -> None:
    if output.schema is None:
        return
    grammar = GRAMMARS[output.schema]
    plan.change(output=replace(output, schema=assemble(msgspec.json.decode(grammar.body), [grammar])))
    completion = plan.request.completion
    if not ctx.strict and (completion is None or completion.templated):
        plan.instruct(instruction(output))


def instruction(output: Output) -> str:
    """A grammar only constrains: the model learns what the fields mean from this."""
    if output.schema is None:
        return "Give your final answer as a JSON object, and nothing else."
    purpose = f" {output.description}" if output.description else ""
    return f"Give your final answer as JSON that fits this schema, and nothing else.{purpose}\n{compact(output.schema)}"


def _check(plan: Plan, ctx: Context, output: Output, *, constrained: bool) -> None:
    validator = VALIDATORS[output.schema or ANY_OBJECT]
    plan.for_each_choice(lambda: _Conforming(plan, ctx, validator, constrained))


class _Conforming(Rewriter):
    """Text streams once it is plainly JSON under constraint. Other text waits, so it can be asked for again."""

    def __init__(self, plan: Plan, ctx: Context, validator: Validator, constrained: bool) -> None:
        self._original = plan.original
        self._ctx = ctx
        self._problem = validator.problem
        self._constrained = constrained
        self._text: list[Event] = []
        # `None` until the first character that is not a space.
        self._streaming: bool | None = None
        self._excused = False

    def start(self, event: PartStart) -> None:
        if self.open in (ToolCall, Refusal) and not self._excused:
            self._excused = True
            self._settle_text_beside_calls()
        self._pass(event)

    def delta(self, event: Delta) -> None:
        if self.open is Text and self._streaming is None and (text := event.text.lstrip()):
            in_force = self._constrained and (self.thought or not grammar_may_lapse(self._original, self._ctx))
            self._streaming = in_force and text[0] in "{["
            self.out += self._text if self._streaming else ()
        self._pass(event)

    def end(self, event: PartEnd) -> None:
        self._pass(event)

    def stop(self, event: Stopped) -> None:
        if event.stop.reason in ("length", "filtered", "stop_sequence"):
            self.out += () if self._streaming else self._text
        elif self._excused and not self._streaming:
            self._settle_text_beside_calls()
        else:
            self._require_conformance()
        self.out.append(event)

    def _pass(self, event: Event) -> None:
        if self.open is Text:
            self._text.append(event)
        if self.open is not Text or self._streaming:
            self.out.append(event)

    def _settle_text_beside_calls(self) -> None:
        """Clients parse any content as the answer, even beside calls."""
        if self._streaming:
            return
        text = text_of(self._text)
        if self._ctx.strict or ((value := read_json(text)) is not NOT_JSON and not self._problem(value)):
            self.out += self._text
        elif text.strip():
            self._ctx.notes.add("reply.content", "dropped", "text beside the calls did not fit the schema")
        self._text, self._streaming = [], None

    def _require_conformance(self) -> None:
        ctx, text = self._ctx, text_of(self._text)
        fenced = None if self._streaming or ctx.strict else _FENCED.fullmatch(text.strip())
        value = read_json(fenced[1] if fenced else text)
        problem = "it is not JSON" if value is NOT_JSON else self._problem(value)
        if problem is None and fenced:
            ctx.notes.add("reply.content", "repaired", "a code fence around the JSON was removed")
            self.whole(Text(""), fenced[1].strip())
        elif problem is None:
            self.out += () if self._streaming else self._text
        else:
            retry = with_grammar_in_force(
                self._original,
                ctx,
                thought_then_wrote=self.thought and bool(text.strip()),
                ignored=self._constrained and value is NOT_JSON,
            )
            if retry.tools:
                # The model has chosen to answer, and without tools the answer can be constrained.
                retry = replace(retry, tool_choice=ToolChoice("none"))
            retry = retry if value is NOT_JSON else with_complaint(retry, problem)
            raise BadOutput(f"The answer of {ctx.model} does not fit the requested format: {problem}.", retry)
