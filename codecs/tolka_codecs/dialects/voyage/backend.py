"""Writes requests for Voyage, which cuts long texts unless it is told not to. Its replies are in common shapes."""

from typing import Any

import msgspec

from tolka_codecs.context import Context
from tolka_codecs.dialects import ranking
from tolka_codecs.dialects.cohere.embeddings import purpose_of
from tolka_codecs.dialects.openai_chat import backend as openai
from tolka_codecs.dialects.openai_chat import errors
from tolka_codecs.model import EmbeddingRequest, GatewayError, Profile, RerankRequest
from tolka_codecs.protocols import Backend, HttpRequest, HttpResponse
from tolka_codecs.wire import present

MAX_DOCUMENTS = 1000
BATCH_TOO_LARGE = "batch_too_large"
# The API takes 1,000 texts, but limits their tokens too. This is the batch of Voyage's own SDK.
EMBEDDER = Profile(chat=False, embeddings=True, embedding_batch=128)
RANKER = Profile(chat=False, rerank=True)


class Embed(openai.Embed):
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        purpose = purpose_of(request, ctx)
        fields = {
            "input": request.texts,
            # Voyage embeds for every other purpose without a type.
            "input_type": purpose if purpose in ("query", "document") else None,
            "output_dimension": request.dimensions,
            "output_dtype": "float",
            "encoding_format": "base64",
        }
        return _request("/v1/embeddings", fields, request.truncate, ctx)


class Rerank(ranking.Rerank):
    def encode_request(self, request: RerankRequest, ctx: Context) -> HttpRequest:
        if len(request.documents) > MAX_DOCUMENTS:
            raise ctx.unsupported("documents", f"it ranks at most {MAX_DOCUMENTS} at a time.")
        ctx.leave_out(request.extra)
        fields = {"query": request.query, "documents": request.documents, "top_k": request.top_n}
        return _request("/v1/rerank", fields, request.truncate, ctx)


def _request(path: str, fields: dict[str, Any], truncate: bool | None, ctx: Context) -> HttpRequest:
    body = {"truncation": False, **ctx.options, **present(fields | {"model": ctx.model, "truncation": truncate})}
    return HttpRequest(path, msgspec.json.encode(body))


def decode_error(http: HttpResponse) -> GatewayError:
    error = errors.decode_error(http)
    if "max allowed tokens per submitted batch" in error.message:
        return GatewayError("too_large", error.message, code=BATCH_TOO_LARGE, upstream_status=http.status)
    return error


BACKEND = Backend(EMBEDDER, decode_error, embeddings=Embed(), rerank=Rerank())
