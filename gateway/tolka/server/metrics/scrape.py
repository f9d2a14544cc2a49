"""`/metrics`: the sum over all workers, past and present."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from tolka.engine.engine import Engine
from tolka.server.metrics.families import Key
from tolka.server.metrics.tally import Tally
from tolka.server.peers import Peers
from tolka.server.recorder import Recorder

# How workers' readings combine, where a sum would count one host several times.
_COMBINE: dict[Any, Callable[[list[float]], float]] = {"host_up": min, "host_loaded_models": max}


class Metrics:
    def __init__(self, engine: Engine, recorder: Recorder, peers: Peers) -> None:
        self.tally = Tally()
        self._engine = engine
        self._recorder = recorder
        self._peers = peers
        peers.offer(self._report)

    async def text(self) -> bytes:
        gauges = await self._peers.ask(self._report)
        folder = self._peers.folder
        own = list(self.tally.counts.items())
        return await asyncio.to_thread(lambda: _render([*gauges, *(_saved(folder) if folder else [own])]))

    def save(self) -> None:
        """A scrape reads every worker's counts from its file, so that they do not fall when that worker dies."""
        self._recorder.flush()
        if folder := self._peers.folder:
            draft = folder / f"{self._peers.name}.draft"
            draft.write_bytes(msgspec.json.encode(list(self.tally.counts.items())))
            draft.replace(draft.with_suffix(".counts"))

    def _report(self) -> list[tuple[Key, float]]:
        self.save()
        gauges: dict[Key, float] = {("workers",): 1, ("requests_in_flight",): len(self._recorder.running)}
        for host in self._engine.fleet.hosts:
            labels = host.provider.name, host.provider.url
            gauges["host_up", *labels] = int(host.healthy)
            gauges["host_active_requests", *labels] = host.slots.active
            gauges["host_queued_requests", *labels] = host.slots.waiting
            gauges["host_loaded_models", *labels] = len(host.loaded)
        return list(gauges.items())


def _saved(folder: Path) -> list[Any]:
    return [msgspec.json.decode(path.read_bytes()) for path in folder.glob("*.counts")]


def _render(reports: Iterable[Iterable[tuple[Key, float]]]) -> bytes:
    from tolka.server.metrics.exposition import exposition

    readings: defaultdict[Key, list[float]] = defaultdict(list)
    for report in reports:
        for key, value in report:
            readings[tuple(key)].append(value)
    totals = {key: _COMBINE.get(key[0], sum)(values) for key, values in readings.items()}
    return exposition(totals)
