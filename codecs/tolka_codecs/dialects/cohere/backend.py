"""Writes requests for Cohere: rerank and embeddings in its own dialect, and chat in OpenAI's."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.cohere.embeddings import BATCH, Embed
from tolka_codecs.dialects.cohere.frontend import DETAILS, DIALECT
from tolka_codecs.dialects.openai_chat import backend as openai
from tolka_codecs.dialects.openai_chat import errors
from tolka_codecs.dialects.openai_chat.flavors import FLAVORS
from tolka_codecs.model import Carried, ChatRequest, Extra, GatewayError, Profile, Ranking, RerankRequest, Usage
from tolka_codecs.protocols import Backend, HttpRequest, HttpResponse
from tolka_codecs.wire import Parser, Wire, present

# Cohere cuts a document here unless told otherwise, and a query at about this size whatever it is told.
_DOCUMENT_TOKENS = 4096
_QUERY_BYTES = 3 * 2048
_INVALID_TOKEN = 498

_CHAT = replace(FLAVORS["cohere"].profile(""), embeddings=False)
_EMBEDDER = Profile(chat=False, embeddings=True, embedding_batch=BATCH)
_RANKER = Profile(chat=False, rerank=True)
# A fine-tuned model has a name that says nothing.
PROFILE = replace(_CHAT, embeddings=True, rerank=True)


def profile_of(model: str) -> Profile:
    kinds = {"embed": _EMBEDDER, "rerank": _RANKER, "command": _CHAT}
    return kinds.get(model.partition("-")[0], PROFILE)


class Chat(openai.Chat):
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        http = super().encode_request(request, ctx)
        return replace(http, path=f"/compatibility/v1{http.path}")


class _Result(Wire):
    index: int
    relevance_score: float


class _Ranked(Wire):
    results: list[_Result]
    id: str | None = None
    meta: dict[str, Any] | None = None


_parse_ranked = Parser(_Ranked).parse


class Rerank:
    def encode_request(self, request: RerankRequest, ctx: Context) -> HttpRequest:
        fields = {"model": ctx.model, "query": request.query, "documents": request.documents, "top_n": request.top_n}
        body = dict(ctx.options) | ctx.finish(present(fields), request.extra)
        if body.pop("max_chunks_per_doc", None) is not None:
            ctx.notes.add("max_chunks_per_doc", "dropped", "the provider's current API has no such field")
        if not request.truncate:
            # No text has more tokens than bytes. Past its window, the model scores a document in pieces.
            longest = max((len(document.encode()) for document in request.documents), default=0)
            if longest > _DOCUMENT_TOKENS:
                body.setdefault("max_tokens_per_doc", longest)
            if len(request.query.encode()) > _QUERY_BYTES:
                ctx.notes.add("query", "changed", "the provider may read only its first 2,048 tokens")
        return HttpRequest("/v2/rerank", msgspec.json.encode(body))

    def decode_reply(self, body: bytes, ctx: Context) -> Ranking:
        reply = _parse_ranked(body)
        fields = reply.leftovers()
        fields += [Carried(("meta", key), value, "inert") for key, value in (reply.meta or {}).items()]
        fields.append(Carried(DETAILS, {result.index: result.rest for result in reply.results if result.rest}, "inert"))
        scores = [(result.index, result.relevance_score) for result in reply.results]
        # Cohere bills searches, not tokens.
        return Ranking(scores, Usage(), Extra(DIALECT, tuple(fields)))


def decode_error(http: HttpResponse) -> GatewayError:
    return errors.decode_error(replace(http, status=401) if http.status == _INVALID_TOKEN else http)


BACKEND = Backend(PROFILE, decode_error, Chat(), Embed(), Rerank())
