"""Runs the requests that stand in for several choices side by side, and joins their replies into one."""

import asyncio
from collections.abc import Awaitable
from functools import partial

from tolka.engine.attempt import Attempt
from tolka.engine.chat import relay
from tolka.providers.base import Emit
from tolka.providers.together import together
from tolka_codecs.adapt.choices import split
from tolka_codecs.model import ChatRequest, End, Event, ForeignFrame, Start, Usage


def fan_out(attempt: Attempt, request: ChatRequest, deliver: Emit) -> Awaitable[None]:
    requests = split(request, attempt.call.ctx)
    return relay(attempt, requests[0], deliver) if len(requests) == 1 else _relay_all(attempt, requests, deliver)


async def _relay_all(attempt: Attempt, requests: list[ChatRequest], deliver: Emit) -> None:
    joined = _Joined(deliver, requests[0].stream)
    await together(
        relay(attempt.again() if index else attempt, each, partial(joined.add, index * (each.n or 1)))
        for index, each in enumerate(requests)
    )
    await deliver([*joined.waiting, End(joined.usage)])


class _Joined:
    def __init__(self, deliver: Emit, stream: bool) -> None:
        self._deliver = deliver
        self._stream = stream
        self._turn = asyncio.Lock()
        self.waiting: list[Event] = [Start()]
        self.usage = Usage()

    async def add(self, offset: int, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, End):
                self.usage += event.usage
            elif not isinstance(event, Start):
                if not isinstance(event, ForeignFrame):
                    event.choice += offset
                self.waiting.append(event)
        if self._stream:
            async with self._turn:
                ready, self.waiting = self.waiting, []
                await self._deliver(ready)
