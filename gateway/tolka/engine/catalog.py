"""The models that a caller can ask for, under the names that it must use."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from msgspec.structs import replace

from tolka.engine.host import Host, plain_name
from tolka.engine.job import Job
from tolka.engine.pool import Pool
from tolka.engine.router import Route, Router, Target
from tolka.providers.base import Loads
from tolka_codecs.model import GatewayError, ModelInfo, Profile

T = TypeVar("T")
TIMEOUT_SECONDS = 10
# A machine that is switched off must not hold up every list, and one that has just come back answers in this time.
DOWN_TIMEOUT_SECONDS = 1


class Catalog:
    """Answers one request, and asks each host for its list at most once."""

    def __init__(self, router: Router, job: Job, loaded_only: bool = False) -> None:
        self._router = router
        self._job = job
        self._loaded_only = loaded_only
        self._listed: dict[Pool, dict[str, ModelInfo]] = {}

    async def models(self) -> list[ModelInfo]:
        """A provider that cannot be asked costs its own entries and a note, not the list."""
        may_use = self._job.caller.may_use
        routes = [route for route in self._router.routes.values() if "*" in route.name or may_use(route.name)]
        await self._ask({target.pool for route in routes for target in route.targets})
        names = dict.fromkeys(name for route in routes for name in self._names(route))
        entries = [self._entry(name, self._router.resolve(name)) for name in names if may_use(name)]
        return [entry for entry in await asyncio.gather(*entries) if entry is not None]

    async def model(self, name: str, route: Route) -> ModelInfo:
        target, host, profile = await _first_to_answer(route)
        await self._ask({target.pool for target in route.targets})
        entry = self._describe(name, route, profile)
        if more := await _in_time(host.provider.describe(target.model), host):
            listed = entry.extra.fields if entry.extra and entry.extra.dialect == more.dialect else ()
            entry.extra = replace(more, fields=listed + more.fields)
        return entry

    def _names(self, route: Route) -> list[str]:
        if "*" not in route.name:
            return [route.name]
        return [
            name
            for target in route.targets
            for name in self._router.names_for(
                target, route, [each.name for each in self._listed[target.pool].values()]
            )
        ]

    async def _entry(self, name: str, route: Route) -> ModelInfo | None:
        if self._loaded_only and self._listing_of(route) is None:
            return None
        try:
            return self._describe(name, route, (await _first_to_answer(route))[2])
        except GatewayError:
            return self._describe(name, route, None)

    def _describe(self, name: str, route: Route, profile: Profile | None) -> ModelInfo:
        listed = self._listing_of(route) or ModelInfo(name, route.targets[0].pool.name)
        return replace(listed, name=name, profile=profile)

    def _listing_of(self, route: Route) -> ModelInfo | None:
        return next(filter(None, (self._listed[each.pool].get(plain_name(each.model)) for each in route.targets)), None)

    async def _ask(self, pools: set[Pool]) -> None:
        self._listed = {pool: {} for pool in pools}
        await asyncio.gather(*(self._ask_host(pool, host) for pool in pools for host in pool.hosts))

    async def _ask_host(self, pool: Pool, host: Host) -> None:
        provider = host.provider
        try:
            if not self._loaded_only:
                listed = await _in_time(provider.models(), host)
            else:
                listed = await _in_time(provider.loaded(), host) if isinstance(provider, Loads) else []
        except GatewayError as error:
            self._job.ctx.notes.add(f"models.{pool.name}", "dropped", error.message)
            return
        for model in listed:
            self._listed[pool].setdefault(plain_name(model.name), replace(model, provider=pool.name))


async def _first_to_answer(route: Route) -> tuple[Target, Host, Profile]:
    errors = []
    for target in route.targets:
        host = min(target.pool.having(target.model), key=lambda host: not host.healthy)
        try:
            return target, host, await _in_time(target.profile_on(host), host)
        except GatewayError as error:
            errors.append(error)
    raise errors[0]


def _in_time(answer: Awaitable[T], host: Host) -> Awaitable[T]:
    return host.in_time(answer, TIMEOUT_SECONDS if host.down is None else DOWN_TIMEOUT_SECONDS)
