"""Turns finished requests into records, and hands those to the log, the metrics, the traces and the dashboard."""

import asyncio
from collections.abc import Callable

from tolka.engine.job import Job
from tolka.server.records import Record, record_of

BATCH_SECONDS = 0.1
BATCH_SIZE = 256


class Recorder:
    """Records are read in batches, so that a request pays for no write of its own."""

    def __init__(self, read: Callable[[list[Record]], None], wanted: Callable[[], bool]) -> None:
        self._read = read
        self._wanted = wanted
        self.running: dict[str, Job] = {}
        self._pending: list[Record] = []

    def opened(self, job: Job) -> None:
        self.running[job.ctx.id] = job

    def closed(self, job: Job) -> None:
        del self.running[job.ctx.id]
        if not self._wanted():
            return
        pending = self._pending
        pending.append(record_of(job))
        if len(pending) == 1:
            asyncio.get_running_loop().call_later(BATCH_SECONDS, self.flush)
        elif len(pending) == BATCH_SIZE:
            asyncio.get_running_loop().call_soon(self.flush)

    def flush(self) -> None:
        batch, self._pending = self._pending, []
        if batch:
            self._read(batch)
