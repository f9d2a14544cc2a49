"""The engine's life cycle, and the way in for every kind of request."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, assert_never

from msgspec.structs import replace

from tolka.config import Config, ConfigError
from tolka.engine import embeddings, media, operations, reload
from tolka.engine.accounts import Accounts
from tolka.engine.affinity import conversation_of
from tolka.engine.callers import Caller
from tolka.engine.catalog import Catalog
from tolka.engine.failover import Failover
from tolka.engine.fanout import fan_out
from tolka.engine.fleet import Fleet
from tolka.engine.job import Job, Observer
from tolka.engine.keyring import Keyring
from tolka.engine.router import Route, Router, no_such_model
from tolka.providers.base import Emit, Services
from tolka.state import StateUnavailable, open_state
from tolka_codecs.model import (
    ChatRequest,
    CountRequest,
    EmbeddingRequest,
    Event,
    GatewayError,
    ListModels,
    LoadRequest,
    Request,
    RerankRequest,
    ShowModel,
    Thinking,
)
from tolka_codecs.stream.collect import collect

RESTART_SECONDS = 1

log = logging.getLogger("tolka")


class Engine:
    config: Config
    router: Router

    def __init__(self, config: Config) -> None:
        self.state = open_state(config)
        self.fleet = Fleet(Services(self.state.records, self.state.shared))
        self.keyring = Keyring(self.state)
        self.accounts = Accounts(self.state.meter)
        self.observers: list[Observer] = []
        # Each may refuse a new configuration with a `ConfigError`.
        self.reload_checks: list[Callable[[Config], None]] = [self.keyring.check, self._keep_state]
        self.started = False
        self._starting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self.config = config
        self.apply(config)

    def apply(self, config: Config) -> None:
        """Requests in flight finish on the routes that they began with."""
        for check in self.reload_checks:
            check(config)
        self.fleet.apply(config)
        media.configure(self.fleet.services, config.media)
        self.keyring.configure(config)
        self.accounts.configure(config)
        self.config, self.router = config, Router(config, self.fleet.pools)

    def _keep_state(self, config: Config) -> None:
        if config.state != self.config.state:
            raise ConfigError("A change to `state` needs a restart.")

    async def start(self) -> None:
        async with self._starting:
            if self.started:
                return
            with suppress(StateUnavailable):
                await self.keyring.refresh()
            self.started = True
        for duty in self.keyring.follow, self.accounts.keep_books, self.fleet.watch:
            self.in_background(_without_end(duty))
        if self.config.path is not None:
            self.in_background(reload.follow(self.config.path, self.config.text, self.apply))
        self.in_background(self._stop_with_the_loop())
        # A task that is cancelled before its first step runs none of its code.
        await asyncio.sleep(0)

    async def _stop_with_the_loop(self) -> None:
        """A mounted app is never told to stop, and a test client may bring a new event loop for each request."""
        try:
            await asyncio.Event().wait()
        finally:
            if self.started:
                await self.stop()

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Run this until the engine stops."""
        self._tasks.add(asyncio.create_task(work))

    async def stop(self) -> None:
        self.started = False
        tasks, self._tasks = self._tasks - {asyncio.current_task()}, set()
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                log.error("A background task had failed.", exc_info=outcome)
        await self.accounts.close()
        await self.fleet.close()
        await self.state.close()

    def open(self, dialect: str, caller: Caller) -> Job:
        """Every job that is opened must be closed."""
        job = Job(dialect, caller, self.config.server.reasoning_field)
        for observer in self.observers:
            observer.opened(job)
        return job

    def close(self, job: Job) -> None:
        job.ctx.seconds = time.monotonic() - job.started
        for observer in self.observers:
            observer.closed(job)
        job.let_go()

    async def chat(self, job: Job, request: ChatRequest, deliver: Emit) -> None:
        """Delivers the reply's events: as they come if the request streams, else all at once."""
        job.stream = request.stream
        route = self._route(job, "completion" if request.completion else "chat", request.model)
        request = _with_defaults(request, route)
        conversation = conversation_of(request) if route.has_choice else None
        failover = Failover(job, route, self.config.retries, conversation)
        tab = await self.accounts.open(job, request, route)
        if tab is not None and request.stream:
            deliver = tab.settling_before_end(deliver)
        try:
            await failover.run(lambda attempt: fan_out(attempt, request, deliver))
        finally:
            if tab is not None:
                await tab.settle()

    async def answer(self, job: Job, request: Request) -> Any:
        """The whole answer, of the type that the request's class names."""
        if isinstance(request, ChatRequest):
            events: list[Event] = []

            async def gather(more: list[Event]) -> None:
                events.extend(more)

            await self.chat(job, request, gather)
            job.ctx.seconds = time.monotonic() - job.started
            return collect(events)
        if isinstance(request, ListModels):
            job.operation = "models"
            return await Catalog(self.router, job, request.loaded_only).models()
        model = request.chat.model if isinstance(request, CountRequest) else request.model
        route = self._route(job, _OPERATIONS[type(request)], model)
        if isinstance(request, ShowModel):
            return await Catalog(self.router, job).model(model, route)
        tab = await self.accounts.open(job, request, route)
        try:
            return await self._operate(job, request, route)
        finally:
            if tab is not None:
                await tab.settle()

    async def _operate(
        self, job: Job, request: CountRequest | EmbeddingRequest | RerankRequest | LoadRequest, route: Route
    ) -> Any:
        run = Failover(job, route, self.config.retries).run
        match request:
            case EmbeddingRequest():
                embeddings.require_one_model(route)
                return await run(lambda attempt: embeddings.embed(attempt, request))
            case RerankRequest():
                return await run(lambda attempt: operations.rerank(attempt, request))
            case CountRequest():
                return await run(lambda attempt: operations.count(attempt, _with_defaults(request.chat, route)))
            case LoadRequest():
                if not request.unload:
                    return await run(lambda attempt: operations.load(attempt, request))
                if not job.caller.admin:
                    raise GatewayError("forbidden", "Only an admin key may unload a model.")
                return await operations.unload(job, route, request)
            case _:
                assert_never(request)

    def _route(self, job: Job, operation: str, model: str) -> Route:
        job.operation, job.ctx.model = operation, model
        route = self.router.resolve(model)
        if not job.caller.may_use(model):
            raise no_such_model(model)
        job.route = route.name
        return route


_OPERATIONS: dict[type, str] = {
    EmbeddingRequest: "embeddings",
    RerankRequest: "rerank",
    CountRequest: "count",
    LoadRequest: "load",
    ShowModel: "models",
}


async def _without_end(duty: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """One fault must not end the time-outs, the usage or the revocations of all later requests."""
    while True:
        try:
            await duty()
        except Exception:
            log.exception("%s failed, and starts again.", duty.__qualname__)
        await asyncio.sleep(RESTART_SECONDS)


def _with_defaults(request: ChatRequest, route: Route) -> ChatRequest:
    settings = route.settings
    if request.thinking is None and settings.think is not None:
        request = replace(request, thinking=Thinking.of(settings.think))
    if request.max_output_tokens is None and settings.max_output_tokens is not None:
        request = replace(request, max_output_tokens=settings.max_output_tokens)
    return request
