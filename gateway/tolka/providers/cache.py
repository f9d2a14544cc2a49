"""Remembers what a provider said about its models."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lookups(Generic[T]):
    """Answers that expire. Callers who miss together share one lookup, and failures are not kept."""

    def __init__(self, look_up: Callable[[str], Awaitable[T]], seconds: float, size: int = 1024) -> None:
        self._look_up = look_up
        self._seconds = seconds
        self._size = size
        self._known: dict[str, tuple[float, T]] = {}
        self._pending: dict[str, asyncio.Task[T]] = {}

    async def get(self, key: str) -> T:
        known = self._known.get(key)
        if known is not None and known[0] > time.monotonic():
            return known[1]
        if key not in self._pending:
            self._pending[key] = asyncio.create_task(self._refresh(key))
            # Every caller may have left by the time that it fails.
            self._pending[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._pending[key])

    def known(self, key: str) -> T | None:
        """The last answer, however old."""
        return self._known[key][1] if key in self._known else None

    def forget(self, key: str) -> None:
        self._known.pop(key, None)

    async def _refresh(self, key: str) -> T:
        try:
            answer = await self._look_up(key)
        finally:
            del self._pending[key]
        self.forget(key)
        if len(self._known) >= self._size:
            del self._known[next(iter(self._known))]
        self._known[key] = time.monotonic() + self._seconds, answer
        return answer
