"""Reads the replies of `/v1/messages`."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic import shapes
from tolka_codecs.dialects.anthropic.endings import decode_stop, decode_usage
from tolka_codecs.dialects.anthropic.errors import classify
from tolka_codecs.dialects.anthropic.parts import DIALECT, VENDOR, decode_block
from tolka_codecs.framing.sse import SseFramer
from tolka_codecs.model import (
    Carried,
    Extra,
    Foreign,
    ForeignFrame,
    GatewayError,
    Part,
    Reasoning,
    Seal,
    Text,
    ToolCall,
)
from tolka_codecs.protocols import Decoder, unreadable
from tolka_codecs.wire import Parser, extra_of, shallow


class _Piece(Struct, frozen=True, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    partial_json: str = ""
    signature: str = ""


class _Event(Struct, gc=False):
    """All that most events need. The few others are parsed again."""

    type: str = "error"
    index: int = 0
    delta: _Piece = _Piece()


class _Named(Struct):
    type: str


_parse_event = msgspec.json.Decoder(_Event).decode
_parse_reply = Parser(shapes.Reply).parse
_parse_start = Parser(shapes.MessageStart).parse
_parse_block = Parser(shapes.BlockStart).parse
_parse_ending = Parser(shapes.MessageDelta).parse
_parse_any = msgspec.json.Decoder(dict[str, Any]).decode
_ENDING_FIELDS = shapes.Ending.__struct_fields__


class AnthropicDecoder(Decoder[bytes]):
    """Blocks are followed by index, since llama.cpp stops them all only at the end."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx, SseFramer())
        self._issuer = ctx.profile.issuer or VENDOR
        self._unstopped: set[int] = set()
        self._fields: list[Carried] = []
        # The latest block. It waits until it has content: citations come before their text, and a hosted tool's
        # input in pieces.
        self._index = -1
        self._waiting: Part | None = None
        self._citations: list[Any] = []
        self._input: list[str] = []
        self._signature = ""

    def frame(self, frame: bytes) -> None:
        try:
            event = _parse_event(frame)
        except msgspec.ValidationError:
            event = _Event(msgspec.json.decode(frame, type=_Named).type)
            if event.type in ("content_block_delta", "content_block_stop"):
                raise
        if event.type != "content_block_delta":
            return self._other(event, frame)
        delta = event.delta
        if text := delta.text if delta.type == "text_delta" else delta.thinking:
            if self._waiting is not None:
                self._release()
            if delta.type == "text_delta":
                self.out.text(text)
            else:
                self.out.reasoning(text)
        elif delta.type == "input_json_delta":
            if self._waiting is None or event.index != self._index:
                self.out.arguments(event.index, delta.partial_json)
            else:
                self._input.append(delta.partial_json)
        elif delta.type == "signature_delta":
            self._sign(event.index, delta.signature)
        elif delta.type not in ("text_delta", "thinking_delta"):
            self._rarer_delta(shallow(_parse_any(frame)))
        return None

    def body(self, body: bytes) -> None:
        reply = _parse_reply(body)
        for block in reply.content:
            if not _is_empty(part := self._part(block)):
                self.out.whole(part)
        fields = reply.leftovers()
        self._count(reply.usage)
        ending = tuple(field for field in fields if field.path[0] in _ENDING_FIELDS)
        self.out.stop(decode_stop(reply), 0, Extra(DIALECT, ending))
        self.out.end(body, extra_of(DIALECT, (field for field in fields if field not in ending)))

    def _other(self, event: _Event, frame: bytes) -> None:
        match event.type:
            case "content_block_start":
                self._begin(_parse_block(frame))
            case "content_block_stop":
                self._unstopped.discard(event.index)
                if not self._unstopped:
                    self._finish_block()
            case "message_start":
                self._start(_parse_start(frame).message)
            case "message_delta":
                ending = _parse_ending(frame)
                self._count(ending.usage)
                self._fields[:0] = ending.leftovers()
                if ending.delta.stop_reason:
                    self._finish_block()
                    self.out.stop(decode_stop(ending.delta), 0, Extra(DIALECT, tuple(ending.delta.leftovers())))
            case "message_stop":
                self._finish_block()
                self.out.end(None, extra_of(DIALECT, self._fields))
            case "error":
                raise classify(frame)
            case "ping":
                pass
            case name if name.isidentifier():
                self.out.foreign(ForeignFrame(DIALECT, name, shallow(_parse_any(frame))))
            case _:
                raise unreadable(ValueError("an event has no proper type"))

    def _start(self, message: shapes.Reply) -> None:
        self._count(message.usage)
        if fields := message.leftovers():
            self._fields += [field for field in fields if field.path[0] not in _ENDING_FIELDS]
            self.out.foreign(ForeignFrame(DIALECT, "message_start", {field.path[0]: field.value for field in fields}))
        # A call that the provider's own code execution makes arrives whole, here.
        for block in message.content:
            self.out.whole(self._part(block))

    def _begin(self, start: shapes.BlockStart) -> None:
        part = self._part(start.content_block)
        if self._waiting is not None or self._signature:
            self._finish_block()
        self._index = start.index
        self._unstopped.add(start.index)
        if isinstance(part, ToolCall):
            self.out.call(start.index, replace(part, arguments="") if part.arguments == "{}" else part)
        else:
            self._waiting = part

    def _release(self) -> None:
        part, self._waiting = self._waiting, None
        assert part is not None
        if self._citations:
            fields = (Carried(("citations",), self._citations), *(part.extra.fields if part.extra else ()))
            part.extra, self._citations = Extra(DIALECT, fields), []
        if isinstance(part, Foreign) and (arguments := "".join(self._input)):
            part.raw["input"] = _hosted_input(arguments)
        self._input = []
        if not isinstance(part, Text | Reasoning):
            return self.out.open(part)
        self.out.open(replace(part, text=""))
        if part.text:
            (self.out.text if isinstance(part, Text) else self.out.reasoning)(part.text)
        return None

    def _finish_block(self) -> None:
        if self._waiting is not None:
            if _is_empty(self._waiting) and not self._signature and not self._citations:
                self._waiting = None
            else:
                self._release()
        self.out.close(0, Seal(self._issuer, self._signature) if self._signature else None)
        self._signature = ""

    def _sign(self, index: int, signature: str) -> None:
        if index == self._index:
            self._signature += signature
        elif signature:
            self.ctx.notes.add("reply.signature", "dropped", "the provider sent it after the next block had begun")

    def _rarer_delta(self, event: dict[str, Any]) -> None:
        delta, waiting = event.get("delta", {}), self._waiting
        if isinstance(waiting, Text) and delta.get("type") == "citations_delta":
            self._citations.append(delta.get("citation"))
        elif isinstance(waiting, Foreign) and delta.get("type") == "compaction_delta":
            waiting.raw |= {key: value for key, value in delta.items() if key != "type"}
        else:
            if waiting is not None:
                self._release()
            self.out.foreign(ForeignFrame(DIALECT, "content_block_delta", event))

    def _part(self, block: shapes.Block) -> Part:
        try:
            return decode_block(block, {}, self._issuer)
        except GatewayError as error:
            raise unreadable(error) from None

    def _count(self, usage: shapes.Usage | None) -> None:
        if usage is not None:
            self.out.count(decode_usage(usage, self.out.usage))


def _is_empty(part: Part) -> bool:
    return isinstance(part, Text | Reasoning) and not part.text and part.seal is None


def _hosted_input(arguments: str) -> Any:
    """The token limit can fall inside it, and the stop reason then says so."""
    try:
        return msgspec.json.decode(arguments)
    except msgspec.DecodeError:
        return {}
