"""What the dashboard reads. All of it needs an admin, and covers every worker."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response

from tolka.engine.engine import Engine
from tolka.engine.host import Host
from tolka.providers.base import Loads
from tolka.server.guard import admin_only
from tolka.server.peers import Peers
from tolka.server.ui.history import STEP_SECONDS, STEPS, History
from tolka_codecs.model import GatewayError, ModelInfo

TICK_SECONDS = 0.5
# The page then connects again, so a key that was revoked does not go on reading.
FEED_SECONDS = 15


def router(engine: Engine, history: History, peers: Peers) -> APIRouter:
    captures = history.captures
    peers.offer(history.news, captures.turn, captures.show)

    async def admit(request: Request, response: Response) -> None:
        if not engine.config.server.dashboard:
            raise GatewayError("forbidden", "The dashboard is turned off by server.dashboard.", code="dashboard_off")
        if _from_another_page(request) and not engine.keyring.closed:
            message = "server.allowed_origins lets a page use the models, not see what others asked them."
            raise GatewayError("forbidden", message, code="origin_not_allowed")
        response.headers["cache-control"] = "no-store"

    routes = APIRouter(prefix="/ui/api", include_in_schema=False, dependencies=[Depends(admin_only), Depends(admit)])

    @routes.get("/access")
    async def access() -> Any:
        return {"admin": True}

    @routes.get("/feed")
    async def feed() -> Response:
        from sse_starlette import EventSourceResponse

        return EventSourceResponse(_feed(history, peers), send_timeout=FEED_SECONDS)

    @routes.get("/overview")
    async def overview() -> Any:
        return {"routes": _routes(engine), "hosts": await asyncio.gather(*map(_host, engine.fleet.hosts))}

    @routes.put("/capture")
    async def capture(on: bool) -> Any:
        """It takes no body, since FastAPI would read one of any size before it asked who is calling."""
        await peers.ask(captures.turn, on)
        return {"on": on}

    @routes.get("/requests/{request_id}/bodies")
    async def bodies(request_id: str) -> Any:
        for found in filter(None, await peers.ask(captures.show, request_id)):
            return found
        raise GatewayError("not_found", "No bodies are kept for this request.", code="not_captured")

    return routes


def _from_another_page(request: Request) -> bool:
    """Behind a proxy that rewrites `Host`, only the browser's own word tells that the page is ours."""
    origin, headers = request.headers.get("origin"), request.headers
    if origin is None or headers.get("sec-fetch-site") == "same-origin":
        return False
    return origin.partition("://")[2] != headers.get("host")


async def _feed(history: History, peers: Peers) -> AsyncIterator[str]:
    seen: dict[str, int] = {}
    ends = time.monotonic() + FEED_SECONDS
    while time.monotonic() < ends:
        news = await peers.ask(history.news, seen)
        seen |= {each["worker"]: each["count"] for each in news}
        event = {"workers": peers.count, "step_seconds": STEP_SECONDS, "steps": STEPS, "news": news}
        yield msgspec.json.encode(event).decode()
        await asyncio.sleep(TICK_SECONDS)


def _routes(engine: Engine) -> list[dict[str, Any]]:
    return [
        {
            "name": route.name,
            "strict": route.settings.strict,
            "targets": [
                {"label": target.label, "provider": target.pool.name, "weight": target.weight}
                for target in route.targets
            ],
        }
        for route in engine.router.routes.values()
    ]


async def _host(host: Host) -> dict[str, Any]:
    provider, loaded = host.provider, None
    if isinstance(provider, Loads) and host.down is None:
        with suppress(GatewayError):
            loaded = list(map(_loaded, await host.in_time(provider.loaded())))
    return {
        "provider": provider.name,
        "type": provider.settings.type,
        "url": provider.url,
        "max_concurrency": provider.settings.max_concurrency,
        "loaded": loaded,
    }


def _loaded(model: ModelInfo) -> dict[str, Any]:
    facts = {carried.path[0]: carried.value for carried in model.extra.fields} if model.extra else {}
    return {"name": model.name, "window": facts.get("context_length"), "bytes": facts.get("size")}
