"""`/health` and `/ready`."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tolka.engine.engine import Engine
from tolka.engine.router import Target


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "unavailable"]
    routes: int
    routes_ready: int


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(tags=["gateway"])

    @routes.get("/health", summary="Is the gateway alive?")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/ready", summary="Can the gateway reach its models?", responses={503: {"model": Readiness}})
    async def ready(response: Response) -> Readiness:
        """503 when no host is healthy. A mock does not make up for real providers that are all down."""
        await engine.fleet.refresh()
        served = engine.router.routes.values()
        count = sum(any(map(_can_serve, route.targets)) for route in served)
        hosts = {host for route in served for target in route.targets for host in target.pool.hosts}
        real = {host for host in hosts if host.provider.url}
        status: Literal["ready", "degraded", "unavailable"] = "ready" if count == len(served) else "degraded"
        # Without the store of keys, most callers would be refused.
        locked_out = engine.keyring.closed and engine.keyring.failure
        if locked_out or not any(host.healthy for host in real or hosts):
            status, response.status_code, response.headers["retry-after"] = "unavailable", 503, "2"
        return Readiness(status=status, routes=len(served), routes_ready=count)

    return routes


def _can_serve(target: Target) -> bool:
    return any(host.healthy and ("*" in target.model or not host.lacks(target.model)) for host in target.pool.hosts)
