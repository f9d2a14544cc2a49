"""The context window of one set of weights on one host.

Ollama reloads a model whenever `num_ctx` changes, which takes seconds and empties its prompt cache. So all requests
share one size, which only grows for as long as the model stays in memory.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Protocol

from tolka_codecs.model import GatewayError

# What Ollama gives a request without `num_ctx`, unless it has a large GPU or is told otherwise.
USUAL_DEFAULT = 4096
MAX_RESERVE = 4096
NO_LIMIT = 2**31
FRESH_SECONDS = 3


class Tenant(Protocol):
    """A request, as the window sees it."""

    # The prompt's tokens, and the most that the reply may have.
    tokens: int
    output: int
    # The size that it insists on, or 0, and the largest that it may cause.
    least: int
    ceiling: int

    async def look(self) -> int:
        """The size at which Ollama has these weights in memory, or 0."""

    async def load_at_default(self) -> None: ...


class Window:
    def __init__(self) -> None:
        # 0 while the model is not in memory.
        self.size = 0
        # The `num_ctx` to send. With `None` the operator's default holds.
        self.asked: int | None = None
        # That default, or 0 until it has been seen.
        self.default = 0
        # Falls when a size runs out of memory.
        self.limit = NO_LIMIT
        # A size that a reply has filled.
        self.outgrown = 0
        self._previous = 0
        self._fresh_until = -math.inf
        self._users = 0
        self._waiting: dict[Tenant, None] = {}
        self._lock = asyncio.Lock()
        # Only this makes newcomers queue. If the queue itself did, under steady load it would never end.
        self._settling = False
        self._emptied: asyncio.Event | None = None

    def settled_at(self, ceiling: int) -> bool:
        """Whether a request can enter without being measured, since it could not make the window grow."""
        return self.size >= ceiling and not self._settling and time.monotonic() < self._fresh_until

    def take(self) -> None:
        self._users += 1

    async def enter(self, tenant: Tenant) -> None:
        """Waits for a size that suits the tenant, which then stays until it leaves."""
        if self._settling or not self.size or time.monotonic() >= self._fresh_until or self._size_for(tenant):
            self._waiting[tenant] = None
            try:
                async with self._lock:
                    self._settling = True
                    try:
                        await self._settle(tenant)
                    finally:
                        self._settling = False
            finally:
                del self._waiting[tenant]
        self.take()

    def leave(self) -> None:
        self._users -= 1
        if self._emptied is not None and not self._users:
            self._emptied.set()

    def confirm(self) -> None:
        """A reply has come. While others are on their way the model stays at this size, so nobody need look."""
        if self._users > 1 and self._fresh_until > -math.inf:
            self._fresh_until = time.monotonic() + FRESH_SECONDS

    def expire(self) -> None:
        self._fresh_until = -math.inf

    async def learn_default(self, tenant: Tenant) -> None:
        """Call this after a request without `num_ctx`: no endpoint gives the default, but the loaded model shows it."""
        self.default = self.default or USUAL_DEFAULT
        with suppress(GatewayError):
            self.default = await tenant.look() or self.default
        if self.asked is None:
            self.size = self.default

    def ran_out_of_memory(self, asked: int | None) -> bool:
        """Whether a smaller size is left to try."""
        if asked == self.asked:
            self._forget()
        if asked is None or asked <= USUAL_DEFAULT:
            # The model fits at no size, so its size was not the cause.
            self.limit = NO_LIMIT
            return False
        self.limit = min(self.limit, max(asked // 2, self._previous if self._previous < asked else 0))
        return True

    async def _settle(self, tenant: Tenant) -> None:
        if time.monotonic() >= self._fresh_until or self._size_for(tenant):
            await self._compare(tenant)
        if self._users and self._size_for(tenant):
            # A request with the old size that reached Ollama after one with the new would load the model twice more.
            self._emptied = asyncio.Event()
            await self._emptied.wait()
        if self._users:
            return
        if not (self.size or self.default or tenant.least) and any(map(self._size_for, self._waiting)):
            # The default may be far larger than the size that we would choose.
            await tenant.load_at_default()
            await self.learn_default(tenant)
        if size := max(map(self._size_for, self._waiting)):
            self._previous, self.size, self.asked = self.size, size, size
        self.size = self.size or self.default or USUAL_DEFAULT

    async def _compare(self, tenant: Tenant) -> None:
        """The model may have expired, or another client may have loaded it at another size."""
        idle = not self._users
        with suppress(GatewayError):
            seen = await tenant.look()
            if idle and not seen:
                self._forget()
            elif self.size and self.asked is None and not self.default:
                self.default, self.size = seen, seen or self.size
            elif seen > self.size or (idle and seen != self.size):
                self.size = self.asked = seen
        self._fresh_until = time.monotonic() + FRESH_SECONDS

    def _forget(self) -> None:
        self.size, self.asked, self.outgrown = 0, None, 0

    def _size_for(self, tenant: Tenant) -> int:
        """The size to change to, or 0 if the present one will do."""
        present = self.size or (0 if tenant.least else self.default or USUAL_DEFAULT)
        size = max(present, tenant.least)
        # Agents allow replies far longer than any that they get, so the room kept for one is bounded.
        wanted = max(tenant.tokens + min(tenant.output, size // 4, MAX_RESERVE), self.outgrown + 1)
        if wanted > size:
            size = max(power_of_two(wanted), 2 * size)
        size = min(size, tenant.ceiling, self.limit)
        return size if size > present else 0


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
