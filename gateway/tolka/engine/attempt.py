"""One call to one host: it holds a slot, and is cut short when the provider stays silent for too long."""

import asyncio
import dataclasses
import time
from types import TracebackType

from tolka.engine.host import Activity, Host
from tolka.engine.job import Job
from tolka.engine.router import Target
from tolka.providers.base import Call
from tolka_codecs.context import Context
from tolka_codecs.model import GatewayError, Profile, Usage


class Attempt:
    """Call the provider inside `async with`. Times are on the monotonic clock."""

    __slots__ = (
        "_lease",
        "_silent",
        "_task",
        "activity",
        "call",
        "deadline",
        "ended",
        "error",
        "first_token",
        "host",
        "job",
        "sent",
        "started",
        "target",
        "usage",
    )

    def __init__(self, job: Job, target: Target, host: Host, ctx: Context) -> None:
        self.job = job
        self.target = target
        self.host = host
        self.started = time.monotonic()
        # When it left the queue.
        self.sent: float | None = None
        self.first_token: float | None = None
        self.ended: float | None = None
        self.error: GatewayError | None = None
        self.usage: Usage | None = None
        self.call = Call(ctx, job.capture.tap(self) if job.capture else None, job.caller.admin, job.large)
        self._silent = False
        job.attempts.append(self)

    async def find_profile(self) -> Profile:
        profile = self.call.ctx.profile = await self.target.profile_on(self.host)
        return profile

    def again(self) -> "Attempt":
        """Another call to the same host that shares this one's notes."""
        ctx = dataclasses.replace(self.call.ctx, id=f"{self.job.ctx.id}{len(self.job.attempts)}")
        return Attempt(self.job, self.target, self.host, ctx)

    async def __aenter__(self) -> Call:
        host, task = self.host, asyncio.current_task()
        assert task is not None
        if not host.slots.take():
            await host.slots.wait(self.job.caller.name)
        shared = host.provider.services.shared
        self._lease = await host.slots.lease(shared, host.label, self.started) if shared else None
        self.activity = host.activity.get(self.target.model) or host.activity.setdefault(self.target.model, Activity())
        self.activity.requests += 1
        settings = host.provider.settings
        self.sent = time.monotonic()
        # A reply that is not streamed shows no sign of life until it is complete.
        self.deadline = self.sent + settings.first_token_seconds + (0 if self.job.stream else settings.idle_seconds)
        self._task = task
        host.running.add(self)
        return self.call

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.ended = time.monotonic()
        self.host.running.discard(self)
        if self._lease is not None:
            self._lease.release()
        self.host.slots.release()
        self.activity.requests -= 1
        if not self.activity.requests:
            del self.host.activity[self.target.model]
        if error is None:
            self.activity.heard = self.ended
        elif isinstance(error, GatewayError):
            self.error = error
        if self._silent and not self._task.uncancel():
            self.error = self._timed_out()
            raise self.error from None

    def cut_short(self) -> None:
        """For when `deadline`, which progress moves on, has passed."""
        if self.job.writing:
            # A slow reader is no fault of the provider's.
            self.deadline = time.monotonic() + self.host.provider.settings.idle_seconds
            return
        self.host.running.discard(self)
        self._silent = True
        self._task.cancel()

    def _timed_out(self) -> GatewayError:
        if self.first_token is not None:
            seconds = self.host.provider.settings.idle_seconds
            message = f"{self.target.label} fell silent for {seconds:g} s (its provider's `idle_seconds`)."
            return GatewayError("timeout", message, code="idle_timeout")
        waited = time.monotonic() - (self.sent or 0)
        message = f"{self.target.label} gave no answer in {waited:.0f} s (see its provider's `first_token_seconds`)."
        return GatewayError("timeout", message, code="first_token_timeout")
