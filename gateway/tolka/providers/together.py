"""Calls to a provider that go side by side."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Their answers in order. The first failure ends the others, and is raised once they have ended.

    A TaskGroup would, before Python 3.13, leave the caller's task marked as cancelled.
    """
    tasks = [*map(asyncio.ensure_future, calls)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
