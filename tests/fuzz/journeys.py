"""The ways that bytes take through the codecs. Each raises nothing but `GatewayError`, and checks what it writes."""

import json
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from tests.fuzz.mutation import write
from tests.laws.providers import binary_event
from tolka_codecs.adapt.choices import split
from tolka_codecs.adapt.plan import plan
from tolka_codecs.context import Context, ReplyContext
from tolka_codecs.dialects.anthropic import claude
from tolka_codecs.dialects.bedrock import BedrockCodec, families
from tolka_codecs.dialects.voyage import VoyageCodec
from tolka_codecs.model import ChatRequest, CountRequest, EmbeddingRequest, GatewayError, RerankRequest
from tolka_codecs.protocols import PARSE_ERRORS, HttpRequest, HttpResponse
from tolka_codecs.registry import codecs
from tolka_codecs.stream.collect import collect

_CODECS = sorted([*codecs().values(), BedrockCodec, VoyageCodec], key=lambda codec: codec.name)
FRONTENDS = [codec.frontend for codec in _CODECS if codec.frontend]
ROUTES = {route.path: route for frontend in FRONTENDS for route in frontend.routes if route.body}
BACKENDS = {codec.name: codec.backend for codec in _CODECS if codec.backend}
CHATS = [name for name, backend in BACKENDS.items() if backend.chat]
_CLAUDE = "claude-sonnet-4-5"
_PROFILES = {"anthropic": claude.profile_of(_CLAUDE), "bedrock": families.profile_of(f"anthropic.{_CLAUDE}")}


def context(dialect, able=True):
    profile = BACKENDS[dialect].profile
    profile = replace(_PROFILES.get(dialect, profile), thinking=True) if able else replace(profile, tools=False)
    return Context("id", dialect, "m", profile)


def check_json(data):
    """By another parser than the one that wrote it. A number's size is for its reader to judge."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    json.loads(data.decode(), parse_int=str, parse_constant=refuse)


def check_stream(data, media_type):
    if "json" in media_type and "nd" not in media_type:
        return check_json(data)
    for line in filter(None, data.splitlines()):
        if not line.startswith((b"event: ", b":", b"data: [DONE]")):
            check_json(line.removeprefix(b"data: "))
    return None


def check_error(error):
    for frontend in FRONTENDS:
        check_json(frontend.encode_error(error).body)


def decode(path, body):
    return ROUTES[path].decode(HttpRequest(path, body, query={"alt": "sse"}, params={"model": "m"}))


def send(request, ctx):
    """Encodes a request for the context's dialect, if that has such a service."""
    backend = BACKENDS[ctx.dialect]
    request = request.chat if isinstance(request, CountRequest) else request
    service = {ChatRequest: backend.chat, EmbeddingRequest: backend.embeddings, RerankRequest: backend.rerank}
    if (encoder := service.get(type(request))) is not None:
        chat = isinstance(request, ChatRequest)
        for each in [plan(one, ctx).request for one in split(request, ctx)] if chat else [request]:
            check_json(encoder.encode_request(each, ctx).body)


def framed(dialect, frames):
    if dialect == "bedrock":
        events = [frame for frame in frames if type(frame) is list and len(frame) == 2 and type(frame[0]) is str]
        return b"".join(binary_event(name, write(payload)) for name, payload in events)
    lines = [write(frame) for frame in frames]
    if dialect == "ollama":
        return b"\n".join(lines)
    return b"".join(b"data: %b\n\n" % line.replace(b"\n", b"\ndata: ") for line in lines)


def answer_chat(exchange, ctx, data, piece=4096):
    """Takes a provider's reply to the client."""
    planned = plan(exchange.request, ctx)
    decoder = BACKENDS[ctx.dialect].chat.decoder(planned.request, ctx)
    reply_ctx = ReplyContext("id", 1.0, "m", notes=ctx.notes)

    def take():
        events = decoder.out.take()
        for step in planned.filters:
            events = step.feed(events)
        return events

    if not exchange.request.stream:
        decoder.whole(data)
        check_json(exchange.reply(collect(take()), reply_ctx).body)
    else:
        encoder, sent = exchange.stream(reply_ctx), []
        reads = [partial(decoder.feed, data[at : at + piece]) for at in range(0, len(data), piece)]
        try:
            for read in (*reads, decoder.close):
                read()
                sent.append(encoder.encode(take()))
        except GatewayError as error:
            sent.append(encoder.fail(error))
        check_stream(b"".join(sent), encoder.media_type)
    exchange.records()


def answer_whole(exchange, ctx, data):
    """The same for embeddings and rankings. The engine refuses those that do not match the request."""
    backend = BACKENDS[ctx.dialect]
    ranks = isinstance(exchange.request, RerankRequest)
    if service := backend.rerank if ranks else backend.embeddings:
        answer = None
        with suppress(*PARSE_ERRORS):
            answer = service.decode_reply(data, ctx)
        if answer and ([index for index, _ in answer.scores] == [0] if ranks else len(answer.vectors) == 1):
            check_json(exchange.reply(answer, ReplyContext("id", 1.0, "m")).body)


def refusal(dialect, status, data):
    return BACKENDS[dialect].decode_error(HttpResponse(data, status))
