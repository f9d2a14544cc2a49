"""Holds a request against its key's limits while it runs, and books what it used however it ends."""

import asyncio
import logging
import time
from collections.abc import Awaitable

from msgspec.structs import replace

from tolka.config import Config
from tolka.engine.job import Job
from tolka.engine.limits import input_tokens
from tolka.engine.prices import Prices
from tolka.engine.router import Route
from tolka.providers.base import Emit
from tolka.state.meter import Claim, Meter
from tolka_codecs.model import End, Event, Request, Usage

# With the write itself, well within the second that a crash may lose.
FLUSH_SECONDS = 0.4
# How long a stop waits for requests that have been cancelled to be booked.
LAST_CALL_SECONDS = 3
# Providers often give no count for these.
_INPUT_ONLY = ("embeddings", "rerank")

log = logging.getLogger("tolka")


class Accounts:
    prices: Prices

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.open_tabs = 0
        self._books_anyone = False

    def configure(self, config: Config) -> None:
        self.prices = Prices(config.prices)
        # Without keys, only someone who has named a store wants a file for this.
        self._books_anyone = bool(config.state.location)

    async def open(self, job: Job, request: Request, route: Route) -> "Tab | None":
        """Raises the 429. A tab must be settled; a caller whose use is not booked gets none."""
        caller, claim = job.caller, None
        if not caller.name and not self._books_anyone:
            return None
        if (allowance := caller.allowance) is not None:
            claim = allowance.claim(request, route, self.prices)
            standing = await self.meter.admit(claim)
            job.headers += allowance.headers(job.dialect, claim, standing)
            if not standing.admitted:
                error, passing = allowance.refusal(claim, standing)
                if not passing:
                    job.headers.append((b"x-should-retry", b"false"))
                raise error
        self.open_tabs += 1
        return Tab(self, job, request, claim)

    async def keep_books(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            await self.write_down()

    async def write_down(self) -> None:
        if self.meter.dirty:
            await self.meter.flush()

    async def close(self) -> None:
        deadline = time.monotonic() + LAST_CALL_SECONDS
        while self.open_tabs and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if not await self.meter.flush():
            log.error("The last usage could not be stored, and is lost.")


class Tab:
    __slots__ = ("_accounts", "_claim", "_job", "_request", "_settled")

    def __init__(self, accounts: Accounts, job: Job, request: Request, claim: Claim | None) -> None:
        self._accounts = accounts
        self._job = job
        self._request = request
        self._claim = claim
        self._settled = False

    def settling_before_end(self, deliver: Emit) -> Emit:
        """A client that has seen the end may send its next request at once, and must find its place free."""
        if self._claim is None:
            return deliver

        async def last(events: list[Event]) -> None:
            if self._job.attempts[-1].usage is not None:
                await self.settle()
            await deliver(events)

        def each(events: list[Event]) -> Awaitable[None]:
            return last(events) if events and type(events[-1]) is End else deliver(events)

        return each

    async def settle(self) -> None:
        if self._settled:
            return
        self._settled = True
        self._accounts.open_tabs -= 1
        job, accounts, tokens, requests = self._job, self._accounts, 0, 1
        # Each attempt's tokens go to its own target. The request is counted once, with the last that used any.
        for attempt in reversed(job.attempts):
            usage = attempt.usage
            if job.operation in _INPUT_ONLY and attempt.sent and not attempt.error and not (usage and usage.total):
                usage = Usage(input_tokens(self._request), estimated=True)
            if usage is not None:
                if requests and len(job.attempts) > 1 and job.usage.estimated:
                    usage = replace(usage, estimated=True)
                target = attempt.target.label
                cost = accounts.prices.cost(target, usage)
                accounts.meter.add(job.caller.name, job.ctx.model, target, usage, cost, requests)
                tokens, requests = tokens + usage.total, 0
        if self._claim is not None:
            await accounts.meter.release(self._claim, tokens)
