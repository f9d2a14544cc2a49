"""Retries and fallback along a route's targets, within one budget and only while no content has gone out."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, TypeVar

from tolka.config.routes import RetrySettings
from tolka.engine.attempt import Attempt
from tolka.engine.host import Host
from tolka.engine.job import Job
from tolka.engine.router import Route, Target
from tolka.providers.base import Call, Loads
from tolka_codecs.context import Context
from tolka_codecs.model import GatewayError, LoadRequest, Profile

T = TypeVar("T")
Step = Literal["give_up", "next_target", "next_host", "retry"]
Blame = Literal["host", "limit"] | None

# By the error's code, else by its kind: what to do next, and what to hold against the host.
_POLICY: dict[str, tuple[Step, Blame]] = {
    "unsupported": ("next_target", None),
    "context_length": ("next_target", None),
    "too_large": ("next_target", None),
    "bad_model_output": ("next_target", None),
    "not_found": ("next_host", None),
    "queue_full": ("next_host", None),
    "queue_timeout": ("next_host", None),
    "out_of_memory": ("next_host", None),
    "state_unavailable": ("give_up", None),
    "upstream_auth_failed": ("next_host", "host"),
    "timeout": ("next_host", "host"),
    "rate_limited": ("retry", "limit"),
    "overloaded": ("retry", "limit"),
    "unreachable": ("retry", "host"),
    "bad_upstream": ("retry", "host"),
}
_UNKNOWN_PROFILE = Profile()
BACKOFF_SECONDS = 0.25
UNLOAD_SECONDS = 30

log = logging.getLogger("tolka")


class Failover:
    def __init__(self, job: Job, route: Route, budget: RetrySettings, conversation: int | None = None) -> None:
        self._job = job
        self._route = route
        self._budget = budget
        self._conversation = conversation
        self._targets = route.in_order(conversation)
        # For each target, its hosts that have failed, and how many more tries each may have.
        self._tries_left: dict[Target, dict[Host, int]] = {}
        self._errors: list[GatewayError] = []
        self._spent = 0

    async def run(self, work: Callable[[Attempt], Awaitable[T]]) -> T:
        job = self._job
        while (chosen := await self._fresh() or await self._second_best()) is not None:
            target, host = chosen
            strict = self._route.settings.strict
            ctx = Context(job.ctx.id, host.provider.dialect, target.model, _UNKNOWN_PROFILE, target.options, strict)
            job.ctx.target, job.ctx.notes = target.label, ctx.notes
            attempt = Attempt(job, target, host, ctx)
            try:
                await attempt.find_profile()
                answer = await work(attempt)
            except GatewayError as error:
                if attempt.ended is None:
                    attempt.ended, attempt.error = time.monotonic(), error
                if not await self._may_go_on(attempt, error):
                    raise
                if self._spent >= self._budget.attempts or time.monotonic() - job.started > self._budget.seconds:
                    break
            else:
                # An estimate of tokens asks nothing of the host.
                if attempt.sent is not None:
                    host.succeeded()
                return answer
        # A caller should retry after an outage, not shorten its prompt because the fallback's window is small.
        passing = [error for error in self._errors if error.status >= 429]
        raise passing[-1] if passing else min(self._errors, key=lambda error: error.kind == "not_found")

    async def _fresh(self) -> tuple[Target, Host] | None:
        for target in self._targets:
            if host := await target.pool.choose(target.model, self._conversation, self._tries_left.get(target, ())):
                return target, host
        return None

    async def _second_best(self) -> tuple[Target, Host] | None:
        """Every host is resting or has failed, so take the one that will be ready first, and wait for it."""
        now = time.monotonic()
        options = []
        for target in self._targets:
            for host in target.pool.having(target.model):
                left = self._tries_left.get(target, {}).get(host)
                backoff = 0 if left is None else BACKOFF_SECONDS * 2 ** (self._budget.per_host - left)
                pause = max(backoff * random.uniform(0.5, 1), host.limited_until.get(target.model, 0) - now)
                if left != 0:
                    options.append((pause, host.resting_until, target, host))
        if not options:
            return None
        pause, _, target, host = min(options, key=lambda option: option[:2])
        if self._errors:
            if pause > self._budget.max_wait_seconds:
                return None
            await asyncio.sleep(pause)
        return target, host

    async def _may_go_on(self, attempt: Attempt, error: GatewayError) -> bool:
        step, blame = _POLICY.get(error.code) or _POLICY.get(error.kind) or ("give_up", None)
        target, host = attempt.target, attempt.host
        tries_left = self._tries_left.setdefault(target, {})
        # A host that was known to be down has had its chance.
        left = tries_left.get(host, 1 if host.down else self._budget.per_host + 1) - 1
        if blame == "host":
            host.failed(error)
        elif blame == "limit":
            host.limited(target.model, error.retry_after if error.retry_after is not None else BACKOFF_SECONDS)
        if step == "give_up" or self._job.committed:
            return False
        if error.code == "first_token_timeout" and host not in tries_left and await _unload_if_hung(attempt):
            step = "retry"
        tries_left[host] = left if step == "retry" else 0
        if step == "next_target":
            self._targets = [other for other in self._targets if other is not target]
        self._errors.append(error)
        self._spent += attempt.sent is not None or blame is not None
        return True


async def _unload_if_hung(attempt: Attempt) -> bool:
    """A model can hang until it is unloaded. If another request to it made progress, it is only busy."""
    provider, ctx = attempt.host.provider, attempt.call.ctx
    if not isinstance(provider, Loads) or attempt.sent is None or attempt.activity.heard >= attempt.sent:
        return False
    log.warning("%s seems to hang on %s, so it is unloaded.", attempt.target.label, attempt.host.label)
    with suppress(GatewayError, TimeoutError):
        async with asyncio.timeout(UNLOAD_SECONDS):
            plain = Context(ctx.id, ctx.dialect, ctx.model, ctx.profile)
            await provider.load(LoadRequest(ctx.model, unload=True), Call(plain))
            return True
    return False
