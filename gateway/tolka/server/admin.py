"""`/admin/usage`."""

from datetime import date

import msgspec
from fastapi import APIRouter, Depends, Response

from tolka.engine.engine import Engine
from tolka.engine.usage import report
from tolka.server.guard import admin_only


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/admin", tags=["gateway"], dependencies=[Depends(admin_only)])

    @routes.get("/usage", summary="Usage by day, key and model")
    async def usage(since: date | None = None, until: date | None = None, key: str | None = None) -> Response:
        """The rows of `tolka usage --format json`. Days are those of UTC, and the default is this month so far."""
        rows = await report(engine.state.meter, since, until, key)
        return Response(msgspec.json.encode(rows), media_type="application/json")

    return routes
