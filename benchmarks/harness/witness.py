"""A fast stream kept open through the gateway, to see how long other work holds it up."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from benchmarks.harness.load import Caller
from benchmarks.traffic import calls, conversations
from benchmarks.traffic.cue import Cue

GAP_MS = 5
_TOKENS = 60_000  # five minutes


class Witness:
    def __init__(self) -> None:
        self._longest = 0.0
        self._heard = asyncio.Event()

    async def _listen(self, stream: aiohttp.StreamReader) -> None:
        last = time.perf_counter()
        async for _ in stream.iter_any():
            now = time.perf_counter()
            self._longest, last = max(self._longest, now - last), now
            self._heard.set()

    async def longest_silence_ms(self) -> float:
        """Since the last time that this was asked."""
        self._heard.clear()
        await asyncio.wait_for(self._heard.wait(), 60)
        longest, self._longest = self._longest, 0
        return longest * 1000


@asynccontextmanager
async def witness(caller: Caller, model: str) -> AsyncIterator[Witness]:
    """The model should have an upstream to itself, so that a silence is the gateway's doing."""
    call = calls.chat("chat", model, conversations.short(0), Cue(tokens=_TOKENS, gap_ms=GAP_MS), stream=True)
    async with caller.open(call) as response:
        response.raise_for_status()
        watching = Witness()
        listening = asyncio.create_task(watching._listen(response.content))
        try:
            yield watching
        finally:
            listening.cancel()
