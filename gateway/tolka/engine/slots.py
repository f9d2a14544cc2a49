"""A host's queue: bounded in depth and in wait, and fair among callers."""

import asyncio
import random
import time
from collections import deque

from tolka.config.providers import ProviderSettings
from tolka.state import Lease, Shared
from tolka_codecs.model import GatewayError

POLL_SECONDS = 0.03


class Slots:
    def __init__(self, settings: ProviderSettings) -> None:
        self.settings = settings
        self.active = 0
        self.waiting = 0
        # Callers take turns in the order of this mapping.
        self._lines: dict[str, deque[asyncio.Future[None]]] = {}

    def configure(self, settings: ProviderSettings) -> None:
        self.settings = settings
        self._let_in()

    def take(self) -> bool:
        """Take a slot if one is free. Nobody waits while one is, so this jumps no queue."""
        limit = self.settings.max_concurrency
        free = limit is None or self.active < limit
        self.active += free
        return free

    async def wait(self, caller: str) -> None:
        """Wait for a slot, after `take` has failed."""
        if self.waiting >= self.settings.max_queue:
            self._make_room_for(caller)
        turn = asyncio.get_running_loop().create_future()
        self._lines.setdefault(caller, deque()).append(turn)
        self.waiting += 1
        try:
            async with asyncio.timeout(self.settings.queue_seconds):
                await turn
        except (TimeoutError, asyncio.CancelledError) as interruption:
            if turn in self._lines.get(caller, ()):
                self._remove(caller, turn)
            elif not turn.cancelled() and turn.exception() is None:
                self.release()
            if isinstance(interruption, TimeoutError):
                raise self._waited_too_long() from None
            raise

    async def lease(self, shared: Shared, host: str, since: float) -> Lease | None:
        """With a slot here in hand, wait for one among all the replicas. The slot here is given back on failure."""
        limit = self.settings.max_concurrency
        try:
            # After a wait here, the other replicas get their chance first.
            pause = time.monotonic() - since > POLL_SECONDS
            while limit is not None:
                if pause:
                    await asyncio.sleep(random.uniform(0.5, 1.5) * POLL_SECONDS)
                if lease := await shared.lease(f"slots:{host}", limit):
                    return lease
                if time.monotonic() - since > self.settings.queue_seconds:
                    raise self._waited_too_long()
                pause = True
        except BaseException:
            self.release()
            raise
        return None

    def release(self) -> None:
        self.active -= 1
        if self.waiting:
            self._let_in()

    def _waited_too_long(self) -> GatewayError:
        return busy(f"No slot came free in {self.settings.queue_seconds:g} s.", "queue_timeout")

    def _let_in(self) -> None:
        while self._lines and self.take():
            caller, line = next(iter(self._lines.items()))
            turn = self._remove(caller, line[0])
            if line:
                self._lines[caller] = self._lines.pop(caller)
            if turn.cancelled():
                self.active -= 1
            else:
                turn.set_result(None)

    def _make_room_for(self, caller: str) -> None:
        """One caller cannot fill the queue against the others: the longest line gives up its last place."""
        refusal = busy(f"{self.waiting} requests are already waiting.", "queue_full")
        longest = max(self._lines, key=lambda name: len(self._lines[name]), default=caller)
        if len(self._lines.get(longest, ())) <= len(self._lines.get(caller, ())) + 1:
            raise refusal
        turn = self._remove(longest, self._lines[longest][-1])
        if not turn.cancelled():
            turn.set_exception(refusal)

    def _remove(self, caller: str, turn: asyncio.Future[None]) -> asyncio.Future[None]:
        self._lines[caller].remove(turn)
        self.waiting -= 1
        if not self._lines[caller]:
            del self._lines[caller]
        return turn


def busy(cause: str, code: str) -> GatewayError:
    return GatewayError(
        "rate_limited", f"The model's host is at its `max_concurrency`. {cause}", code=code, retry_after=1
    )
