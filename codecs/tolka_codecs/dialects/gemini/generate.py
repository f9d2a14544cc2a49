"""Answers `generateContent`, `streamGenerateContent` and `countTokens`."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs import seals
from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.endings import encode_logprobs, encode_stop, encode_usage
from tolka_codecs.dialects.gemini.errors import error_body
from tolka_codecs.dialects.gemini.parts import DIALECT, VENDOR, encode_call, encode_media
from tolka_codecs.dialects.gemini.requests import decode_request
from tolka_codecs.dialects.gemini.spelling import LenientParser
from tolka_codecs.framing import sse
from tolka_codecs.model import (
    ChatRequest,
    CountRequest,
    Delta,
    End,
    Event,
    Foreign,
    GatewayError,
    Logprob,
    Media,
    Part,
    PartEnd,
    PartStart,
    Reasoning,
    Refusal,
    Reply,
    Seal,
    Stopped,
    Text,
    ToolCall,
    Usage,
    invalid,
    spelled,
)
from tolka_codecs.protocols import ChatExchange, Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.stream.collect import Draft

_parse = LenientParser(shapes.GenerateBody).request
_parse_count = LenientParser(shapes.CountBody).request
_encode = msgspec.json.Encoder().encode
_TEXT = b'{"candidates":[{"content":{"role":"model","parts":[{"text":'
_THOUGHT = b'{"candidates":[{"content":{"role":"model","parts":[{"thought":true,"text":'
# The SDK's chats forget a turn if any frame of it has no part.
_NOTHING = {"text": ""}


class Generate(ChatExchange):
    streams = False

    def __init__(self, http: HttpRequest) -> None:
        self.request = decode_request(_parse(http.body), http.params["model"], self.streams)
        self._as_events = http.query.get("alt") == "sse"

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        candidates = []
        for index, choice in enumerate(answer.choices):
            parts = [node for part in choice.parts if (node := _part(part, self.request, ctx))]
            candidates.append(_candidate(index, parts, choice.logprobs) | encode_stop(choice.stop, choice.extra))
        node = _response(candidates, ctx) | {"usageMetadata": encode_usage(answer.usage)}
        return json_response(merge(node, answer.extra, DIALECT))

    def stream(self, ctx: ReplyContext) -> "ResponseStream":
        return ResponseStream(self.request, ctx, self._as_events)


class StreamGenerate(Generate):
    streams = True


class CountTokens(Exchange[Usage]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse_count(http.body)
        if (whole := body.generate_content_request) is None:
            if not body.contents:
                raise invalid("contents", "give this or `generateContentRequest`.")
            whole = shapes.GenerateBody(contents=body.contents)
        if body.rest:
            raise invalid(next(iter(body.rest))[:100], "to count more than `contents`, use `generateContentRequest`.")
        self.request = CountRequest(decode_request(whole, http.params["model"], False))

    def reply(self, answer: Usage, ctx: ReplyContext) -> HttpResponse:
        return json_response(merge({"totalTokens": answer.input or 0}, answer.extra, DIALECT))


def _response(candidates: list[dict[str, Any]], ctx: ReplyContext) -> dict[str, Any]:
    return {"candidates": candidates, "modelVersion": ctx.model, "responseId": ctx.id}


def _candidate(index: int, parts: list[dict[str, Any]], logprobs: list[Logprob] | None = None) -> dict[str, Any]:
    node = {"content": {"role": "model", "parts": parts or [_NOTHING]}, "index": index}
    return node | {"logprobsResult": encode_logprobs(logprobs)} if logprobs else node


def _part(part: Part, request: ChatRequest, ctx: ReplyContext) -> dict[str, Any] | None:
    node: dict[str, Any]
    if isinstance(part, Text | Refusal):
        node = {"text": part.text}
    elif isinstance(part, ToolCall):
        node = encode_call(part, ctx.notes)
    elif isinstance(part, Reasoning):
        # Callers that ask for no thoughts take the first part for the answer. But a tool loop needs the signed ones.
        if not spelled(request.extra, DIALECT, "thoughts") and not (part.seal and request.tools):
            return None
        node = {"thought": True, "text": part.text}
    elif isinstance(part, Media):
        node = encode_media(part)
    elif isinstance(part, Foreign) and part.dialect == DIALECT:
        node = {**part.raw}
    else:
        ctx.leave_out(part)
        return None
    if part.seal is not None:
        node["thoughtSignature"] = seals.wrap(part.seal, VENDOR)
    return merge(node, part.extra, DIALECT)


class ResponseStream:
    """Server-sent events, or one JSON array. Finish reasons wait for the end, so that a failed stream shows none."""

    def __init__(self, request: ChatRequest, ctx: ReplyContext, as_events: bool) -> None:
        self._request = request
        self._ctx = ctx
        self._as_events = as_events
        self.media_type = sse.MEDIA_TYPE if as_events else "application/json"
        self._lead, self._trail = (b"data: ", b"\n\n") if as_events else (b",", b"\n")
        self._unopened = not as_events
        self._names = b'"modelVersion":%b,"responseId":%b}%b' % (_encode(ctx.model), _encode(ctx.id), self._trail)
        # By choice: the open part, and either the bytes around each of its pieces or the draft that gathers them.
        self._open: dict[int, Part] = {}
        self._around: dict[int, tuple[bytes, bytes]] = {}
        self._drafts: dict[int, Draft] = {}
        self._endings: dict[int, dict[str, Any]] = {}

    def encode(self, events: list[Event]) -> bytes:
        out: list[bytes] = []
        for event in events:
            if type(event) is Delta:
                if (around := self._around.get(event.choice)) and not event.logprobs:
                    out += around[0], _encode(event.text), around[1]
                else:
                    out.append(self._rarer_delta(event))
            elif type(event) is PartStart:
                self._start(event.part, event.choice)
            elif type(event) is PartEnd:
                out.append(self._close(event.choice, event.seal))
            elif type(event) is Stopped:
                self._endings[event.choice] = _candidate(event.choice, []) | encode_stop(event.stop, event.extra)
            elif type(event) is End:
                out.append(self._end(event))
        return self._opened(b"".join(out))

    def ping(self) -> bytes:
        return self._opened(self._frame(_response([_candidate(0, [])], self._ctx)))

    def fail(self, error: GatewayError) -> bytes:
        body = self._ctx.with_trailer(error_body(error))
        # Google's JavaScript SDK raises only for an error outside any event, and readers of SSE see only events.
        return self._opened(self._frame(body) + (_encode(body) + b"\n" if self._as_events else b"]"))

    def _start(self, part: Part, choice: int) -> None:
        self._open[choice] = part
        hidden = type(part) is Reasoning and not spelled(self._request.extra, DIALECT, "thoughts")
        if hidden or not isinstance(part, Text | Refusal | Reasoning):
            self._drafts[choice] = Draft()
            self._drafts[choice].parts.append(part)
        elif part.seal is None and part.extra is None:
            self._stream_pieces(part, choice)

    def _stream_pieces(self, part: Part, choice: int) -> None:
        before = self._lead + (_THOUGHT if type(part) is Reasoning else _TEXT)
        self._around[choice] = before, b'}]},"index":%d}],%b' % (choice, self._names)

    def _rarer_delta(self, delta: Delta) -> bytes:
        choice = delta.choice
        if draft := self._drafts.get(choice):
            draft.pieces.append(delta.text)
            draft.logprobs += delta.logprobs or ()
            return b""
        # What the part opened with goes on its first piece, except a seal that signs all of its text.
        part = self._open[choice]
        later = part.seal if part.seal and part.seal.issuer != VENDOR else None
        self._open[choice] = replace(part, seal=later, extra=None)
        self._stream_pieces(part, choice)
        return self._whole(replace(part, text=delta.text, seal=None if later else part.seal), choice, delta.logprobs)

    def _close(self, choice: int, late: Seal | None) -> bytes:
        part = self._open.pop(choice)
        self._around.pop(choice, None)
        if draft := self._drafts.pop(choice, None):
            return self._whole(draft.end_part(late), choice, draft.logprobs)
        seal = late or part.seal
        return self._whole(replace(part, seal=seal), choice) if seal else b""

    def _whole(self, part: Part, choice: int, logprobs: list[Logprob] | None = None) -> bytes:
        if (node := _part(part, self._request, self._ctx)) is None:
            return b""
        return self._frame(_response([_candidate(choice, [node], logprobs)], self._ctx))

    def _end(self, end: End) -> bytes:
        node = _response([self._endings[choice] for choice in sorted(self._endings)], self._ctx)
        node["usageMetadata"] = encode_usage(end.usage)
        last = self._frame(self._ctx.with_trailer(merge(node, end.extra, DIALECT)))
        return last if self._as_events else last + b"]"

    def _frame(self, node: dict[str, Any]) -> bytes:
        # Arguments are written as the model spaced them.
        return self._lead + _encode(node).translate(None, b"\r\n") + self._trail

    def _opened(self, data: bytes) -> bytes:
        if self._unopened and data:
            self._unopened = False
            return b"[" + data[1:]
        return data
