"""The smaller jobs that a target can be given: ranking, counting and loading."""

import asyncio

from msgspec.structs import replace

from tolka.engine.attempt import Attempt
from tolka.engine.host import Host, plain_name
from tolka.engine.job import Job
from tolka.engine.router import Route, Target
from tolka.providers.base import Counts, Loads, Reranks
from tolka_codecs.adapt.estimate import prompt_tokens
from tolka_codecs.adapt.plan import plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, GatewayError, LoadRequest, Profile, Ranking, RerankRequest, Usage, invalid

MAX_DOCUMENTS = 10_000


async def rerank(attempt: Attempt, request: RerankRequest) -> Ranking:
    provider, ctx = attempt.host.provider, attempt.call.ctx
    if not isinstance(provider, Reranks) or not ctx.profile.rerank:
        raise ctx.unsupported("model", "it does not rank documents.")
    if not 0 < len(request.documents) <= MAX_DOCUMENTS:
        raise invalid("documents", f"expected from 1 to {MAX_DOCUMENTS} documents.")
    wanted = min(request.top_n or MAX_DOCUMENTS, len(request.documents))
    async with attempt as call:
        ranking = await provider.rerank(request, call)
        attempt.usage = ranking.usage
        if problem := _fault_in(ranking, len(request.documents), wanted):
            raise GatewayError("bad_upstream", f"The ranking from {attempt.target.label} {problem}.")
    # Not every server sorts, or obeys `top_n`.
    return replace(ranking, scores=sorted(ranking.scores, key=lambda scored: -scored[1])[:wanted])


def _fault_in(ranking: Ranking, documents: int, wanted: int) -> str | None:
    """Clients use the indexes on their own list, where a wrong one picks another document without a sign."""
    indexes = {index for index, _ in ranking.scores}
    if len(indexes) < len(ranking.scores):
        return "names a document twice"
    if len(indexes) < wanted:
        return f"has {len(indexes)} results where {wanted} are due"
    return "names a document that was not sent" if min(indexes) < 0 or max(indexes) >= documents else None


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


async def unload(job: Job, route: Route, request: LoadRequest) -> None:
    """Any host of the route may hold the model, so each is told, whatever the others answer."""

    async def tell(target: Target, host: Host) -> GatewayError | None:
        ctx = Context(job.ctx.id, host.provider.dialect, target.model, Profile(), target.options)
        try:
            await load(Attempt(job, target, host, ctx), request)
        except GatewayError as error:
            return error
        host.loaded.discard(plain_name(target.model))
        return None

    job.ctx.target = route.targets[0].label
    places = [(target, host) for target in route.targets for host in target.pool.having(target.model)]
    errors = [*filter(None, await asyncio.gather(*(tell(*place) for place in places)))]
    # A host that is down, or lacks the model, holds nothing.
    failures = [error for error in errors if error.kind not in ("not_found", "unreachable")]
    if failures or len(errors) == len(places):
        raise (failures or errors)[0]
