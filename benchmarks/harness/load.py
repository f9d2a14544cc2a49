"""The load generator."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Self

import aiohttp

from benchmarks.harness.servers import KEY
from benchmarks.traffic.calls import Call


class Caller:
    """A pool of connections to one server."""

    def __init__(self, url: str, keys: Sequence[str] = (KEY,)) -> None:
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(sock_read=120)
        self._session = aiohttp.ClientSession(url, connector=connector, timeout=timeout)
        self._keys = itertools.cycle(keys)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def open(self, call: Call) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        headers = {"authorization": f"Bearer {next(self._keys)}", "content-type": "application/json"}
        return self._session.post(call.path, data=aiohttp.BytesPayload(call.body(), headers=headers), headers=headers)

    async def fetch(self, call: Call) -> tuple[int, bytes]:
        async with self.open(call) as response:
            return response.status, await response.read()

    async def send(self, call: Call) -> float:
        """Checks the reply, and gives the seconds that it took to arrive."""
        began = time.perf_counter()
        reply = await self.fetch(call)
        seconds = time.perf_counter() - began
        call.check(*reply)
        return seconds

    async def saturate(self, calls: Sequence[Call], connections: int, seconds: float, spread: float = 0) -> int:
        """Keeps each connection busy for that long, lets it finish, and gives the number of replies.

        The connections start over `spread` seconds, so that paced streams do not tick together.
        """
        deadline, upcoming = time.perf_counter() + seconds, itertools.cycle(calls)

        async def connection(delay: float) -> int:
            await asyncio.sleep(delay)
            count = 0
            while not count or time.perf_counter() < deadline:
                await self.send(next(upcoming))
                count += 1
            return count

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(connection(spread * n / connections)) for n in range(connections)]
        return sum(task.result() for task in tasks)

    async def at_rate(self, calls: Sequence[Call], rate: float, seconds: float) -> list[float]:
        """Starts requests on schedule, however slow the replies are, and gives the seconds that each took."""
        began, tasks = time.perf_counter(), []
        async with asyncio.TaskGroup() as group:
            for number in range(max(2, round(rate * seconds))):
                await asyncio.sleep(began + number / rate - time.perf_counter())
                tasks.append(group.create_task(self.send(calls[number % len(calls)])))
        return [task.result() for task in tasks]
