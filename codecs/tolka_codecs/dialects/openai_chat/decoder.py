"""Reads chat and text completions, streamed or whole."""

from typing import Any

import msgspec

from tolka_codecs.context import Context
from tolka_codecs.dialects.openai_chat import answers
from tolka_codecs.dialects.openai_chat.errors import classify
from tolka_codecs.dialects.openai_chat.parts import DIALECT
from tolka_codecs.framing.sse import SseFramer
from tolka_codecs.model import (
    Carried,
    Foreign,
    ForeignFrame,
    GatewayError,
    Logprob,
    Stop,
    StopReason,
    ToolCall,
    Usage,
)
from tolka_codecs.protocols import Decoder
from tolka_codecs.wire import Parser, extra_of

_REASONS: dict[str, StopReason] = {
    "stop": "end",
    "eos": "end",
    "length": "length",
    "model_length": "length",
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    "content_filter": "filtered",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_parse = Parser(answers.Answer).parse


class ChatDecoder(Decoder[bytes]):
    def __init__(self, ctx: Context, choices: int) -> None:
        super().__init__(ctx, SseFramer())
        self._choices = choices
        self._fields: dict[tuple[str, ...], Carried] = {}
        # By choice and the provider's index, the id of the call that is being written there, and a key for it.
        self._calls: dict[tuple[int, int | None], tuple[str | None, object]] = {}
        self._custom: dict[object, tuple[int, dict[str, Any]]] = {}

    def frame(self, frame: bytes) -> None:
        if frame == b"[DONE]":
            self._end(None)
        else:
            self._answer(_parse(frame))

    def body(self, body: bytes) -> None:
        answer = _parse(body)
        self._answer(answer)
        if answer.choices:
            self._end(body)

    def at_eof(self) -> None:
        if self.out.stopped:
            self._end(None)

    def _answer(self, answer: answers.Answer) -> None:
        if answer.error:
            raise classify(answer.error)
        last = answer.usage is not None
        if answer.usage is not None:
            self.out.count(_usage(answer.usage))
        for choice in answer.choices or ():
            index = choice.index
            if not 0 <= index < self._choices:
                raise GatewayError("bad_upstream", "The provider sent a choice that was not asked for.")
            logprobs = None if choice.logprobs is None else _logprobs(choice.logprobs)
            said = choice.delta or choice.message
            kept = self._said(said, index, logprobs, said is choice.message) if said is not None else []
            if choice.text:
                self.out.text(choice.text, index, logprobs)
            if choice.finish_reason or choice.message or choice.error:
                last = True
                self._stop(choice, kept)
        if last or answer.rest:
            self._fields.update((field.path, field) for field in answer.leftovers())

    def _said(self, said: answers.Said, index: int, logprobs: list[Logprob] | None, whole: bool) -> list[Carried]:
        out, content = self.out, said.content
        if reasoning := said.reasoning_content or said.reasoning or said.thinking:
            out.reasoning(reasoning, index, None if content else logprobs)
        if type(content) is list:
            self._pieces(content, index)
        elif content:
            out.text(content, index, logprobs)  # type: ignore[arg-type]
        if said.refusal:
            out.refusal(said.refusal, index)
        if said.tool_calls or said.function_call:
            for call in said.tool_calls or [answers.Call(function=said.function_call)]:
                self._call(call, index, whole)
        if not (said.rest or said.annotations or said.reasoning_details):
            return []
        fields = {"annotations": said.annotations, "reasoning_details": said.reasoning_details, **(said.rest or {})}
        fields = {name: value for name, value in fields.items() if value is not None}
        if whole:
            return [Carried(("message", name), value) for name, value in fields.items()]
        if fields:
            out.foreign(ForeignFrame(DIALECT, "delta", {"index": index, "finish_reason": None, "delta": fields}))
        return []

    def _pieces(self, pieces: list[answers.Piece], index: int) -> None:
        for piece in pieces:
            thought = piece.thinking if isinstance(piece.thinking, str) else "".join(p.text for p in piece.thinking)
            if thought:
                self.out.reasoning(thought, index)
            if piece.text:
                self.out.text(piece.text, index)

    def _call(self, call: answers.Call, index: int, whole: bool) -> None:
        function = call.function or answers.Function()
        arguments = function.arguments or ""
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        known_id, key = self._calls.get((index, call.index), (None, None))
        # Some servers give every call the index 0, or none, and some repeat the id or the name with each piece.
        another = call.id != known_id if call.id and known_id else bool(function.name) and not known_id
        if whole or key is None or (another and (function.name or call.custom)):
            key = object()
            self._calls[index, call.index] = call.id, key
            if call.custom is not None:
                self._custom[key] = index, {"id": call.id, "type": "custom", "custom": call.custom}
            elif not function.name:
                raise GatewayError("bad_upstream", "The provider began a tool call without a name.")
            else:
                extra = extra_of(DIALECT, call.leftovers() + function.leftovers("function"))
                self.out.call(key, ToolCall(call.id or "", function.name, text, extra=extra), index)
        elif key in self._custom:
            custom = self._custom[key][1]["custom"]
            custom["input"] = custom.get("input", "") + (call.custom or {}).get("input", "")
        else:
            self.out.arguments(key, text, index)

    def _stop(self, choice: answers.Choice, kept: list[Carried]) -> None:
        raw = choice.finish_reason or "stop"
        if choice.error or raw in _BROKEN_OFF:
            raise classify(choice.error or f"The provider broke its reply off ({raw}).")
        for key in [key for key, (index, _) in self._custom.items() if index == choice.index]:
            self.out.whole(Foreign(DIALECT, self._custom.pop(key)[1], required=True), choice.index)
        stop = Stop(_REASONS.get(raw, "other"), raw)
        if stop.reason == "other":
            self.ctx.notes.add("finish_reason", "changed", f"the provider's own was {raw[:40]!r}")
        elif stop.reason == "end" and type(choice.stop_reason) is str:
            stop = Stop("stop_sequence", raw, choice.stop_reason)
        self.out.stop(stop, choice.index, extra_of(DIALECT, kept + choice.leftovers()))

    def _end(self, raw: bytes | None) -> None:
        if self._choices > 1 and self.out.choices < self._choices:
            problem = (
                f"it gave {self.out.choices} of {self._choices} choices. Set `profile: {{choices: false}}` for it."
            )
            raise self.ctx.unsupported("n", problem)
        self.out.end(raw, extra_of(DIALECT, self._fields.values()))


def _usage(tokens: answers.Tokens) -> Usage:
    read, written = tokens.prompt_tokens_details, tokens.completion_tokens_details
    output, reasoning = tokens.completion_tokens, written.reasoning_tokens if written else None
    # Gemini and xAI count thinking in the total alone.
    if output is not None and tokens.prompt_tokens is not None:
        hidden = max(0, (tokens.total_tokens or 0) - tokens.prompt_tokens - output)
        output, reasoning = output + hidden, reasoning or hidden or reasoning
    fields = tokens.leftovers()
    fields += read.leftovers("prompt_tokens_details") if read else ()
    fields += written.leftovers("completion_tokens_details") if written else ()
    cached, stored = (read.cached_tokens, read.cache_write_tokens) if read else (None, None)
    return Usage(tokens.prompt_tokens, output, cached, stored, reasoning, extra=extra_of(DIALECT, fields))


def _logprobs(given: answers.Logprobs) -> list[Logprob] | None:
    if not given.tokens:
        return given.content
    tops = given.top_logprobs or [None] * len(given.tokens)
    return [
        Logprob(token, logprob or 0, None, [Logprob(*pair) for pair in (top or {}).items()])
        for token, logprob, top in zip(given.tokens, given.token_logprobs or (), tops, strict=False)
    ]
