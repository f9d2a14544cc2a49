"""What every dialect must obey, as checks that a plugin's tests can import. Each raises `AssertionError`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs.adapt.choices import split
from tolka_codecs.adapt.plan import plan
from tolka_codecs.context import Context
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Event,
    Extra,
    GatewayError,
    Message,
    Output,
    Part,
    Sampling,
    Thinking,
    Tool,
    ToolCall,
    ToolChoice,
)
from tolka_codecs.model.profile import ALL_SAMPLING
from tolka_codecs.protocols import ChatBackend, Codec, HttpRequest
from tolka_codecs.stream.collect import collect

_SCHEMA = b'{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}'
# One value for each setting that a caller can make, none of them a default.
_SETTINGS: list[dict[str, Any]] = [
    {"tools": [Tool("only", "The only tool.", _SCHEMA)]},
    {"tool_choice": ToolChoice("none")},
    {"tool_choice": ToolChoice("required")},
    {"tool_choice": ToolChoice("required", ("second",))},
    {"tool_choice": ToolChoice("auto", ("second",))},
    {"parallel_tools": False},
    {"output": Output()},
    {"output": Output(_SCHEMA)},
    {"max_output_tokens": 1234},
    {"stop": ["END"]},
    {"thinking": Thinking(True)},
    {"thinking": Thinking(True, "high")},
    {"thinking": Thinking(True, budget=2000)},
    {"n": 2},
    {"logprobs": 1},
    {"window": 8192},
    {"extra": Extra("another", (Carried(("unheard_of",), 1),))},
    *({"sampling": replace(Sampling(), **{name: 7 if name in ("seed", "top_k") else 0.5})} for name in ALL_SAMPLING),
]


def encode(codec: Codec, request: ChatRequest) -> HttpRequest:
    """The request as the gateway would send it to a provider of this dialect."""
    chat, ctx = _parts(codec, request)
    return chat.encode_request(plan(request, ctx).request, ctx)


def a_request_survives(codec: Codec, request: ChatRequest, decode: Callable[[HttpRequest], ChatRequest]) -> None:
    """What the frontend reads, the backend writes again, with any keys that neither knows."""
    sent = encode(codec, request)
    body = msgspec.json.decode(sent.body)
    for node in (body, *_conversation(body)):
        node["unheard_of"] = {"nested": [1, None]}
    again = encode(codec, decode(replace(sent, body=msgspec.json.encode(body))))
    _same(msgspec.json.decode(again.body), body, "the request changed on its way through")


def any_split_reads_the_same(codec: Codec, request: ChatRequest, stream: bytes, cuts: Iterable[int]) -> None:
    pieces = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), len(stream)])]
    # The first event reports the usage that was known when it was taken.
    _same(_read(codec, request, pieces)[1:], _read(codec, request, [stream])[1:], "the events depend on the split")


def a_stream_equals_the_whole(codec: Codec, request: ChatRequest, stream: bytes, whole: bytes) -> None:
    chat, ctx = _parts(codec, request)
    decoder = chat.decoder(replace(request, stream=False), ctx)
    decoder.whole(whole)
    _same(_meaning(_read(codec, request, [stream])), _meaning(decoder.out.take()), "streaming changed the reply")


def a_cut_stream_fails(codec: Codec, request: ChatRequest, stream: bytes, length: int) -> None:
    """Unless all that was cut off comes after the reply's content and its reason for stopping."""
    try:
        events = _read(codec, request, [stream[:length]])
    except GatewayError:
        return
    _same(_meaning(events)[0], _meaning(_read(codec, request, [stream]))[0], "a cut stream passed as complete")


def every_setting_counts(codec: Codec, request: ChatRequest) -> None:
    """Each setting changes what is sent or how the reply is filtered, leaves a note, or is refused."""
    base = replace(request, tools=[Tool("first", None, _SCHEMA), Tool("second", None, _SCHEMA)])
    plain = _outcome(codec, base)
    for setting in _SETTINGS:
        if _outcome(codec, replace(base, **setting)) == plain:
            raise AssertionError(f"{setting} was dropped in silence")


def a_prefix_stays(codec: Codec, request: ChatRequest, more: Sequence[Message]) -> None:
    """A longer conversation begins as the shorter one did, so that the provider's prompt cache hits."""
    short, long = (
        msgspec.json.decode(encode(codec, each).body)
        for each in (request, replace(request, messages=[*request.messages, *more]))
    )
    del _conversation(long)[len(_conversation(short)) :]
    _same(long, short, "the start of the request changed")


def _parts(codec: Codec, request: ChatRequest) -> tuple[ChatBackend, Context]:
    if codec.backend is None or codec.backend.chat is None:
        raise AssertionError(f"{codec.name} has no chat backend")
    return codec.backend.chat, Context("law", codec.name, request.model, codec.backend.profile)


def _conversation(body: dict[str, Any]) -> list[Any]:
    found: list[Any] = next(body[key] for key in ("messages", "contents", "input") if key in body)
    return found


def _read(codec: Codec, request: ChatRequest, pieces: list[bytes]) -> list[Event]:
    chat, ctx = _parts(codec, request)
    decoder = chat.decoder(replace(request, stream=True), ctx)
    for piece in pieces:
        decoder.feed(piece)
    decoder.close()
    return decoder.out.take()


def _meaning(events: list[Event]) -> tuple[object, ...]:
    reply = collect(events)
    choices = [([*map(_plain, choice.parts)], choice.stop.reason) for choice in reply.choices]
    return choices, reply.usage.input, reply.usage.output


def _plain(part: Part) -> object:
    """Without what concerns only its spelling."""
    if isinstance(part, ToolCall):
        return part.id, part.name, msgspec.json.decode(part.arguments), part.seal
    return replace(part, extra=None)


def _outcome(codec: Codec, request: ChatRequest) -> object:
    chat, ctx = _parts(codec, request)
    try:
        plans = [plan(each, ctx) for each in split(request, ctx)]
        return [(chat.encode_request(each.request, ctx), len(each.filters)) for each in plans], list(ctx.notes)
    except GatewayError as refusal:
        return refusal.message


def _same(found: object, expected: object, problem: str) -> None:
    if found != expected:
        raise AssertionError(f"{problem}:\n  {found!r}\nis not\n  {expected!r}")
