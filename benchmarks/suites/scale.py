"""Large inputs at 1x and 10x, through every frontend and backend pair, the library and the command line."""

import asyncio
import itertools
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import servers
from benchmarks.harness.load import Caller
from benchmarks.harness.options import Options
from benchmarks.harness.process import Server
from benchmarks.harness.report import Cell, Table
from benchmarks.harness.witness import GAP_MS, Witness, witness
from benchmarks.traffic import calls, conversations, large
from benchmarks.traffic.calls import Call, WrongReply
from benchmarks.traffic.clients import CLIENTS
from benchmarks.traffic.conversations import Json
from benchmarks.traffic.cue import MARK, Cue
from benchmarks.upstream.chat import MODEL

_SCALES = (1, 10)
_FRONTENDS = [name for name in CLIENTS if "stored" not in name]

Calls = Callable[[int], Iterator[tuple[str, Call]]]  # at a scale, by pair; 0 is the least that warms a pair up


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    stall_ms: float


def _chats(name: str) -> Calls:
    def at(scale: int) -> Iterator[tuple[str, Call]]:
        talk, cue = large.CHATS[name](scale) if scale else (conversations.agent(0, 1, 1), Cue())
        for frontend in _FRONTENDS:
            for backend in servers.CHAT_BACKENDS:
                yield f"{frontend} to {backend}", calls.chat(frontend, backend, talk, cue, stream=cue.script == "tool")

    return at


def _retrieval(call: Callable[[str, list[str]], Call], *backends: str) -> Calls:
    return lambda scale: ((kind, call(f"{kind}-embed", large.texts(scale) or ["warm"])) for kind in backends)


_INPUTS = {name: _chats(name) for name in large.CHATS} | {
    "205 and 2,048 texts to embed": _retrieval(calls.embed, "ollama", "openai", "gemini", "cohere"),
    "205 and 2,048 texts to rerank": _retrieval(calls.rerank, "openai", "cohere"),
}


async def _cost(tolka: Server, caller: Caller, watching: Witness, call: Call) -> Cost:
    await watching.longest_silence_ms()
    cpu = tolka.cpu_seconds()
    reply = await caller.fetch(call)
    stall = await watching.longest_silence_ms()
    cost = Cost((tolka.cpu_seconds() - cpu) * 1000, stall)
    call.check(*reply)
    return cost


async def _serve_all(config: Json, at: Calls, scale: int, faults: list[str]) -> tuple[dict[str, Cost], float]:
    """The cost of each pair, and the growth in memory that the worst caused, in a gateway that is new."""
    costs = {}
    with servers.tolka(config) as tolka:
        async with Caller(tolka.url) as caller, witness(caller, "witness") as watching:
            for _, call in at(0):
                await caller.fetch(call)
            before = tolka.peak_memory_mb()
            for pair, call in at(scale):
                try:
                    costs[pair] = await _cost(tolka, caller, watching, call)
                except WrongReply as error:
                    faults.append(f"{pair} at {scale}x: {error}")
        return costs, tolka.peak_memory_mb() - before


def _worst(figures: dict[str, float], column: str) -> dict[str, Cell]:
    pair = max(figures, key=figures.__getitem__)
    return {column: figures[pair], f"{column}: pair": pair}


async def _served(config: Json) -> list[Table]:
    summary = Table(
        f"One large request. CPU is of the median pair. A stall is a gap in a stream of a token every {GAP_MS} ms"
    )
    details = [Table(f"{name}, by pair") for name in _INPUTS]
    for (name, at), detail in zip(_INPUTS.items(), details, strict=True):
        print(f"  {name}", file=sys.stderr)
        (small, small_mb), (big, big_mb) = [await _serve_all(config, at, scale, detail.faults) for scale in _SCALES]
        growth = {pair: big[pair].cpu_ms / small[pair].cpu_ms for pair in big if pair in small}
        for pair in growth:
            detail.rows[pair] = {"CPU 1x, ms": small[pair].cpu_ms, "CPU 10x, ms": big[pair].cpu_ms}
            detail.rows[pair] |= {"growth": growth[pair], "stall 10x, ms": big[pair].stall_ms}
        if growth:
            summary.rows[name] = {
                "CPU 1x, ms": statistics.median(cost.cpu_ms for cost in small.values()),
                "CPU 10x, ms": statistics.median(cost.cpu_ms for cost in big.values()),
                **_worst(growth, "worst growth"),
                **_worst({pair: cost.stall_ms for pair, cost in big.items()}, "worst stall, ms"),
                "memory 1x, MB": small_mb,
                "memory 10x, MB": big_mb,
            }
    return [summary, *details]


def _command(*words: object) -> tuple[bytes, float]:
    """Its output, and its CPU time in ms."""
    before = os.times()
    output = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=True).stdout
    after = os.times()
    return output, (after.children_user + after.children_system - before.children_user - before.children_system) * 1000


def _unserved(folder: Path) -> Table:
    table = Table("CPU in ms of `complete_chat` to Ollama, and of `tolka translate` to Ollama with its start-up")
    file = folder / "request.json"
    translate = [*servers.TOLKA, "translate", "--from", "openai", "--to", "ollama"]
    for name, scale in itertools.product(large.CHATS, _SCALES):
        talk, cue = large.CHATS[name](scale)
        file.write_bytes(calls.chat("chat", "ollama", talk, cue, stream=False).body())
        try:
            seconds, _ = _command(sys.executable, "-m", "benchmarks.harness.library", folder / "config.yaml", file)
            row = table.rows.setdefault(name, {})
            row[f"library {scale}x"] = float(seconds) * 1000
            output, row[f"CLI {scale}x"] = _command(*translate, file)
        except subprocess.CalledProcessError as error:
            table.faults.append(f"{name} at {scale}x: {error}")
            continue
        if output.count(MARK.encode()) < file.read_bytes().count(MARK.encode()):
            table.faults.append(f"tolka translate lost part of: {name}")
    return table


async def run(_: Options) -> list[Table]:
    with servers.upstream() as upstream, servers.upstream() as apart:
        config = servers.routes(upstream.url, *servers.CHAT_BACKENDS, "cohere")
        config["providers"]["apart"] = servers.provider("ollama", apart.url)
        config["models"]["witness"] = f"apart/{MODEL}"
        summary, *details = await _served(config)
        return [summary, await asyncio.to_thread(_unserved, servers.configured(config)), *details]
