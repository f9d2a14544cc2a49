"""The response object, whole and as a stream of events."""

import re

import msgspec
from msgspec import Raw

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_chat.errors import error_object
from tolka_codecs.dialects.openai_responses.output import INCOMPLETE, Output
from tolka_codecs.dialects.openai_responses.parts import DIALECT, Node, encode_logprobs, encode_usage, own_fields
from tolka_codecs.dialects.openai_responses.tools import Origin, custom_input
from tolka_codecs.framing import sse
from tolka_codecs.model import (
    Delta,
    End,
    Event,
    Extra,
    ForeignFrame,
    GatewayError,
    PartEnd,
    PartStart,
    Reply,
    Stopped,
    Text,
    ToolCall,
    Usage,
)
from tolka_codecs.stream.collect import Draft

_encode = msgspec.json.Encoder().encode
# A response's own error has few codes. The exact one is in the event's `error`.
_FAILURES = {"context_length": "context_length_exceeded", "rate_limited": "rate_limit_exceeded"}
_input_opening = re.compile(r'\s*\{\s*"input"\s*:\s*"').match
_whole_characters = re.compile(
    r'(?:[^"\\\x00-\x1f]+|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})*+"
).match


class Response(Output):
    def __init__(self, ctx: ReplyContext, settings: Node, origins: dict[str, Origin]) -> None:
        super().__init__(ctx, origins)
        self.id = f"resp_{ctx.id}"
        self._opening: Node = {
            "id": self.id,
            "object": "response",
            "created_at": int(ctx.created),
            "completed_at": None,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "model": ctx.model,
            "output": (),
            "usage": None,
            **settings,
        }
        # The finished response's JSON.
        self.body: bytes | None = None

    def whole(self, reply: Reply) -> bytes:
        choice = reply.choices[0]
        logprobs = choice.logprobs
        for part in choice.parts:
            self.begin(part)
            self.end(part, logprobs)
            logprobs = None if type(part) is Text else logprobs
        self.finish(choice.stop)
        return self.complete(reply.usage, reply.extra)

    def complete(self, usage: Usage, extra: Extra | None) -> bytes:
        node: Node = self._opening | {"output": self.items, "usage": encode_usage(usage)}
        if reason := INCOMPLETE.get(self.stop.reason):
            node |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        else:
            node |= {"status": "completed", "completed_at": int(self.ctx.created + (self.ctx.seconds or 0))}
        # A provider of this dialect knows better than the request which settings were in force.
        for name, value in own_fields(extra).items():
            node[name] = node[name] | value if type(node.get(name)) is type(value) is dict else value
        self.body = _encode(node)
        return self.body


class ResponseStream(Response):
    media_type = sse.MEDIA_TYPE

    def __init__(self, ctx: ReplyContext, settings: Node, origins: dict[str, Origin]) -> None:
        super().__init__(ctx, settings, origins)
        self._frames: list[bytes] = []
        self._number = 0
        self._draft = Draft()
        # The frame of a plain delta, less its text and number. Empty while deltas need more care.
        self._template = b""
        self._custom = _CustomInput()

    def say(self, kind: str, fields: Node) -> None:
        self._write(f"response.{kind}", fields)

    def encode(self, events: list[Event]) -> bytes:
        if not self._number:
            self._greet()
        frames, draft = self._frames, self._draft
        for event in events:
            if type(event) is Delta:
                draft.pieces.append(event.text)
                if self._template and event.logprobs is None:
                    frames.append(self._template % (_encode(event.text), self._number))
                    self._number += 1
                else:
                    self._delta(event)
            elif type(event) is PartStart:
                draft.parts, draft.logprobs, self._template, self._custom = [event.part], [], b"", _CustomInput()
                self.begin(event.part)
            elif type(event) is PartEnd:
                self._end_part(event)
            elif type(event) is Stopped:
                self.finish(event.stop)
            elif type(event) is End:
                response = Raw(self.complete(event.usage, event.extra))
                kind = "incomplete" if self.stop.reason in INCOMPLETE else "completed"
                self.say(kind, self.ctx.with_trailer({"response": response}))
            elif type(event) is ForeignFrame and event.dialect == DIALECT:
                self._pass_on(event)
        return self._take()

    def ping(self) -> bytes:
        if self._number:
            self.say("in_progress", {"response": self._opening})
        return self.encode([])

    def fail(self, error: GatewayError) -> bytes:
        if not self._number:
            self._greet()
        elif self.body is not None:
            # The end was encoded, but could not be stored and was not sent.
            self._number -= 1
        if self.item is not None and "status" in self.item:
            self.item["status"] = "incomplete"
        code = _FAILURES.get(error.kind) or ("invalid_prompt" if error.status < 500 else "server_error")
        failed = {"status": "failed", "error": {"code": code, "message": error.message}, "output": self.items}
        # OpenAI's SDKs raise only for an event that has an `error` of its own.
        self.say("failed", self.ctx.with_trailer({"response": self._opening | failed, "error": error_object(error)}))
        return self._take()

    def _write(self, name: str, fields: Node) -> None:
        self._frames.append(sse.frame({"type": name, **fields, "sequence_number": self._number}, name))
        self._number += 1

    def _take(self) -> bytes:
        data = b"".join(self._frames)
        self._frames.clear()
        return data

    def _greet(self) -> None:
        opening = {"response": Raw(_encode(self._opening))}
        self.say("created", opening)
        self.say("in_progress", opening)

    def _delta(self, delta: Delta) -> None:
        """The first of its part, or one that the template cannot serve."""
        kind = f"{self.topic}.delta"
        if self.topic == "custom_tool_call_input":
            return self.say(kind, self.place | {"delta": self._custom.feed(delta.text)})
        if self.topic == "reasoning_summary_text" and not self.block:
            self.begin_summary()
        fields = self.place
        if self.topic == "output_text":
            self._draft.logprobs += delta.logprobs or ()
            fields = fields | {"logprobs": encode_logprobs(delta.logprobs)}
        self.say(kind, fields | {"delta": delta.text})
        if delta.logprobs is None:
            head = self._frames[-1].rpartition(b',"delta":')[0].replace(b"%", b"%%")
            self._template = head + b',"delta":%b,"sequence_number":%d}\n\n'
        return None

    def _end_part(self, event: PartEnd) -> None:
        part = self._draft.end_part(event.seal)
        if type(part) is ToolCall and self.topic == "custom_tool_call_input" and not self._custom.opened:
            self.say("custom_tool_call_input.delta", self.place | {"delta": custom_input(part.arguments)})
        self.end(part, self._draft.logprobs)

    def _pass_on(self, frame: ForeignFrame) -> None:
        """Items are numbered anew here, and so are the events that name them."""
        fields = frame.raw
        if frame.name == "response.output_item.added":
            self.announce(fields["item"])
        elif frame.name == "response.output_item.done":
            self._amend(fields["item"])
        elif frame.name.isascii() and frame.name.isprintable():
            if self.item is not None and fields.get("item_id") == self.item["id"]:
                fields = fields | self.place
            elif "output_index" in fields:
                fields = fields | {"output_index": self.index_of(fields.get("item_id"))}
            self._write(frame.name, fields)

    def _amend(self, late: Node) -> None:
        """Takes what the provider says of an item only at its end, such as annotations."""
        if self.item is not None and self.item.get("call_id") == late.get("call_id"):
            blocks = late.get("content", ())
            for block, more in zip(self.item.get("content", [])[-len(blocks) :], blocks, strict=False):
                block |= more
            self.item |= {key: value for key, value in late.items() if key != "content"}


class _CustomInput:
    """Reads the string in `{"input": "..."}` as it arrives."""

    __slots__ = ("_pending", "opened")

    # Longer than any opening or escape, so that text that is neither is not gone over again and again.
    _MOST_PENDING = 64

    def __init__(self) -> None:
        self._pending = ""
        self.opened = False

    def feed(self, text: str) -> str:
        if len(self._pending) > self._MOST_PENDING:
            return ""
        self._pending += text
        if not self.opened and (opening := _input_opening(self._pending)):
            self.opened, self._pending = True, self._pending[opening.end() :]
        if not self.opened or (ready := _whole_characters(self._pending)) is None:
            return ""
        self._pending = self._pending[ready.end() :]
        return msgspec.json.decode(f'"{ready[0]}"', type=str)
