"""Memory with 2,000 streams open at once."""

import asyncio
from dataclasses import replace

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender
from benchmarks.harness.options import Options
from benchmarks.harness.report import Cell, Table
from benchmarks.traffic.calls import Call
from benchmarks.traffic.cue import Cue
from benchmarks.traffic.workloads import WORKLOADS

_STREAMS = 2000
_OPENING_AT_ONCE = 50
_SLOW = Cue(tokens=15, gap_ms=1000)


async def _hold(tolka: Contender, calls: list[Call]) -> dict[str, Cell]:
    idle, opening, is_open, most_open = tolka.server.memory_mb(), asyncio.Semaphore(_OPENING_AT_ONCE), 0, 0

    async def stream(call: Call) -> None:
        nonlocal is_open, most_open
        await opening.acquire()
        async with caller.open(call) as response:
            opening.release()
            is_open += 1
            most_open = max(most_open, is_open)
            call.check(response.status, await response.read())
            is_open -= 1

    async with tolka.caller() as caller, asyncio.TaskGroup() as group:
        for number in range(_STREAMS):
            group.create_task(stream(calls[number % len(calls)]))
    peak = tolka.server.peak_memory_mb()
    each = (peak - idle) * 1000 / most_open
    return {"open at once": most_open, "before, MB": idle, "peak, MB": peak, "each stream, kB": each}


async def run(options: Options) -> list[Table]:
    table = Table("Memory of one worker holding slow streams")
    with servers.upstream() as upstream:
        for name in options.among("small", "agent"):
            with servers.tolka(servers.routes(upstream.url, "ollama")) as server:
                tolka, workload = Contender("Tolka", server), replace(WORKLOADS[name], cue=_SLOW, stream=True)
                await tolka.warm(WORKLOADS[name])
                table.rows[f"{name} requests"] = await _hold(tolka, tolka.calls(workload))
    return [table]
