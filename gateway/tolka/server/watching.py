"""Connects the log, the metrics, the traces and the dashboard to an engine, as its settings ask."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from tolka.engine.engine import Engine
from tolka.server.logs import AccessLog
from tolka.server.metrics.scrape import Metrics
from tolka.server.peers import Peers
from tolka.server.recorder import Recorder
from tolka.server.records import Record
from tolka.server.ui import api, pages
from tolka.server.ui.history import History
from tolka_codecs.model import GatewayError

if TYPE_CHECKING:
    from tolka.server.traces import Traces

log = logging.getLogger("tolka")


class Watching:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._recorder, self._peers = Recorder(self._read, self._wanted), Peers()
        self._log = AccessLog(engine.config.server)
        self._metrics = Metrics(engine, self._recorder, self._peers)
        self._traces = _traces()
        self._history = History(engine, self._recorder, self._peers.name)
        engine.observers += self._recorder, self._history.captures

    def router(self) -> APIRouter:
        routes = APIRouter(tags=["gateway"])

        @routes.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
        async def metrics() -> Response:
            if not self._engine.config.server.metrics:
                raise GatewayError("not_found", "Metrics are turned off by server.metrics.", code="metrics_off")
            return Response(await self._metrics.text(), media_type="text/plain; version=0.0.4; charset=utf-8")

        routes.include_router(api.router(self._engine, self._history, self._peers))
        routes.include_router(pages.router())
        return routes

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._peers.listening():
            try:
                yield
            finally:
                self._metrics.save()
                if self._traces:
                    await asyncio.to_thread(self._traces.close)

    def _wanted(self) -> bool:
        settings = self._engine.config.server
        dashboard = settings.dashboard or self._history.captures.on
        return settings.access_log or settings.metrics or dashboard or self._traces is not None

    def _read(self, records: list[Record]) -> None:
        settings = self._engine.config.server
        if settings.access_log:
            self._log.write(records)
        if settings.metrics:
            self._metrics.tally.add(records)
        if settings.dashboard:
            self._history.add(records)
        elif self._history.captures.on:
            self._history.captures.turn(False)
        if self._traces:
            self._traces.add(records)


def _traces() -> "Traces | None":
    wanted = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not wanted or os.environ.get("OTEL_TRACES_EXPORTER", "").lower() == "none":
        return None
    try:
        from tolka.server.traces import Traces
    except ImportError:
        log.warning("An OTLP endpoint is set, but no traces are sent: install Tolka with its `otel` extra.")
        return None
    return Traces()
