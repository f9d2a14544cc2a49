"""Answers `/v1/chat/completions`."""

from typing import Any

import msgspec

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.dialects.openai_chat.chunks import ChunkEncoder, envelope
from tolka_codecs.dialects.openai_chat.parts import DIALECT, FINISH_REASONS, encode_call, encode_logprobs, encode_usage
from tolka_codecs.dialects.openai_chat.requests import decode_chat
from tolka_codecs.model import (
    Choice,
    Delta,
    End,
    Event,
    Foreign,
    ForeignFrame,
    Part,
    PartStart,
    Reasoning,
    Refusal,
    Reply,
    Stop,
    Stopped,
    Text,
    ToolCall,
)
from tolka_codecs.protocols import ChatExchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import Parser

_parse = Parser(shapes.ChatBody).request
_encode = msgspec.json.Encoder().encode


class Chat(ChatExchange):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse(http.body)
        self.request = decode_chat(body)
        self._legacy = bool(body.functions)
        self._with_usage = bool(body.stream_options and body.stream_options.include_usage)

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        node = envelope(ctx, "chatcmpl", "chat.completion")
        node["choices"] = [self._choice(index, choice, ctx) for index, choice in enumerate(answer.choices)]
        node["usage"] = encode_usage(answer.usage)
        return json_response(merge(node, answer.extra, DIALECT))

    def stream(self, ctx: ReplyContext) -> "ChatStream":
        return ChatStream(ctx, self._with_usage, self._legacy)

    def _choice(self, index: int, choice: Choice, ctx: ReplyContext) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None, "refusal": None}
        for part in choice.parts:
            if isinstance(part, Text | Reasoning | Refusal):
                field = _field(part, ctx)
                message[field] = (message.get(field) or "") + part.text
            elif isinstance(part, Foreign) and part.dialect == DIALECT:
                message.setdefault("tool_calls", []).append(part.raw)
            elif not isinstance(part, ToolCall):
                ctx.leave_out(part)
            elif self._legacy:
                message["function_call"] = encode_call(part)["function"]
            else:
                message.setdefault("tool_calls", []).append(encode_call(part))
        if message["content"] is None and not message["refusal"] and choice.stop.reason != "tool_calls":
            message["content"] = ""
        node = {
            "index": index,
            "message": message,
            "logprobs": encode_logprobs(choice.logprobs),
            "finish_reason": _finish_reason(choice.stop, self._legacy),
        }
        return merge(node, choice.extra, DIALECT)


class _OpenChoice:
    """`before` and `after` are the bytes around each piece of the open part."""

    __slots__ = ("after", "before", "calls", "field")

    def __init__(self) -> None:
        self.before = self.after = b""
        self.field = "content"
        self.calls = 0


class ChatStream(ChunkEncoder):
    def __init__(self, ctx: ReplyContext, with_usage: bool, legacy: bool) -> None:
        super().__init__(ctx, envelope(ctx, "chatcmpl", "chat.completion.chunk"), with_usage)
        self._legacy = legacy
        self._choices: dict[int, _OpenChoice] = {}

    def encode(self, events: list[Event]) -> bytes:
        out: list[bytes] = []
        choices = self._choices
        for event in events:
            if type(event) is Delta:
                choice = choices[event.choice]
                if event.logprobs is None or choice.field == "arguments":
                    out += choice.before, _encode(event.text), choice.after
                else:
                    logprobs = encode_logprobs(event.logprobs)
                    out.append(self._delta(event.choice, {choice.field: event.text}, logprobs=logprobs))
            elif type(event) is PartStart:
                out += self._greet(event.choice, type(event.part) is Text), self._open(event.choice, event.part)
            elif type(event) is Stopped:
                out.append(self._greet(event.choice, True))
                self.stops.append(event)
            elif type(event) is End:
                out.append(self.end(event))
            elif type(event) is ForeignFrame and event.dialect == DIALECT:
                out += self._greet(event.raw["index"], False), self.chunk(event.raw)
        return b"".join(out)

    def ping(self) -> bytes:
        return self._greet(0, False) or self._delta(0, {})

    def last_choice(self, stopped: Stopped) -> dict[str, Any]:
        return {"index": stopped.choice, "delta": {}, "finish_reason": _finish_reason(stopped.stop, self._legacy)}

    def _delta(self, index: int, delta: dict[str, Any], **more: Any) -> bytes:
        return self.chunk({"index": index, **more, "finish_reason": None, "delta": delta})

    def _greet(self, index: int, with_content: bool) -> bytes:
        if index in self._choices:
            return b""
        self._choices[index] = _OpenChoice()
        return self._delta(index, {"role": "assistant", "content": "" if with_content else None})

    def _open(self, index: int, part: Part) -> bytes:
        choice = self._choices[index]
        opening: dict[str, Any] | None = None
        piece: dict[str, Any]
        if isinstance(part, Text | Reasoning | Refusal):
            choice.field = _field(part, self.ctx)
            piece = {choice.field: ""}
        elif isinstance(part, ToolCall):
            choice.field = "arguments"
            if self._legacy:
                opening, piece = {"function_call": encode_call(part)["function"]}, {"function_call": {"arguments": ""}}
            else:
                opening = {"tool_calls": [{"index": choice.calls, **encode_call(part)}]}
                piece = {"tool_calls": [{"index": choice.calls, "function": {"arguments": ""}}]}
            choice.calls += 1
        elif isinstance(part, Foreign) and part.dialect == DIALECT:
            choice.calls += 1
            return self._delta(index, {"tool_calls": [{"index": choice.calls - 1, **part.raw}]})
        else:
            self.ctx.leave_out(part)
            return b""
        # The piece is the last string of its chunk.
        choice.before, _, choice.after = self._delta(index, piece).rpartition(b'""')
        return self._delta(index, opening) if opening else b""


def _field(part: Text | Reasoning | Refusal, ctx: ReplyContext) -> str:
    return "content" if type(part) is Text else "refusal" if type(part) is Refusal else ctx.reasoning_field


def _finish_reason(stop: Stop, legacy: bool) -> str:
    return "function_call" if legacy and stop.reason == "tool_calls" else FINISH_REASONS[stop.reason]
