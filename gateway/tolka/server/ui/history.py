"""One worker's recent requests, and the figures behind the charts."""

import time
from collections import deque
from itertools import islice
from typing import Any

from msgspec import Struct

from tolka.engine.engine import Engine
from tolka.server.recorder import Recorder
from tolka.server.records import Record, record_of
from tolka.server.ui.capture import Captures

MAX_FINISHED = 500
MAX_RUNNING = 100
STEP_SECONDS = 5
STEPS = 60


class Step(Struct, gc=False):
    """Sums over the requests that ended in one step of time, so that workers' figures can be added."""

    index: int
    requests: int = 0
    failures: int = 0
    streams: int = 0
    first_token_seconds: float = 0
    output_tokens: int = 0
    writing_seconds: float = 0


class History:
    def __init__(self, engine: Engine, recorder: Recorder, worker: str) -> None:
        self.captures = Captures()
        self._engine = engine
        self._recorder = recorder
        self._worker = worker
        self._finished: deque[Record] = deque(maxlen=MAX_FINISHED)
        self._count = 0
        self._steps: deque[Step] = deque(maxlen=STEPS)

    def add(self, records: list[Record]) -> None:
        self._finished += records
        self._count += len(records)
        step = self._step()
        step.requests += len(records)
        for record in records:
            step.failures += record.failure is not None
            if record.first_token_seconds is not None:
                step.streams += 1
                step.first_token_seconds += record.first_token_seconds
            for attempt in record.attempts:
                if attempt.output_tokens:
                    step.output_tokens += attempt.output_tokens
                    step.writing_seconds += attempt.writing

    def news(self, seen: dict[str, int]) -> dict[str, Any]:
        """`seen` has, by worker, the `count` of its last news."""
        self._recorder.flush()
        self._step()
        unseen = self._count - seen.get(self._worker, 0)
        running = self._recorder.running
        return {
            "worker": self._worker,
            "count": self._count,
            "finished": list(islice(reversed(self._finished), unseen)),
            "running": [record_of(job, running=True) for job in islice(running.values(), MAX_RUNNING)],
            "in_flight": len(running),
            "capture": self.captures.on,
            "steps": list(self._steps),
            "hosts": [
                {
                    "provider": host.provider.name,
                    "url": host.provider.url,
                    "healthy": host.healthy,
                    "problem": host.down.message if host.down else None,
                    "active": host.slots.active,
                    "waiting": host.slots.waiting,
                }
                for host in self._engine.fleet.hosts
            ],
        }

    def _step(self) -> Step:
        index = int(time.time() // STEP_SECONDS)
        if not self._steps or self._steps[-1].index != index:
            self._steps.append(Step(index))
        return self._steps[-1]
