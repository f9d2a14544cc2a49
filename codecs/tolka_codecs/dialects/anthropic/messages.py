"""Answers `/v1/messages` and `/v1/messages/count_tokens`."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs import seals
from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.anthropic.endings import encode_stop, encode_usage
from tolka_codecs.dialects.anthropic.errors import error_body
from tolka_codecs.dialects.anthropic.parts import DIALECT, VENDOR, encode_call, encode_reasoning
from tolka_codecs.dialects.anthropic.requests import TEXT_OWNER, decode_request
from tolka_codecs.framing import sse
from tolka_codecs.model import (
    CountRequest,
    Delta,
    End,
    Event,
    Foreign,
    ForeignFrame,
    GatewayError,
    Part,
    PartEnd,
    PartStart,
    Reasoning,
    Refusal,
    Reply,
    Seal,
    Start,
    Stopped,
    Text,
    ToolCall,
    Usage,
)
from tolka_codecs.protocols import ChatExchange, Exchange, HttpRequest, HttpResponse, json_response

_encode = msgspec.json.Encoder().encode
_DELTA = b'event: content_block_delta\ndata: {"type":"content_block_delta","index":%d,"delta":%b'
_START = b'event: content_block_start\ndata: {"type":"content_block_start","index":%d,"content_block":%b}\n\n'
_STOP = b'event: content_block_stop\ndata: {"type":"content_block_stop","index":%d}\n\n'
_PIECES = {
    "text": b'{"type":"text_delta","text":',
    "thinking": b'{"type":"thinking_delta","thinking":',
    "tool_use": b'{"type":"input_json_delta","partial_json":',
}
_NO_USAGE = Usage()


class Messages(ChatExchange):
    def __init__(self, http: HttpRequest) -> None:
        self.request = decode_request(http)

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        choice = answer.choices[0]
        content = []
        for part in choice.parts:
            blocks = [block] if (block := _block(part, ctx)) else []
            if part.seal is not None and not isinstance(part, Reasoning):
                blocks.insert(0 if isinstance(part, ToolCall) else 1, _carrier(part, part.seal))
            content += blocks
        node = _message(ctx, content, answer.usage) | encode_stop(choice.stop, choice.extra)
        return json_response(merge(node, answer.extra, DIALECT))

    def stream(self, ctx: ReplyContext) -> "MessageStream":
        return MessageStream(ctx)


class CountTokens(Exchange[Usage]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = CountRequest(replace(decode_request(http), stream=False))

    def reply(self, answer: Usage, ctx: ReplyContext) -> HttpResponse:
        return json_response(merge({"input_tokens": answer.input or 0}, answer.extra, DIALECT))


def _message(ctx: ReplyContext, content: list[dict[str, Any]], usage: Usage) -> dict[str, Any]:
    return {
        "id": f"msg_{ctx.id}",
        "type": "message",
        "role": "assistant",
        "model": ctx.model,
        "content": content,
        "stop_reason": None,
        "stop_sequence": None,
        "usage": encode_usage(usage),
    }


def _block(part: Part, ctx: ReplyContext) -> dict[str, Any] | None:
    if isinstance(part, Text | Refusal):
        node = {"type": "text", "text": part.text}
    elif isinstance(part, ToolCall):
        node = encode_call(part, ctx.notes)
    elif isinstance(part, Reasoning):
        if (seal := part.seal) is not None and seal.redacted and seal.issuer == VENDOR:
            node = encode_reasoning("", seal.data, True)
        else:
            node = encode_reasoning(part.text, _signature(seal), False)
    elif isinstance(part, Foreign) and part.dialect == DIALECT:
        node = {**part.raw}
    else:
        ctx.leave_out(part)
        return None
    return merge(node, part.extra, DIALECT)


def _signature(seal: Seal | None) -> str:
    # A bare value would come back as a signature, so redacted data goes in an envelope whoever issued it.
    return seals.wrap(seal, "" if seal and seal.redacted else VENDOR)


def _carrier(part: Part, seal: Seal) -> dict[str, Any]:
    """Only thinking has a signature, so the seal of a call or a text travels on an empty thought."""
    return encode_reasoning("", seals.wrap(seal, VENDOR, part.id if isinstance(part, ToolCall) else TEXT_OWNER), False)


class MessageStream:
    """The stop reason waits for the end, so that a stream that fails late never shows one."""

    media_type = sse.MEDIA_TYPE

    def __init__(self, ctx: ReplyContext) -> None:
        self._ctx = ctx
        self._greeted = False
        self._usage = _NO_USAGE
        self._ending: dict[str, Any] = {}
        self._index = -1
        # The open part, the type of its block if it has one, and the bytes before each of its pieces.
        self._part: Part = Text("")
        self._kind: str | None = None
        self._before = b""

    def encode(self, events: list[Event]) -> bytes:
        out: list[bytes] = []
        for event in events:
            if type(event) is Delta:
                out += self._before, _encode(event.text), b"}}\n\n"
            elif type(event) is PartStart:
                out += self._greet(), self._open(event.part)
            elif type(event) is PartEnd:
                out.append(self._close(event.seal))
            elif type(event) is Start:
                self._usage = event.usage or _NO_USAGE
            elif type(event) is Stopped:
                self._ending = encode_stop(event.stop, event.extra)
            elif type(event) is End:
                out += self._greet(), self._end(event)
            elif type(event) is ForeignFrame and event.dialect == DIALECT:
                out.append(self._foreign(event))
        return b"".join(out)

    def ping(self) -> bytes:
        return self._greet() + sse.frame({"type": "ping"}, "ping")

    def fail(self, error: GatewayError) -> bytes:
        return sse.frame(self._ctx.with_trailer(error_body(error)), "error")

    def _greet(self, more: dict[str, Any] | None = None) -> bytes:
        if self._greeted:
            return b""
        self._greeted = True
        message = _message(self._ctx, [], self._usage)
        return sse.frame({"type": "message_start", "message": more | message if more else message}, "message_start")

    def _open(self, part: Part) -> bytes:
        self._part, self._kind, before = part, None, b""
        if (block := _block(part, self._ctx)) is None:
            return b""
        if part.seal is not None and isinstance(part, ToolCall):
            before = self._whole(_carrier(part, part.seal))
        self._kind = block["type"]
        out = before + self._start(block)
        self._before = _DELTA % (self._index, _PIECES.get(block["type"], b""))
        return out

    def _start(self, block: dict[str, Any]) -> bytes:
        """Clients reset some fields of a block as it starts, and take them only from deltas."""
        self._index += 1
        deltas = b""
        if block["type"] == "thinking":
            block = block | {"signature": ""}
        elif block["type"] == "text" and isinstance(citations := block.get("citations"), list):
            block = block | {"citations": []}
            deltas = b"".join(self._delta(type="citations_delta", citation=citation) for citation in citations)
        elif block["type"].endswith("_tool_use") and (arguments := block.get("input")):
            block = block | {"input": {}}
            deltas = self._delta(type="input_json_delta", partial_json=_encode(arguments).decode())
        elif block["type"] == "compaction":
            deltas = self._delta(**block | {"type": "compaction_delta"})
            block = block | {"content": None}
        return _START % (self._index, _encode(block)) + deltas

    def _close(self, late: Seal | None) -> bytes:
        part, kind = self._part, self._kind
        if kind is None:
            return b""
        if kind == "thinking":
            return self._sign(_signature(late or part.seal))
        seal = late if isinstance(part, ToolCall | Reasoning) else late or part.seal
        return _STOP % self._index + (self._whole(_carrier(part, seal)) if seal else b"")

    def _whole(self, carrier: dict[str, Any]) -> bytes:
        return self._start(carrier) + self._sign(carrier["signature"])

    def _sign(self, signature: str) -> bytes:
        return self._delta(type="signature_delta", signature=signature) + _STOP % self._index

    def _delta(self, /, **delta: Any) -> bytes:
        return _DELTA % (self._index, _encode(delta)) + b"}\n\n"

    def _foreign(self, frame: ForeignFrame) -> bytes:
        if frame.name == "message_start":
            return self._greet(frame.raw)
        raw = frame.raw | {"index": self._index} if frame.name == "content_block_delta" else frame.raw
        return self._greet() + sse.frame(raw, frame.name)

    def _end(self, end: End) -> bytes:
        node = {"type": "message_delta", "delta": self._ending, "usage": encode_usage(end.usage)}
        last = self._ctx.with_trailer({"type": "message_stop"})
        return sse.frame(merge(node, end.extra, DIALECT), "message_delta") + sse.frame(last, "message_stop")
