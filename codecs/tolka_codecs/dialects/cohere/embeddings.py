"""Embeddings in Cohere's shape, which its models keep on Bedrock too."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.model import EmbeddingRequest, Embeddings, Usage, invalid
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

BATCH = 96
_INPUT_TYPES = {
    "query": "search_query",
    "document": "search_document",
    "classification": "classification",
    "clustering": "clustering",
}
_PURPOSES = {word: purpose for purpose, own in _INPUT_TYPES.items() for word in (purpose, own)}


def purpose_of(request: EmbeddingRequest, ctx: Context) -> str | None:
    """OpenAI's dialect has no field for it, so its clients add `input_type`. Accounts for all the other extras."""
    if (extra := request.extra) is None:
        return request.purpose
    given = {carried.path: carried for carried in extra.fields}
    named = given.pop(("input_type",), None)
    ctx.leave_out(replace(extra, fields=tuple(given.values())))
    if named is None or named.value is None:
        return request.purpose
    if str(named.value) not in _PURPOSES:
        raise invalid("input_type", f"expected one of {', '.join(_PURPOSES)}.")
    return _PURPOSES[named.value]


def embedding_fields(request: EmbeddingRequest, ctx: Context) -> dict[str, Any]:
    purpose = purpose_of(request, ctx)
    if purpose == "similarity":
        ctx.notes.add("purpose", "changed", "the provider's nearest is clustering")
        purpose = "clustering"
    if purpose is None and "input_type" not in ctx.options:
        ctx.notes.add("input_type", "emulated", "the provider needs one, so the texts are embedded as documents")
        purpose = "document"
    fields = {
        "texts": request.texts,
        "input_type": purpose and _INPUT_TYPES[purpose],
        "embedding_types": ["float"],
        # The third generation has one width, which the engine compares with what was asked.
        "output_dimension": None if "-v3" in ctx.model else request.dimensions,
        "truncate": None if request.truncate is None else "END" if request.truncate else "NONE",
    }
    return {"truncate": "NONE", **ctx.options, **present(fields)}


class _Units(msgspec.Struct):
    input_tokens: float | None = None


class _Meta(msgspec.Struct):
    billed_units: _Units | None = None


class _ByType(msgspec.Struct):
    floats: list[list[float]] = msgspec.field(name="float")


class _Embedded(msgspec.Struct):
    embeddings: _ByType | list[list[float]]
    meta: _Meta | None = None


class Embed:
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        return HttpRequest("/v2/embed", msgspec.json.encode(embedding_fields(request, ctx) | {"model": ctx.model}))

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings:
        reply = msgspec.json.decode(body, type=_Embedded)
        tokens = reply.meta.billed_units.input_tokens if reply.meta and reply.meta.billed_units else None
        vectors = reply.embeddings if isinstance(reply.embeddings, list) else reply.embeddings.floats
        return Embeddings(vectors, Usage(None if tokens is None else int(tokens)))
