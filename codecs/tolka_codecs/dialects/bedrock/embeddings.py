"""Embeddings on Bedrock, where each family keeps its maker's shape."""

import msgspec
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.bedrock.families import BASE_MODEL, path_of, profile_of
from tolka_codecs.dialects.cohere import embeddings as cohere
from tolka_codecs.model import EmbeddingRequest, Embeddings, Usage
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

# Bedrock refuses a longer text for Cohere's third generation, whatever `truncate` says.
_COHERE_V3_CHARACTERS = 2048


class _Titan(msgspec.Struct, rename="camel"):
    embedding: list[float]
    input_text_token_count: int | None = None


class Embed(cohere.Embed):
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        model = ctx.options.get(BASE_MODEL, ctx.model)
        body = _titan(request, model, ctx) if _is_titan(ctx) else _cohere(request, model, ctx)
        body.pop(BASE_MODEL, None)
        return HttpRequest(path_of(ctx.model, "invoke"), msgspec.json.encode(body), {"accept": "application/json"})

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings:
        if not _is_titan(ctx):
            return super().decode_reply(body, ctx)
        reply = msgspec.json.decode(body, type=_Titan)
        return Embeddings([reply.embedding], Usage(reply.input_text_token_count))


def _is_titan(ctx: Context) -> bool:
    return "titan_embeddings" in profile_of(ctx.options.get(BASE_MODEL, ctx.model)).traits


def _titan(request: EmbeddingRequest, model: str, ctx: Context) -> dict[str, object]:
    if len(request.texts) != 1:
        raise ctx.unsupported("input", "it embeds one text at a time.")
    if cohere.purpose_of(request, ctx):
        ctx.notes.add("purpose", "dropped", "the model embeds every text alike")
    if request.truncate:
        ctx.notes.add("truncate", "dropped", "the model refuses a text that is too long")
    # The first generation has one width, which the engine compares with what was asked.
    dimensions = request.dimensions if "-v2" in model else None
    return dict(ctx.options) | present({"inputText": request.texts[0], "dimensions": dimensions})


def _cohere(request: EmbeddingRequest, model: str, ctx: Context) -> dict[str, object]:
    if "-v3" in model and request.truncate and any(len(text) > _COHERE_V3_CHARACTERS for text in request.texts):
        ctx.notes.add("input", "emulated", f"as asked, texts are cut, to {_COHERE_V3_CHARACTERS} characters")
        request = replace(request, texts=[text[:_COHERE_V3_CHARACTERS] for text in request.texts])
    body = cohere.embedding_fields(request, ctx)
    if "-v3" not in model and body["truncate"] == "END":
        body["truncate"] = "RIGHT"
    return body
