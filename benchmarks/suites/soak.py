"""Mixed requests, a tenth abandoned or failed upstream: resources must level off, and usage must add up."""

import asyncio
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

import aiohttp
import msgspec

from benchmarks.harness import servers
from benchmarks.harness.load import Caller
from benchmarks.harness.options import Options
from benchmarks.harness.process import Server
from benchmarks.harness.report import Table
from benchmarks.traffic import calls, conversations
from benchmarks.traffic.calls import Call, WrongReply
from benchmarks.traffic.clients import CLIENTS
from benchmarks.traffic.cue import PROMPT_TOKENS, Cue

_STAGES, _CONNECTIONS, _SLOTS = 10, 128, 8
_LEVEL = 1.05  # Memory may end this many times what it was halfway.
_ERROR = re.compile(rb'"error":["{]|"type":"error"')  # in any dialect, whole or within a stream
_USAGE = ["requests", "input_tokens", "output_tokens"]
_KEYS = {name: f"{servers.KEY}-{name}" for name in ("served", "broken")}

# For each kind of request: its share in percent, its cue, and whether it streams.
_MIX = {
    "whole": (55, Cue(), False),
    "streamed": (25, Cue(), True),
    "tool call": (6, Cue("tool"), True),
    "agent": (2, Cue(), True),
    "embed": (2, Cue(tokens=0), False),
    "abandoned": (5, Cue(tokens=100, gap_ms=20), True),
    "failed": (2.5, Cue("fail"), False),
    "cut": (2.5, Cue("cut"), True),
}


@dataclass(frozen=True)
class Errand:
    kind: str
    call: Call


def _errands(kind: str) -> list[Errand]:
    _, cue, stream = _MIX[kind]
    if kind == "embed":
        return [Errand(kind, calls.embed(f"{backend}-embed", ["one", "two"])) for backend in ("ollama", "openai")]
    talks = {"agent": conversations.agent(0), "tool call": conversations.agent(0, steps=1, tool_count=1)}
    talk = talks.get(kind, conversations.short(0))
    return [
        Errand(kind, calls.chat(client, backend, talk, cue, stream))
        for client in CLIENTS
        for backend in servers.CHAT_BACKENDS
    ]


async def _break(caller: Caller, errand: Errand, rng: random.Random) -> None:
    if errand.kind == "abandoned":  # while queued, waiting for the first token, or streaming
        with suppress(TimeoutError):
            await asyncio.wait_for(caller.fetch(errand.call), rng.uniform(0, 0.15))
        return
    status, reply = await caller.fetch(errand.call)
    if status not in (200, 502) or not _ERROR.search(reply):
        raise WrongReply(
            f"a request that {errand.kind} upstream got {status} from {errand.call.path}: {reply[-600:]!r}"
        )


async def _stage(url: str, errands: Iterator[Errand], rng: random.Random, usage: Counter[str]) -> None:
    async def connection() -> None:
        for errand in errands:
            if errand.kind in ("abandoned", "failed", "cut"):
                await _break(broken, errand, rng)
            else:
                await served.send(errand.call)
                usage.update(requests=1, input_tokens=PROMPT_TOKENS, output_tokens=_MIX[errand.kind][1].tokens)

    async with (
        Caller(url, [_KEYS["served"]]) as served,
        Caller(url, [_KEYS["broken"]]) as broken,
        asyncio.TaskGroup() as group,
    ):
        for _ in range(_CONNECTIONS):
            group.create_task(connection())


async def _free_slots(url: str) -> int:
    """Counted by filling them."""
    free = 0
    async with Caller(url, [_KEYS["broken"]]) as caller, AsyncExitStack() as held:
        for backend in servers.CHAT_BACKENDS:
            call = calls.chat("chat", backend, conversations.short(0), Cue(tokens=100, gap_ms=1000), stream=True)
            with suppress(TimeoutError, aiohttp.ClientResponseError):
                for _ in range(_SLOTS):
                    async with asyncio.timeout(5):
                        (await held.enter_async_context(caller.open(call))).raise_for_status()
                    free += 1
    return free


async def _at_rest(tolka: Server) -> dict[str, float]:
    await asyncio.sleep(0.5)
    tolka.process.send_signal(signal.SIGUSR1)
    await asyncio.sleep(0.3)
    figures = {
        "memory, MB": tolka.memory_mb(),
        "sockets": tolka.sockets(),
        "tasks": int((tolka.folder / "tasks").read_text()),
    }
    return figures | {"free slots": await _free_slots(tolka.url)}


def _leaks(stages: list[dict[str, float]]) -> Iterator[str]:
    slots, early, last = _SLOTS * len(servers.CHAT_BACKENDS), stages[: _STAGES // 2], stages[-1]
    if last["memory, MB"] > _LEVEL * max(stage["memory, MB"] for stage in early):
        yield "memory is still growing"
    if last["tasks"] > max(stage["tasks"] for stage in early) + len(servers.CHAT_BACKENDS):  # Each may be probing.
        yield "tasks are still growing"
    if last["sockets"] > 2 * slots:
        yield "more sockets stay open than the slots and the probes can use"
    if any(stage["free slots"] < slots for stage in stages):
        yield "a slot was not given back"


def _accounts(tolka: Server, usage: Counter[str]) -> Table:
    command = [
        *servers.TOLKA,
        "usage",
        "--config",
        "config.yaml",
        "--key",
        "served",
        "--since",
        "2000-01-01",
        "--format",
        "json",
    ]
    lines = msgspec.json.decode(subprocess.check_output(command, cwd=tolka.folder))
    recorded = {name: sum(line[name] for line in lines) for name in _USAGE}
    table = Table("Usage of the requests that were served", {"counted here": dict(usage), "recorded": dict(recorded)})
    table.faults = [f"{name} do not match" for name in _USAGE if recorded[name] != usage[name]]
    return table


async def run(options: Options) -> list[Table]:
    rng, size, errands = random.Random(0), options.soak_requests // _STAGES, {kind: _errands(kind) for kind in _MIX}
    usage: Counter[str] = Counter()
    stages = []
    with servers.upstream() as upstream:
        config = servers.routes(upstream.url, *servers.CHAT_BACKENDS)
        config["keys"] = [{"name": name, "key": key} for name, key in _KEYS.items()]
        for provider in config["providers"].values():
            provider |= {"max_concurrency": _SLOTS, "max_queue": 2 * _CONNECTIONS}
        with servers.tolka(config, command=[sys.executable, "-m", "benchmarks.harness.counted"]) as tolka:
            for _ in range(_STAGES):
                kinds = rng.choices(list(_MIX), [share for share, *_ in _MIX.values()], k=size)
                await _stage(tolka.url, iter([rng.choice(errands[kind]) for kind in kinds]), rng, usage)
                stages.append(await _at_rest(tolka))
    levels = Table(
        "At rest, after so many requests", {f"{size * n:,}": dict(stage) for n, stage in enumerate(stages, 1)}
    )
    levels.faults = [*_leaks(stages), *(["the log holds a traceback"] if "Traceback" in tolka.log else [])]
    return [levels, _accounts(tolka, usage)]
