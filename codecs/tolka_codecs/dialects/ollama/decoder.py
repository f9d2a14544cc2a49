"""Reads the replies of `/api/chat` and `/api/generate`."""

import msgspec
from msgspec import Raw, Struct

from tolka_codecs.context import Context
from tolka_codecs.dialects.ollama.errors import classify
from tolka_codecs.dialects.ollama.parts import DIALECT
from tolka_codecs.dialects.ollama.rounding import note_rounding
from tolka_codecs.framing.ndjson import NdjsonFramer
from tolka_codecs.model import Carried, Extra, GatewayError, Logprob, Stop, StopReason, Timings, ToolCall, Usage
from tolka_codecs.protocols import Decoder
from tolka_codecs.wire import ABSENT, shallow

_REASONS: dict[str, StopReason] = {"stop": "end", "length": "length"}


class _Function(Struct, gc=False):
    name: str
    arguments: Raw = ABSENT


class _Call(Struct, gc=False):
    function: _Function
    id: str = ""


class _Message(Struct, frozen=True, gc=False):
    content: str = ""
    thinking: str = ""
    tool_calls: list[_Call] | None = None


class _Chunk(Struct, gc=False):
    message: _Message = _Message()
    response: str = ""
    thinking: str = ""
    logprobs: list[Logprob] | None = None
    error: str | None = None
    done: bool = False
    done_reason: str = "stop"
    # Ollama leaves out a count of zero.
    prompt_eval_count: int = 0
    eval_count: int = 0
    total_duration: int | None = None
    load_duration: int | None = None
    prompt_eval_duration: int | None = None
    eval_duration: int | None = None


_parse = msgspec.json.Decoder(_Chunk).decode
_parse_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_UNDERSTOOD = {*_Chunk.__struct_fields__, "model", "created_at"}


class OllamaDecoder(Decoder[bytes]):
    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx, NdjsonFramer())
        self._raw: bytes | None = None

    def frame(self, frame: bytes) -> None:
        chunk = _parse(frame)
        message, out = chunk.message, self.out
        text = message.content or chunk.response
        if thinking := message.thinking or chunk.thinking:
            out.reasoning(thinking, 0, None if text else chunk.logprobs)
        if text:
            out.text(text, 0, chunk.logprobs)
        if message.tool_calls:
            for call in message.tool_calls:
                arguments = str(call.function.arguments, "utf-8")
                note_rounding(arguments, "reply.tool_calls[].arguments", self.ctx.notes)
                out.whole(ToolCall(call.id, call.function.name, "" if arguments == "null" else arguments))
        if chunk.error is not None:
            raise classify(chunk.error)
        if chunk.done:
            self._finish(chunk, frame)

    def body(self, body: bytes) -> None:
        self._raw = body
        self.frame(body)
        if not self.out.ended:
            self.at_eof()

    def at_eof(self) -> None:
        message = "Ollama stopped without finishing its reply, as it does when a model keeps repeating one token."
        raise GatewayError("bad_upstream", message, code="upstream_truncated")

    def _finish(self, chunk: _Chunk, frame: bytes) -> None:
        timings = Timings(chunk.total_duration, chunk.load_duration, chunk.prompt_eval_duration, chunk.eval_duration)
        self.out.count(Usage(chunk.prompt_eval_count, chunk.eval_count, timings=timings))
        self.out.stop(Stop(_REASONS.get(chunk.done_reason, "other"), chunk.done_reason))
        fields, extra = _parse_fields(frame), None
        if not fields.keys() <= _UNDERSTOOD:
            # Such as the `context` that `/api/generate` takes back.
            others = (
                Carried((key,), shallow(msgspec.json.decode(value)), "inert")
                for key, value in fields.items()
                if key not in _UNDERSTOOD
            )
            extra = Extra(DIALECT, tuple(others))
        self.out.end(self._raw, extra)
