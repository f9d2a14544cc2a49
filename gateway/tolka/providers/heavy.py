"""Keeps the translation of large bodies off the event loop, where it would hold up every other stream."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# A body of this size takes about 5 ms to decode or encode.
LARGE_BYTES = 2**20
# One, since each further thread would be one more for the event loop to wait behind.
_thread = ThreadPoolExecutor(1, "tolka-heavy")


def aside(work: Callable[[*Arguments], T], *arguments: *Arguments) -> Awaitable[T]:
    """For pure work. The interpreter interrupts it every few milliseconds, which lets the event loop run."""
    return asyncio.get_running_loop().run_in_executor(_thread, work, *arguments)
