"""Answers the endpoints that run a model. To each of them, a request with nothing to work on loads or unloads it."""

from typing import Any

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.ollama import shapes
from tolka_codecs.dialects.ollama.replies import LineStream, Writer
from tolka_codecs.dialects.ollama.requests import decode_chat, decode_embed, decode_generate, decode_load
from tolka_codecs.model import ChatRequest, Embeddings, LoadRequest, Reply, Usage
from tolka_codecs.protocols import ChatExchange, Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import Parser, present

_parse_chat = Parser(shapes.ChatBody).request
_parse_generate = Parser(shapes.GenerateBody).request
_parse_embed = Parser(shapes.EmbedBody).request
_parse_legacy_embed = Parser(shapes.LegacyEmbedBody).request
_NO_VECTORS = Embeddings([], Usage())


def chat(http: HttpRequest) -> Exchange[Any]:
    body = _parse_chat(http.body)
    return Generation(decode_chat(body), chat=True) if body.messages else Load(decode_load(body), chat=True)


def generate(http: HttpRequest) -> Exchange[Any]:
    body = _parse_generate(http.body)
    if body.prompt or body.images:
        return Generation(decode_generate(body), chat=False)
    return Load(decode_load(body), chat=False)


class Generation(ChatExchange):
    def __init__(self, request: ChatRequest, chat: bool) -> None:
        self.request = request
        self._chat = chat

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        return json_response(Writer(ctx, self._chat).whole(answer))

    def stream(self, ctx: ReplyContext) -> LineStream:
        return LineStream(Writer(ctx, self._chat))


class Load(Exchange[None]):
    request: LoadRequest

    def __init__(self, request: LoadRequest, chat: bool) -> None:
        self.request = request
        self._chat = chat

    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        reason = "unload" if self.request.unload else "load"
        return json_response(Writer(ctx, self._chat).line({}) | {"done": True, "done_reason": reason})


class Embed(Exchange[Embeddings | None]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse_embed(http.body)
        if not body.input:
            self.request = decode_load(body)
            return
        request = self.request = decode_embed(body, [body.input] if isinstance(body.input, str) else body.input)
        request.dimensions, request.truncate = body.dimensions or None, body.truncate

    def reply(self, answer: Embeddings | None, ctx: ReplyContext) -> HttpResponse:
        answer = answer or _NO_VECTORS
        node = {"model": ctx.model, "embeddings": answer.vectors, "prompt_eval_count": answer.usage.input}
        if timings := answer.usage.timings:
            node |= {"total_duration": timings.total, "load_duration": timings.load}
        return json_response(present(node))


class LegacyEmbed(Exchange[Embeddings | None]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse_legacy_embed(http.body)
        self.request = decode_embed(body, [body.prompt]) if body.prompt else decode_load(body)

    def reply(self, answer: Embeddings | None, ctx: ReplyContext) -> HttpResponse:
        if answer is None:
            return json_response({"embedding": []})
        ctx.notes.add("embedding", "emulated", "the vector is that of /api/embed, which Ollama scales to unit length")
        return json_response({"embedding": answer.vectors[0]})
