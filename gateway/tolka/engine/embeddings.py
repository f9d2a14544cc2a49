"""Embeddings: in batches that the provider takes, from one model only, and exactly as wide as asked."""

from msgspec.structs import replace

from tolka.engine.attempt import Attempt
from tolka.engine.host import plain_name
from tolka.engine.router import Route
from tolka.providers.base import Embeds
from tolka_codecs.model import EmbeddingRequest, Embeddings, GatewayError, Usage, invalid

MAX_TEXTS = 2048


def require_one_model(route: Route) -> None:
    """Vectors of two models cannot be compared, and a fallback would mix them in an index without anyone seeing it."""
    if not route.settings.same_model and len({plain_name(target.model) for target in route.targets}) > 1:
        message = (
            f"The route `{route.name}` cannot serve embeddings, because its targets are different models. "
            "Give embeddings a route of their own, or set `same_model: true` if these are copies of one model."
        )
        raise GatewayError("invalid_request", message, param="model", code="mixed_embedding_models")


async def embed(attempt: Attempt, request: EmbeddingRequest) -> Embeddings:
    provider, ctx = attempt.host.provider, attempt.call.ctx
    if not isinstance(provider, Embeds) or not ctx.profile.embeddings:
        raise ctx.unsupported("model", "it is not an embedding model.")
    if request.token_ids is not None:
        raise invalid("input", "send text, not token ids. In LangChain, set check_embedding_ctx_length=False.")
    if not 0 < len(request.texts) <= MAX_TEXTS:
        raise invalid("input", f"expected from 1 to {MAX_TEXTS} texts.")
    size = ctx.profile.embedding_batch or MAX_TEXTS
    vectors, usage = [], Usage()
    async with attempt as call:
        for start in range(0, len(request.texts), size):
            batch = await provider.embed(replace(request, texts=request.texts[start : start + size]), call)
            vectors += batch.vectors
            attempt.usage = usage = usage + batch.usage
    if len(vectors) != len(request.texts):
        message = f"{attempt.target.label} gave {len(vectors)} vectors for {len(request.texts)} texts."
        raise GatewayError("bad_upstream", message)
    if request.dimensions not in (None, len(vectors[0])):
        raise ctx.unsupported("dimensions", f"its vectors are {len(vectors[0])} wide, not {request.dimensions}.")
    return Embeddings(vectors, usage)
