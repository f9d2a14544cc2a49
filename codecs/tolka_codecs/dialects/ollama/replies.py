"""Writes the replies of `/api/chat` and `/api/generate`, whole or a line at a time."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.ollama.parts import DIALECT, encode_call
from tolka_codecs.framing import ndjson
from tolka_codecs.model import (
    Delta,
    End,
    Event,
    GatewayError,
    Logprob,
    Part,
    PartEnd,
    PartStart,
    Reasoning,
    Refusal,
    Reply,
    Stop,
    Stopped,
    Text,
    Timings,
    ToolCall,
    Usage,
)
from tolka_codecs.wire import present

_encode = msgspec.json.Encoder().encode
# Ollama has no word for a filtered reply, which must not pass for a finished one.
_DONE_REASONS = {"length": "length", "filtered": "content_filter"}
_NO_TIMINGS = Timings()


class Writer:
    """The two endpoints differ only in where the words stand."""

    __slots__ = ("_head", "chat", "ctx")

    def __init__(self, ctx: ReplyContext, chat: bool) -> None:
        self.ctx = ctx
        self.chat = chat
        self._head = {"model": ctx.model, "created_at": datetime.fromtimestamp(ctx.created, UTC)}

    def line(self, said: dict[str, Any], logprobs: list[Logprob] | None = None) -> dict[str, Any]:
        """`said` has fields of a message, which come last."""
        node = {**self._head, "done": False}
        if logprobs:
            node["logprobs"] = [*map(_encode_logprob, logprobs)]
        if self.chat:
            node["message"] = {"role": "assistant", "content": "", **said}
        else:
            node["response"] = said.get("content", "")
            if "thinking" in said:
                node["thinking"] = said["thinking"]
        return node

    def finish(self, node: dict[str, Any], stop: Stop, usage: Usage) -> dict[str, Any]:
        node["done"], node["done_reason"] = True, _DONE_REASONS.get(stop.reason, "stop")
        node["prompt_eval_count"], node["eval_count"] = usage.input or 0, usage.output or 0
        # Where the provider times nothing, the wait for the first token counts as reading the prompt.
        total, first = int((self.ctx.seconds or 0) * 1e9), int((self.ctx.first_token_seconds or 0) * 1e9)
        timings = usage.timings or _NO_TIMINGS
        node["total_duration"] = max(total, timings.total or 0)
        node["load_duration"] = timings.load or 0
        node["prompt_eval_duration"] = timings.prompt or first
        node["eval_duration"] = timings.output or max(total - first, 0)
        return node

    def whole(self, reply: Reply) -> dict[str, Any]:
        choice, said = reply.choices[0], dict[str, Any]()
        for part in choice.parts:
            if isinstance(part, Text | Reasoning | Refusal):
                said[_field(part)] = said.get(_field(part), "") + part.text
            elif self.chat and isinstance(part, ToolCall):
                calls = said.setdefault("tool_calls", [])
                calls.append(encode_call(part, self.ctx.notes, len(calls)))
            else:
                self.ctx.leave_out(part)
        return merge(self.finish(self.line(said, choice.logprobs), choice.stop, reply.usage), reply.extra, DIALECT)


class LineStream:
    """A call's arguments are an object here, so each call waits until it is whole."""

    media_type = ndjson.MEDIA_TYPE

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        # The field of the open text, and the bytes around each piece of it.
        self._field: str | None = None
        self._before = self._after = b""
        self._call: ToolCall | None = None
        self._arguments: list[str] = []
        self._calls = 0
        self._stop = Stop("end")

    def encode(self, events: list[Event]) -> bytes:
        out: list[bytes] = []
        for event in events:
            if type(event) is Delta:
                if self._field is None:
                    self._arguments.append(event.text)
                elif event.logprobs is None:
                    out += self._before, _encode(event.text), self._after
                else:
                    out.append(_line(self._writer.line({self._field: event.text}, event.logprobs)))
            elif type(event) is PartStart:
                self._open(event.part)
            elif type(event) is PartEnd:
                out.append(self._close())
            elif type(event) is Stopped:
                self._stop = event.stop
            elif type(event) is End:
                last = self._writer.finish(self._writer.line({}), self._stop, event.usage)
                out.append(_line(self._writer.ctx.with_trailer(merge(last, event.extra, DIALECT))))
        return _unbreakable(b"".join(out))

    def ping(self) -> bytes:
        return _line(self._writer.line({}))

    def fail(self, error: GatewayError) -> bytes:
        return _unbreakable(_line(self._writer.ctx.with_trailer({"error": error.message})))

    def _open(self, part: Part) -> None:
        self._field, self._arguments = None, []
        if isinstance(part, Text | Reasoning | Refusal):
            self._field = _field(part)
            # The piece is the last string of its line.
            self._before, _, self._after = _line(self._writer.line({self._field: ""})).rpartition(b'""')
        elif self._writer.chat and isinstance(part, ToolCall):
            self._call = part
        else:
            self._writer.ctx.leave_out(part)

    def _close(self) -> bytes:
        call, self._call = self._call, None
        if call is None:
            return b""
        node = encode_call(replace(call, arguments="".join(self._arguments)), self._writer.ctx.notes, self._calls)
        self._calls += 1
        # JSON has line breaks only between its tokens, where a space does as well.
        return _encode(self._writer.line({"tool_calls": [node]})).replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def _field(part: Text | Reasoning | Refusal) -> str:
    return "thinking" if type(part) is Reasoning else "content"


def _line(node: dict[str, Any]) -> bytes:
    return _encode(node) + b"\n"


def _unbreakable(lines: bytes) -> bytes:
    """The official Python client also breaks lines at three characters that JSON lets stand in a string."""
    if lines.isascii():
        return lines
    return (
        lines.replace(b"\xc2\x85", rb"\u0085").replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")
    )


def _encode_logprob(entry: Logprob) -> dict[str, Any]:
    others = [*map(_encode_logprob, entry.top_logprobs)] if entry.top_logprobs else None
    return present({"token": entry.token, "logprob": entry.logprob, "bytes": entry.bytes, "top_logprobs": others})
