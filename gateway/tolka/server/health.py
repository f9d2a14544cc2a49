"""`/health` and `/ready`."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tolka.engine.engine import Engine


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
        """503 when no route can be served. A mock does not make up for real providers that are all down."""
        await engine.fleet.refresh()
        hosts = [
            [host for target in route.targets for host in target.pool.hosts] for route in engine.router.routes.values()
        ]
        count = sum(any(host.healthy for host in serving) for serving in hosts)
        real = {host for serving in hosts for host in serving if host.provider.url}
        status: Literal["ready", "degraded", "unavailable"] = "ready" if count == len(hosts) else "degraded"
        # Without the store of keys, most callers would be refused.
        locked_out = engine.keyring.closed and engine.keyring.failure
        if locked_out or not count or (real and not any(host.healthy for host in real)):
            status, response.status_code, response.headers["retry-after"] = "unavailable", 503, "2"
        return Readiness(status=status, routes=len(hosts), routes_ready=count)

    return routes
