"""The smaller jobs that a target can be given: ranking, counting and loading."""

from tolka.engine.attempt import Attempt
from tolka.providers.base import Counts, Loads, Reranks
from tolka_codecs.adapt.estimate import prompt_tokens
from tolka_codecs.adapt.plan import plan
from tolka_codecs.model import ChatRequest, LoadRequest, Ranking, RerankRequest, Usage


async def rerank(attempt: Attempt, request: RerankRequest) -> Ranking:
    provider, ctx = attempt.host.provider, attempt.call.ctx
    if not isinstance(provider, Reranks) or not ctx.profile.rerank:
        raise ctx.unsupported("model", "it does not rank documents.")
    async with attempt as call:
        ranking = await provider.rerank(request, call)
    attempt.usage = ranking.usage
    return ranking


async def count(attempt: Attempt, request: ChatRequest) -> Usage:
    provider, ctx = attempt.host.provider, attempt.call.ctx
    request = plan(request, ctx).request
    if isinstance(provider, Counts):
        async with attempt as call:
            if (counted := await provider.count(request, call)) is not None:
                return counted
    ctx.notes.add("input_tokens", "emulated", "the provider counts no tokens, so this is a cautious estimate")
    return Usage(max(prompt_tokens(request), 1), estimated=True)


async def load(attempt: Attempt, request: LoadRequest) -> None:
    """A provider that has nothing to load is always ready."""
    if isinstance(provider := attempt.host.provider, Loads):
        async with attempt as call:
            await provider.load(request, call)
