"""Embeddings: in batches that the provider takes, from one model only, and exactly as wide as asked."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from tolka.engine.attempt import Attempt
from tolka.engine.host import plain_name
from tolka.engine.router import Route
from tolka.engine.token_ids import texts_of
from tolka.providers.base import Embeds
from tolka_codecs.context import Context
from tolka_codecs.model import EmbeddingRequest, Embeddings, GatewayError, Usage, invalid

MAX_TEXTS = 2048
# Parsing a reply cannot be interrupted, and for this many vectors it takes about 15 ms.
MAX_BATCH = 256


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
        request = replace(request, texts=await texts_of(request.token_ids), token_ids=None)
        ctx.notes.add("input", "emulated", "the token ids were read as cl100k's, and sent as text")
    if not 0 < len(request.texts) <= MAX_TEXTS:
        raise invalid("input", f"expected from 1 to {MAX_TEXTS} texts.")
    size = min(ctx.profile.embedding_batch or MAX_BATCH, MAX_BATCH)
    vectors, usage, cut = [], Usage(), False

    async def embed_texts(texts: list[str]) -> Embeddings:
        """No provider says whether it has cut a text, so it may cut only after it has refused one."""
        nonlocal cut
        if request.truncate:
            try:
                return await provider.embed(replace(request, texts=texts, truncate=False), attempt.call)
            except GatewayError as error:
                # Not every wording of "too long" is known.
                if error.kind not in ("context_length", "invalid_request"):
                    raise
                cut = True
        return await provider.embed(replace(request, texts=texts), attempt.call)

    async with attempt:
        for start in range(0, len(request.texts), size):
            texts = request.texts[start : start + size]
            try:
                batch = await embed_texts(texts)
            except GatewayError as error:
                if error.kind == "context_length" and (index := await _first_too_long(texts, embed_texts)) is not None:
                    raise _too_long(start + index, ctx, bool(request.truncate)) from None
                raise
            vectors += batch.vectors
            attempt.usage = usage = usage + batch.usage if start else batch.usage
    if len(vectors) != len(request.texts):
        message = f"{attempt.target.label} gave {len(vectors)} vectors for {len(request.texts)} texts."
        raise GatewayError("bad_upstream", message)
    if request.dimensions not in (None, len(vectors[0])):
        raise ctx.unsupported("dimensions", f"its vectors are {len(vectors[0])} wide, not {request.dimensions}.")
    if cut:
        ctx.notes.add("input", "changed", "a text was cut to fit the model's window, as `truncate` allows")
    return Embeddings(vectors, usage)


async def _first_too_long(texts: list[str], embed_texts: Callable[[list[str]], Awaitable[Embeddings]]) -> int | None:
    """Providers refuse a batch without saying for which text. Halving it costs about what the batch would have."""

    async def refused(start: int, end: int) -> bool:
        try:
            await embed_texts(texts[start:end])
        except GatewayError as error:
            if error.kind != "context_length":
                raise
            return True
        return False

    start, end, proven = 0, len(texts), True
    while end - start > 1:
        middle = (start + end) // 2
        proven = await refused(start, middle)
        start, end = (start, middle) if proven else (middle, end)
    # The limit may have been on the batch as a whole.
    return start if proven or await refused(start, end) else None


def _too_long(index: int, ctx: Context, may_cut: bool) -> GatewayError:
    window = f" of {ctx.profile.context_window} tokens" if ctx.profile.context_window else ""
    other_way = ": this provider cannot cut it" if may_cut else ", or send `truncate: true` to embed only its beginning"
    message = f"`input[{index}]` exceeds the context window{window} of {ctx.model}. Split the text{other_way}."
    return GatewayError("context_length", message, param=f"input[{index}]")
