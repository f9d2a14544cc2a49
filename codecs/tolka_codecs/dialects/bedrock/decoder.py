"""Reads a Converse reply, whole or streamed."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from tolka_codecs.context import Context
from tolka_codecs.dialects.bedrock.errors import classify
from tolka_codecs.framing.eventstream import EventStreamFramer, Message
from tolka_codecs.model import GatewayError, Reasoning, Seal, Stop, StopReason, ToolCall, Usage
from tolka_codecs.protocols import Decoder

_REASONS: dict[str, StopReason] = {
    "end_turn": "end",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "stop_sequence": "stop_sequence",
    "guardrail_intervened": "filtered",
    "content_filtered": "filtered",
    "refusal": "filtered",
}


class _Camel(Struct, rename="camel", gc=False):
    pass


class _Call(_Camel):
    tool_use_id: str
    name: str
    input: Raw = Raw(b"{}")
    # Set for a tool that Bedrock runs itself.
    type: str | None = None


class _Thought(_Camel):
    text: str = ""
    signature: str = ""
    redacted_content: bytes = b""
    # A whole reply has the first two in here.
    reasoning_text: "_Thought | None" = None


class _Cited(_Camel):
    content: list["_Block"] = []


class _Block(_Camel):
    text: str | None = None
    tool_use: _Call | None = None
    reasoning_content: _Thought | None = None
    citations_content: _Cited | None = None


class _Arguments(_Camel):
    input: str = ""


class _Piece(_Camel):
    text: str | None = None
    tool_use: _Arguments | None = None
    reasoning_content: _Thought | None = None


class _Delta(_Camel):
    delta: _Piece
    content_block_index: int = 0


class _Start(_Camel):
    start: _Block
    content_block_index: int = 0


class _Ending(_Camel):
    stop_reason: str
    additional_model_response_fields: dict[str, Any] | None = None


class _Usage(_Camel):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None


class _Metadata(_Camel):
    usage: _Usage | None = None


class _Message(_Camel):
    content: list[_Block]


class _Output(_Camel):
    message: _Message


class _Reply(_Ending, kw_only=True):
    output: _Output
    usage: _Usage | None = None


_decode_delta = msgspec.json.Decoder(_Delta).decode


class ConverseDecoder(Decoder[Message]):
    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx, EventStreamFramer())
        # Of the open block of reasoning.
        self._signature: list[str] = []
        self._redacted = bytearray()
        self._thinking = False
        self._hosted: int | None = None
        self._counted = False

    def frame(self, frame: Message) -> None:
        headers, payload = frame
        kind = headers.get(":event-type")
        if kind == "contentBlockDelta":
            event = _decode_delta(payload)
            if text := event.delta.text:
                self.out.text(text)
            else:
                self._grow(event.delta, event.content_block_index)
        elif headers.get(":message-type") != "event":
            name = headers.get(":exception-type") or headers.get(":error-code", "")
            raise classify(name, payload or headers.get(":error-message", "").encode())
        elif kind == "contentBlockStart":
            opening = msgspec.json.decode(payload, type=_Start)
            self._begin(opening.start.tool_use, opening.content_block_index, "")
        elif kind == "contentBlockStop":
            self._end_block()
        elif kind in ("messageStop", "metadata"):
            if kind == "messageStop":
                self._stop(msgspec.json.decode(payload, type=_Ending))
            else:
                self._count(msgspec.json.decode(payload, type=_Metadata).usage)
            if self._counted and self.out.stopped:
                self.out.end()

    def body(self, body: bytes) -> None:
        reply = msgspec.json.decode(body, type=_Reply)
        self._count(reply.usage)
        for index, block in enumerate(reply.output.message.content):
            if block.reasoning_content is not None:
                self._think(block.reasoning_content.reasoning_text or block.reasoning_content)
            elif block.tool_use is not None:
                self._begin(block.tool_use, index, str(block.tool_use.input, "utf-8"))
            else:
                self._write(block)
            self._end_block()
        self._stop(reply)
        self.out.end(body)

    def _write(self, block: _Block) -> None:
        if block.text is None:
            self._leave_out()
        for each in block.citations_content.content if block.citations_content else [block]:
            if each.text:
                self.out.text(each.text)

    def _begin(self, call: _Call | None, index: int, arguments: str) -> None:
        if call is not None and call.type != "server_tool_use":
            self.out.call(index, ToolCall(call.tool_use_id, call.name, arguments))
        elif call is not None:
            self._hosted = index
            self._leave_out()

    def _grow(self, piece: _Piece, index: int) -> None:
        if piece.reasoning_content is not None:
            self._think(piece.reasoning_content)
        elif piece.tool_use is not None and index != self._hosted:
            self.out.arguments(index, piece.tool_use.input)
        elif piece.text is None:
            self._leave_out()

    def _think(self, thought: _Thought) -> None:
        if not self._thinking and (thought.text or thought.signature):
            self._thinking = True
            self.out.open(Reasoning(""))
        if thought.text:
            self.out.reasoning(thought.text)
        if thought.signature:
            self._signature.append(thought.signature)
        self._redacted += thought.redacted_content

    def _end_block(self) -> None:
        issuer = self.ctx.profile.issuer or "bedrock"
        self.out.close(seal=Seal(issuer, "".join(self._signature)) if self._signature else None)
        if self._redacted:
            # Claude's bytes are the very text that Anthropic gives, and Latin-1 keeps any others too.
            self.out.whole(Reasoning("", seal=Seal(issuer, self._redacted.decode("latin-1"), redacted=True)))
        self._signature, self._redacted, self._thinking = [], bytearray(), False

    def _stop(self, ending: _Ending) -> None:
        if (word := ending.stop_reason).startswith("malformed_"):
            raise GatewayError("bad_model_output", f"Bedrock could not read what {self.ctx.model} wrote ({word}).")
        self._end_block()
        sequence = (ending.additional_model_response_fields or {}).get("stop_sequence")
        self.out.stop(Stop(_REASONS.get(word, "other"), word, sequence if type(sequence) is str else None))

    def _count(self, usage: _Usage | None) -> None:
        """Bedrock counts cached tokens apart from the input."""
        self._counted = True
        if usage is not None:
            read, written = usage.cache_read_input_tokens, usage.cache_write_input_tokens
            self.out.count(Usage(usage.input_tokens + (read or 0) + (written or 0), usage.output_tokens, read, written))

    def _leave_out(self) -> None:
        self.ctx.notes.add("reply.content[]", "dropped", "only text, reasoning and tool calls are read from Bedrock")
