"""Reads Gemini's replies. A whole reply has the shape of one frame."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from tolka_codecs.context import Context
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.endings import decode_logprobs, decode_stop, decode_usage
from tolka_codecs.dialects.gemini.errors import classify
from tolka_codecs.dialects.gemini.parts import DIALECT, VENDOR, decode_part
from tolka_codecs.framing.sse import SseFramer
from tolka_codecs.model import Carried, Extra, GatewayError, Logprob, Reasoning, Seal, Stop, Text
from tolka_codecs.protocols import Decoder, unreadable
from tolka_codecs.wire import ABSENT, Parser, extra_of

_BROKEN = {"MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"}


class _Piece(Struct, forbid_unknown_fields=True, gc=False):
    text: str
    thought: bool = False


class _PlainContent(Struct, forbid_unknown_fields=True, gc=False):
    parts: tuple[_Piece]
    role: Raw = ABSENT


class _PlainCandidate(Struct, forbid_unknown_fields=True, gc=False):
    content: _PlainContent
    index: int = 0


class _PlainFrame(Struct, forbid_unknown_fields=True, rename="camel", gc=False):
    """Nearly every frame is one piece of text, and repeats the usage so far."""

    candidates: tuple[_PlainCandidate]
    usage_metadata: Raw = ABSENT
    model_version: Raw = ABSENT
    response_id: Raw = ABSENT


_decode_plain = msgspec.json.Decoder(_PlainFrame).decode
_parse = Parser(shapes.Response).parse
_parse_usage = Parser(shapes.Usage).parse


class GeminiDecoder(Decoder[bytes]):
    """A stream has no end marker, and may go on after a finish reason. So it ends when it closes with one."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx, SseFramer())
        # The latest usage, if it has not been read yet.
        self._usage = ABSENT
        self._begun = False
        # By candidate that has content: the type of its open part, if that can still take a signature.
        self._unsigned: dict[int, type | None] = {}
        self._stops: dict[int, Stop] = {}
        self._candidate_fields: dict[int, dict[tuple[str, ...], Carried]] = {}
        self._fields: dict[tuple[str, ...], Carried] = {}

    def frame(self, frame: bytes) -> None:
        try:
            plain = _decode_plain(frame)
        except msgspec.ValidationError:
            return self._response(frame)
        if plain.usage_metadata is not ABSENT:
            self._usage = plain.usage_metadata
            if not self._begun:
                self._count()
        candidate = plain.candidates[0]
        piece = candidate.content.parts[0]
        if piece.text:
            self._unsigned[candidate.index] = Reasoning if piece.thought else Text
            (self.out.reasoning if piece.thought else self.out.text)(piece.text, candidate.index)
        return None

    def body(self, body: bytes) -> None:
        self._response(body)
        self._end(body)

    def at_eof(self) -> None:
        self._end(None)

    def _response(self, data: bytes) -> None:
        response = _parse(data)
        if response.error is not None:
            raise classify(data)
        self._count()
        self._usage = response.usage_metadata
        self._count()
        _gather(self._fields, response.leftovers())
        for candidate in response.candidates or ():
            self._candidate(candidate)
        if not response.candidates and (blocked := (response.prompt_feedback or {}).get("blockReason")):
            self._stops[0] = Stop("filtered", str(blocked))

    def _count(self) -> None:
        usage, self._usage = self._usage, ABSENT
        if usage != ABSENT:
            self._begun = True
            self.out.count(decode_usage(_parse_usage(usage)))

    def _candidate(self, candidate: shapes.Candidate) -> None:
        index, word = candidate.index, candidate.finish_reason
        if word in _BROKEN:
            raise _failed(candidate)
        if word == "MISSING_THOUGHT_SIGNATURE":
            raise GatewayError("invalid_request", "Gemini needs the thought signatures of earlier turns back.")
        logprobs = decode_logprobs(candidate.logprobs_result) if candidate.logprobs_result else None
        for wire in (candidate.content.parts if candidate.content else None) or ():
            if self._part(wire, index, None if wire.thought else logprobs):
                logprobs = None
        _gather(self._candidate_fields.setdefault(index, {}), candidate.leftovers())
        if word and word != "FINISH_REASON_UNSPECIFIED":
            self._stops[index] = stop = decode_stop(word)
            if stop.reason == "other" and index not in self._unsigned:
                raise _failed(candidate)

    def _part(self, wire: shapes.Part, index: int, logprobs: list[Logprob] | None) -> bool:
        """Whether the part took the probabilities."""
        try:
            part = decode_part(wire)
        except GatewayError as error:
            raise unreadable(error) from None
        if wire.thought_signature:
            part.seal = Seal(self.ctx.profile.issuer or VENDOR, wire.thought_signature)
        out = self.out
        if isinstance(part, Text | Reasoning) and part.text:
            text, part.text = part.text, ""
            if part.seal or part.extra:
                out.open(part, index)
            (out.text if type(part) is Text else out.reasoning)(text, index, logprobs)
            self._unsigned[index] = None if part.seal else type(part)
            return logprobs is not None
        if isinstance(part, Text | Reasoning) and part.seal is None:
            return False
        if self._unsigned.get(index) is type(part):
            # The signature of a streamed text comes after it, on a part that says nothing.
            out.close(index, part.seal)
        else:
            out.whole(part, index)
        self._unsigned[index] = None
        return False

    def _end(self, raw: bytes | None) -> None:
        if not self._stops or self._unsigned.keys() - self._stops.keys():
            return
        try:
            self._count()
        except msgspec.DecodeError as error:
            raise unreadable(error) from None
        for index, stop in sorted(self._stops.items()):
            self.out.stop(stop, index, Extra(DIALECT, tuple(self._candidate_fields.get(index, {}).values())))
        self.out.end(raw, extra_of(DIALECT, self._fields.values()))


def _gather(known: dict[tuple[str, ...], Carried], fields: list[Carried]) -> None:
    """A later frame's fields replace an earlier one's, but each frame brings citations of its own."""
    for carried in fields:
        earlier: Any = known[carried.path].value if carried.path in known else None
        match earlier, carried.value:
            case {"citationSources": list(sources)}, {"citationSources": list(more)}:
                sources += more
            case _:
                known[carried.path] = carried


def _failed(candidate: shapes.Candidate) -> GatewayError:
    words = f"{candidate.finish_reason}. {candidate.finish_message or ''}"[:300].rstrip()
    return GatewayError("bad_model_output", f"Gemini gave no usable reply: {words}")
