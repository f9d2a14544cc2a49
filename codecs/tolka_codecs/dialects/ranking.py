"""Rerank in Cohere's shape, as llama.cpp, vLLM and other servers with OpenAI's dialect serve it."""

import msgspec

from tolka_codecs.context import Context
from tolka_codecs.model import Ranking, RerankRequest, Usage
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present


class _Result(msgspec.Struct, gc=False):
    index: int
    relevance_score: float


class _Tokens(msgspec.Struct, gc=False):
    total_tokens: int | None = None


class _Ranked(msgspec.Struct, gc=False):
    results: list[_Result] = []
    # Voyage's name for them.
    data: list[_Result] = []
    usage: _Tokens = msgspec.field(default_factory=_Tokens)


class Rerank:
    def encode_request(self, request: RerankRequest, ctx: Context) -> HttpRequest:
        # These servers ignore what they do not know, so sending more would lose it in silence.
        ctx.leave_out(request.extra)
        if request.truncate:
            ctx.notes.add("truncate", "dropped", "the provider has no such setting")
        body = {"model": ctx.model, "query": request.query, "documents": request.documents, "top_n": request.top_n}
        return HttpRequest("/rerank", msgspec.json.encode(dict(ctx.options) | present(body)))

    def decode_reply(self, body: bytes, ctx: Context) -> Ranking:
        reply = msgspec.json.decode(body, type=_Ranked)
        scores = [(result.index, result.relevance_score) for result in reply.results or reply.data]
        return Ranking(scores, Usage(reply.usage.total_tokens))
