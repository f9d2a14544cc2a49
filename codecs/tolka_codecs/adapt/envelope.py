"""Calls as constrained JSON text: `{"name": ..., "arguments": ...}`, or `{"answer": ...}` for no call."""

import re
from collections.abc import Callable

from msgspec import Raw

from tolka_codecs.adapt.rewriter import NOT_JSON, Rewriter, read_json, text_of
from tolka_codecs.adapt.schemas.document import ANY_OBJECT, NO_PARAMETERS, BadSchema, Node
from tolka_codecs.adapt.schemas.grammar import GRAMMARS, Grammar, assemble
from tolka_codecs.adapt.second_try import grammar_may_lapse
from tolka_codecs.adapt.step import BadOutput, Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Delta, Event, Output, PartEnd, PartStart, Stopped, Text, Tool, ToolCall

_HEAD = re.compile(
    r'\s*\{\s*(?:"name"\s*:\s*("(?:[^"\\]|\\.)*+")\s*,\s*"arguments"\s*:\s*(?=\{)|"answer"\s*:\s*(?=\S))'
)
_MAX_HEAD_PIECES = 512
# As much of a string as can be decoded now: an escape, or a surrogate pair, may be cut in two.
_DECODABLE = re.compile(r'(?:[^"\\]+|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*+', re.S)
_LONGEST_ESCAPE = 12


def require(plan: Plan, ctx: Context, tools: list[Tool], *, may_answer: bool) -> None:
    output = plan.request.output
    answer = None if not may_answer else b'{"type":"string"}' if output is None else output.schema or ANY_OBJECT
    constrained = ctx.profile.structured != "tool"
    plan.change(output=Output(_schema(tools, answer), "reply") if constrained else None)
    names = {tool.name for tool in tools}
    may_lapse = grammar_may_lapse(plan.request, ctx)

    def in_force(thought: bool) -> bool:
        return constrained and (thought or not may_lapse)

    plan.for_each_choice(lambda: _Unwrap(ctx, names, in_force, answer_is_text=output is None))


def _schema(tools: list[Tool], answer: bytes | None) -> bytes | None:
    grammars = {tool.name: _grammar(tool.schema or NO_PARAMETERS, tool.name) for tool in tools}
    answers = [] if answer is None else [_grammar(answer, "")]
    options = [_object(name={"const": name}, arguments=grammar.body) for name, grammar in grammars.items()]
    options += [_object(answer=grammar.body) for grammar in answers]
    if text := assemble(_one_of(options), [*grammars.values(), *answers]):
        return text
    # Too large for a grammar, so only the names are constrained.
    options = [_object(name={"enum": list(grammars)}, arguments={"type": "object"}), *options[len(grammars) :]]
    return assemble(_one_of(options), [*answers, Grammar(Raw(), {}, sum(len(name) + 16 for name in grammars))])


def _grammar(schema: bytes, owner: str) -> Grammar:
    try:
        return GRAMMARS[schema]
    except BadSchema as problem:
        raise problem.at(owner) from None


def _object(**properties: object) -> Node:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _one_of(options: list[Node]) -> Node:
    return options[0] if len(options) == 1 else {"anyOf": options}


class _Unwrap(Rewriter):
    """Streams what is inside the envelope. Text that is no envelope passes, and so do the provider's own calls."""

    def __init__(self, ctx: Context, names: set[str], in_force: Callable[[bool], bool], answer_is_text: bool) -> None:
        self._ctx = ctx
        self._names = names
        self._in_force = in_force
        self._answer_is_text = answer_is_text
        self._held: list[Event] = []
        self._inside: _Value | _String | None = None

    def start(self, event: PartStart) -> None:
        (self._held if self.open is Text else self.out).append(event)

    def delta(self, event: Delta) -> None:
        if self.open is not Text:
            self.out.append(event)
        elif self._inside is not None:
            self._write(self._inside.feed(event.text), event)
        else:
            self._held.append(event)
            if len(self._held) < _MAX_HEAD_PIECES:
                text = text_of(self._held)
                if text.lstrip()[:1] not in "{":
                    self._give_up()
                elif self._in_force(self.thought):
                    self._open(text)

    def end(self, event: PartEnd) -> None:
        if self.open is Text and self._inside is None and read_json(text := text_of(self._held)) is not NOT_JSON:
            self._open(text)
        if self.open is not Text:
            self.out.append(event)
        elif self._inside is None:
            self._held.append(event)
        else:
            self._write(self._inside.close(), Delta(""))
            self.out.append(event)
            self.aside = True

    def stop(self, event: Stopped) -> None:
        # The first few characters of an envelope are of no use to anyone.
        if event.stop.reason != "length" or not self._in_force(self.thought):
            self._give_up()
        self.out.append(event)

    def _open(self, text: str) -> None:
        if (head := _HEAD.match(text)) is None:
            return
        body = text[head.end() :]
        if head[1] is None:
            self.out.append(PartStart(Text("")))
            quoted = self._answer_is_text and body[0] == '"'
            self._inside, body = (_String(), body[1:]) if quoted else (_Value(), body)
        elif (name := read_json(head[1])) in self._names:
            self.out.append(PartStart(ToolCall(f"call_{self._ctx.id}_e", name, "")))
            self._inside = _Value()
        else:
            return
        last, self._held = self._held[-1], []
        self._write(self._inside.feed(body), last)

    def _write(self, text: str, source: Event) -> None:
        if text:
            self.out.append(Delta(text, 0, getattr(source, "logprobs", None)))

    def _give_up(self) -> None:
        self.out += self._held
        self.aside = True


class _Value:
    """JSON that passes as it is, but for the last brace, which may be the envelope's own."""

    def __init__(self) -> None:
        self._passed: list[str] = []
        self._tail: list[str] = []

    def feed(self, text: str) -> str:
        self._tail.append(text)
        if text.isspace():
            return ""
        text = "".join(self._tail)
        passed = text.rstrip().removesuffix("}").rstrip()
        self._passed.append(passed)
        self._tail = [text[len(passed) :]]
        return passed

    def close(self) -> str:
        return "".join(self._tail) if read_json("".join(self._passed)) is NOT_JSON else ""


class _String:
    """The inside of a JSON string, decoded as it comes."""

    def __init__(self) -> None:
        self._pending = ""

    def feed(self, text: str) -> str:
        if self._pending.startswith('"'):
            return ""
        text = self._pending + text
        ready = _DECODABLE.match(text)
        assert ready is not None
        self._pending = text[ready.end() :]
        decoded = read_json(f'"{ready[0]}"')
        if decoded is NOT_JSON or (len(self._pending) > _LONGEST_ESCAPE and self._pending[0] != '"'):
            raise BadOutput("The model's answer holds an escape that is not valid JSON.")
        return str(decoded)

    def close(self) -> str:
        return ""
