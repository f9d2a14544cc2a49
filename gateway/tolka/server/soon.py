"""One timer for all the requests that have just begun, since most are over before they need one of their own."""

import asyncio
from collections.abc import Callable

TICK_SECONDS = 0.025


class Soon:
    """Calls back one to two ticks after `add`, unless `discard` comes first."""

    def __init__(self) -> None:
        self._young: dict[object, Callable[[], None]] = {}
        self._old: dict[object, Callable[[], None]] = {}
        self._ticking_on: asyncio.AbstractEventLoop | None = None

    def add(self, key: object, callback: Callable[[], None], loop: asyncio.AbstractEventLoop) -> None:
        self._young[key] = callback
        if self._ticking_on is not loop:
            self._ticking_on = loop
            loop.call_later(TICK_SECONDS, self._tick, loop)

    def discard(self, key: object) -> None:
        if self._young.pop(key, None) is None:
            self._old.pop(key, None)

    def _tick(self, loop: asyncio.AbstractEventLoop) -> None:
        due, self._old, self._young = self._old, self._young, {}
        if self._old:
            loop.call_later(TICK_SECONDS, self._tick, loop)
        else:
            self._ticking_on = None
        for callback in due.values():
            callback()
