"""The ASGI application."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from tolka.config import ConfigSource, load
from tolka.engine.engine import Engine
from tolka.server import admin, guard, health, inference
from tolka.server.cors import with_cors
from tolka.server.endpoints import Endpoints
from tolka.server.openapi import with_inference
from tolka.server.soon import Soon
from tolka.server.ui import pages
from tolka.server.watching import Watching
from tolka_codecs.dialects.openai_chat.errors import encode_error
from tolka_codecs.model import GatewayError, invalid
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.registry import codecs

# These and the dashboard's files need no key. A frontend marks its own with `Route.open`.
_OPEN_PATHS = ("/health", "/ready")


def create_app(config: ConfigSource = None) -> "App":
    """A FastAPI app for a configuration: a file's path, a mapping, or with neither the one that `tolka serve` uses."""
    return App(Engine(load(config)))


class App(FastAPI):
    """Inference requests skip FastAPI's stack, which would double their cost, unless middleware was added to it."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(title="Tolka", version=version("tolka"), lifespan=_lifespan, docs_url=None, redoc_url=None)
        self.engine = engine
        self.has_lifespan = False
        # Each runs in the background from start-up on.
        self.on_start: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self.endpoints = Endpoints(codecs().values())
        self._soon = Soon()
        self.watching = Watching(engine)
        self.include_router(health.router(engine))
        self.include_router(admin.router(engine))
        self.include_router(self.watching.router())
        for endpoint in self.endpoints.all:
            self.router.routes.append(Route(endpoint.route.path, _Inference(), methods=[endpoint.route.method]))
        self.add_exception_handler(HTTPException, _no_such_path)
        self.add_exception_handler(GatewayError, _refuse)
        self.add_exception_handler(RequestValidationError, _name_the_field)

    def openapi(self) -> dict[str, Any]:
        return with_inference(super().openapi(), self.endpoints.all)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        engine = self.engine
        if not engine.started:
            # An app that is mounted in another gets no lifespan events.
            await engine.start()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        try:
            if "origin" in headers:
                return await with_cors(partial(self._serve, headers), engine.config.server)(scope, receive, send)
            return await self._serve(headers, scope, receive, send)
        finally:
            if not self.has_lifespan:
                # Nothing will announce the stop, but a server waits for its requests.
                await engine.accounts.write_down()

    def _serve(self, headers: dict[str, str], scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        engine = self.engine
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if found := self.endpoints.find(scope["method"], path, headers):
            if not self.user_middleware:
                return inference.serve(engine, self._soon, found, headers, scope, receive, send)
            scope["tolka.inference"] = partial(inference.serve, engine, self._soon, found, headers)
        else:
            try:
                scope["tolka.caller"] = guard.admit(engine, headers, path in _OPEN_PATHS or pages.is_static(path))
            except GatewayError as error:
                # A browser cannot send a key for an address that was typed, so this refusal asks for one.
                signs_in = error.status == 401 and path == "/docs"
                return (pages.page(401) if signs_in else _refuse(None, error))(scope, receive, send)
        return super().__call__(scope, receive, send)


class _Inference:
    """Where an inference request arrives after the middleware."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "tolka.inference" not in scope:
            raise HTTPException(405)
        await scope["tolka.inference"](scope, receive, send)


@asynccontextmanager
async def _lifespan(app: App) -> AsyncIterator[None]:
    await app.engine.start()
    app.has_lifespan = True
    for work in app.on_start:
        app.engine.in_background(work())
    async with app.watching.running():
        try:
            yield
        finally:
            await app.engine.stop()


def _refuse(request: Request | None, error: Exception) -> Response:
    assert isinstance(error, GatewayError)
    http = encode_error(error)
    headers = {"retry-after": "1"} if error.status in (429, 503) else None
    if error.status == 401:
        headers = {"www-authenticate": "Bearer"}
    return Response(http.body, http.status, headers, http.media_type)


def _name_the_field(request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    return _refuse(request, invalid(str(first["loc"][-1]), f"{first['msg']}."))


async def _no_such_path(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{request.method} {request.scope['path'][:200]}: {error.detail}."
    if error.status_code == 404:
        message += " An OpenAI client's base URL ends in /v1, and /docs lists the paths."
    refusal = GatewayError("invalid_request", message, code="unknown_url", status=error.status_code)
    # A wrong base URL is the commonest mistake, so the log and the dashboard show it.
    job = request.app.engine.open("", request.scope["tolka.caller"])
    job.http, job.error = HttpRequest(request.scope["path"], method=request.method), refusal
    request.app.engine.close(job)
    response = _refuse(request, refusal)
    response.headers.update({"x-request-id": job.ctx.id, **(error.headers or {})})
    return response
