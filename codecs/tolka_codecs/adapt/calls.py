"""Holds a reply's tool calls to what the caller asked for."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from tolka_codecs.adapt.rewriter import Rewriter, read_json, text_of
from tolka_codecs.adapt.schemas.coercion import coerce
from tolka_codecs.adapt.schemas.document import NO_PARAMETERS, BadSchema
from tolka_codecs.adapt.schemas.validation import VALIDATORS, Validator
from tolka_codecs.adapt.second_try import with_complaint, with_grammar_in_force
from tolka_codecs.adapt.step import BadOutput
from tolka_codecs.context import Context
from tolka_codecs.model import (
    ChatRequest,
    Delta,
    End,
    Event,
    PartEnd,
    PartStart,
    Refusal,
    Stopped,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
)

# Tokens that a model may spend on tags and channel markers, which reach nobody.
UNSEEN_TOKENS = 32


@dataclass(slots=True)
class Rules:
    tools: dict[str, Tool]
    # The names of those whose arguments must fit their schema.
    validated: Collection[str] = ()
    must_call: bool = False
    # It is the gateway that makes the model call, and not the provider.
    forced: bool = False
    # No other tool may be called.
    closed: bool = False
    only_first: bool = False
    # Calls are written as JSON text, under a grammar where there is one.
    enveloped: bool = False


def validator_of(tool: Tool) -> Validator:
    try:
        return VALIDATORS[tool.schema or NO_PARAMETERS]
    except BadSchema as problem:
        raise problem.at(tool.name) from None


class CheckedCalls(Rewriter):
    """A call that may need mending or asking for again waits until it is complete. One under a grammar streams."""

    _name = ""
    _calls = 0
    _bytes = 0
    _wrote = _refused = _ended_by_itself = False
    _fault: tuple[str, str] | None = None

    def __init__(self, original: ChatRequest, ctx: Context, rules: Rules) -> None:
        self._original = original
        self._ctx = ctx
        self._rules = rules
        self._waiting: list[Event] = []
        # The open call's events, and how many of them have gone out.
        self._call: list[Event] = []
        self._sent = 0

    def feed(self, events: list[Event]) -> list[Event]:
        out = super().feed(events)
        if self._call and self._streams() and self._wanted() and not self._fault:
            out += self._waiting + self._call[self._sent :]
            self._waiting, self._sent = [], len(self._call)
        return out

    def start(self, event: PartStart) -> None:
        if type(event.part) is not ToolCall:
            self._refused |= self.open is Refusal
            self._pass(event)
            return
        self._name, self._call, self._sent = event.part.name, [event], 0
        self._calls += 1
        if self._rules.closed and self._name not in self._rules.tools and self._wanted():
            raise self._failure("it called a tool that `tool_choice` rules out", self._original)

    def delta(self, event: Delta) -> None:
        if self.open is ToolCall:
            self._call.append(event)
            return
        self._bytes += len(event.text.encode())
        if not self._wrote and self.open is Text:
            self._wrote = not event.text.isspace()
        self._pass(event)

    def end(self, event: PartEnd) -> None:
        if self.open is not ToolCall:
            self._pass(event)
            return
        call, self._call = self._call, []
        if not self._wanted():
            self._ctx.notes.add("reply.tool_calls", "repaired", "calls after the first were left out")
            return
        arguments = text_of(call)
        if not self._sent and (mended := self._mended(arguments)):
            arguments, call = mended, [call[0], Delta(mended)]
        if not self._fault and (problem := self._problem(arguments)):
            self._fault = self._name, problem
        # A later call may yet fail, and the reply can be asked for again only if none has gone out.
        waits = not self._sent and (self._waiting or self._rules.validated or self._fault)
        (self._waiting if waits else self.out).extend([*call[self._sent :], event])

    def stop(self, event: Stopped) -> None:
        reason = event.stop.reason
        if reason not in ("length", "filtered", "other"):
            if self._fault:
                raise self._bad_arguments(*self._fault)
            if self._rules.must_call and not self._calls and not self._refused:
                raise self._failure("it made no call, though one is required", self._constrained(ignored=True))
        self._ended_by_itself = reason == "end"
        if self._calls and reason == "end":
            event = replace(event, stop=replace(event.stop, reason="tool_calls"))
        self.out += *self._waiting, event

    def finish(self, event: End) -> None:
        if self._ended_by_itself and not self._calls and self._swallowed(event):
            raise self._failure("it began a tool call that is malformed or names no declared tool", self._original)
        self.out.append(event)

    def _pass(self, event: Event) -> None:
        waits = self._waiting or (self.open is Text and self._rules.forced and not self._calls)
        (self._waiting if waits else self.out).append(event)

    def _streams(self) -> bool:
        rules = self._rules
        return rules.enveloped or not (self._name in rules.validated or self._ctx.profile.needs_mending)

    def _wanted(self) -> bool:
        return self._calls == 1 or not self._rules.only_first

    def _mended(self, arguments: str) -> str | None:
        ctx, tool = self._ctx, self._rules.tools.get(self._name)
        if (
            tool is None
            or tool.schema is None
            or ctx.strict
            or not (ctx.profile.needs_mending or self._rules.enveloped)
        ):
            return None
        if mended := coerce(arguments, tool.schema):
            ctx.notes.add("reply.tool_calls[].arguments", "repaired", "values were converted to the schema's types")
        return mended

    def _problem(self, arguments: str) -> str | None:
        validated = self._name in self._rules.validated
        if not validated and not self._rules.enveloped:
            return None
        if type(value := read_json(arguments)) is not dict:
            return "they are not a JSON object"
        return validator_of(self._rules.tools[self._name]).problem(value) if validated else None

    def _swallowed(self, event: End) -> bool:
        """A provider's parser drops a call that it cannot read. A token is at least a byte, so the count betrays it."""
        rules, usage = self._rules, event.usage
        if not self._ctx.profile.needs_mending or not rules.tools or rules.enveloped or usage.estimated:
            return False
        if self.thought and not self._wrote and not self._original.stop:
            return True
        stop = max((len(each.encode()) for each in self._original.stop or ()), default=0)
        unseen = UNSEEN_TOKENS if self._wrote or self.thought else 1
        return (usage.output or 0) - (usage.reasoning or 0) > self._bytes + stop + unseen

    def _constrained(self, *, ignored: bool) -> ChatRequest:
        wrote = self.thought and bool(self._wrote or self._calls)
        return with_grammar_in_force(self._original, self._ctx, thought_then_wrote=wrote, ignored=ignored)

    def _bad_arguments(self, name: str, problem: str) -> BadOutput:
        retry = self._constrained(ignored=False)
        if any(tool.name == name for tool in retry.tools or ()):
            retry = replace(retry, tool_choice=ToolChoice("required", (name,)))
        # A grammar is news to a model that had none, and one that had it needs to be told more.
        retry = with_complaint(retry, problem) if self._rules.enveloped or self._ctx.profile.tool_choice else retry
        return self._failure(f"the arguments for `{name}` do not fit its schema: {problem}", retry)

    def _failure(self, what: str, retry: ChatRequest) -> BadOutput:
        return BadOutput(f"The reply of {self._ctx.model} is unusable: {what}.", retry)
