"""Counts what keys use: at once against their limits, and in batches for the record."""

import asyncio
import time
from abc import ABC, abstractmethod
from functools import lru_cache

from msgspec import Struct

from tolka.state.protocols import StateUnavailable
from tolka_codecs.model import Usage

WINDOW_SECONDS = 60


class Tally(Struct, gc=False):
    """What one key used of one model on one day (UTC). The fields are the stored columns, in their order."""

    day: str
    key: str
    # The name that was asked for, and the PROVIDER/MODEL that answered.
    model: str
    target: str
    requests: int = 0
    # Those whose tokens the provider did not count, such as cancelled streams.
    estimated_requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def include(self, other: "Tally") -> None:
        for name in COUNTERS:
            setattr(self, name, getattr(self, name) + getattr(other, name))


COUNTERS = Tally.__struct_fields__[4:]
# A value for each of the fields of `Limits`, in their order.
Gauges = tuple[float, float, float, float, float]


class Claim(Struct, eq=False, gc=False):
    """What a request holds of its key's limits while it runs."""

    key: str
    requests: int
    tokens: int
    cost: float
    # It is admitted only if no gauge is above its ceiling.
    ceilings: Gauges


class Standing(Struct, gc=False):
    """A key's gauges just before a claim. They include what requests in flight hold."""

    admitted: bool
    gauges: Gauges
    # The rest is known only after a refusal.
    held_tokens: float = 0
    held_cost: float = 0
    # The last minute, oldest first: seconds until an entry leaves the window, its requests, its tokens.
    window: list[tuple[float, int, int]] | None = None


def today() -> str:
    return _date(time.time() // 86400)


@lru_cache(maxsize=1)
def _date(days: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(days * 86400))


class Meter(ABC):
    def __init__(self) -> None:
        self._tallies: dict[tuple[str, str, str, str], Tally] = {}
        self._flushing: asyncio.Task[bool] | None = None
        self._next_flush: asyncio.Task[bool] | None = None

    @abstractmethod
    async def admit(self, claim: Claim) -> Standing:
        """Checks and takes in one step. A claim that is admitted must be released."""

    @abstractmethod
    async def release(self, claim: Claim, tokens: int) -> None:
        """Swaps what was held for what was used. It never fails, and cancelling it loses nothing."""

    @property
    @abstractmethod
    def dirty(self) -> bool:
        """There is something to flush."""

    @abstractmethod
    async def _write(self) -> None:
        """Stores what is pending, or keeps it for the next call. Calls never overlap and are never cancelled."""

    @abstractmethod
    async def _read(self, first: str, last: str) -> list[Tally]: ...

    def add(self, key: str, model: str, target: str, usage: Usage, cost: float, requests: int) -> None:
        row = _date(time.time() // 86400), key, model, target
        tally = self._tallies.get(row)
        if tally is None:
            tally = self._tallies[row] = Tally(*row)
        tally.requests += requests
        tally.input_tokens += usage.input or 0
        tally.output_tokens += usage.output or 0
        if usage.estimated:
            tally.estimated_requests += requests
        if usage.cache_read or usage.cache_write or usage.reasoning:
            tally.cache_read_tokens += usage.cache_read or 0
            tally.cache_write_tokens += usage.cache_write or 0
            tally.reasoning_tokens += usage.reasoning or 0
        if cost:
            tally.cost += cost

    async def usage(self, first: str, last: str) -> list[Tally]:
        """For these days (YYYY-MM-DD) and those between, sorted."""
        await self.flush()
        return sorted(await self._read(first, last), key=lambda row: (row.day, row.key, row.model, row.target))

    async def flush(self) -> bool:
        """Whether all that was added before is now stored. Callers that arrive during a write share the next one."""
        # One that is done was cancelled with its event loop, before it began.
        if self._next_flush is None or self._next_flush.done():
            self._next_flush = asyncio.create_task(self._flush_after(self._flushing))
        return await asyncio.shield(self._next_flush)

    async def _flush_after(self, earlier: asyncio.Task[bool] | None) -> bool:
        if earlier is not None and not earlier.done():
            await asyncio.wait([earlier])
        self._flushing, self._next_flush = self._next_flush, None
        try:
            if self.dirty:
                await self._write()
        except StateUnavailable:
            return False
        return True
