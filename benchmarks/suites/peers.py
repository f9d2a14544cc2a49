"""The five workloads beside smg and LiteLLM, with start-up time and memory."""

import asyncio
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, compare
from benchmarks.harness.options import Options
from benchmarks.harness.process import Server
from benchmarks.harness.programs import program
from benchmarks.harness.report import Table
from benchmarks.traffic.workloads import WORKLOADS
from benchmarks.upstream.chat import MODEL

_PAIRS = [
    ("Tolka to Ollama", "smg to OpenAI"),
    ("Tolka to OpenAI", "smg to OpenAI"),
    ("Tolka to Ollama", "LiteLLM to Ollama"),
    ("Tolka to OpenAI", "LiteLLM to OpenAI"),
]


def prepare(options: Options) -> None:
    for peer in options.peers:
        program(peer)


def gateways(url: str, options: Options) -> dict[str, Callable[[], Server]]:
    every = {
        "Tolka": lambda: servers.tolka(servers.routes(url, "ollama", "openai")),
        "smg": lambda: servers.smg(url),
        "LiteLLM": lambda: servers.litellm_before(url),
    }
    return {name: start for name, start in every.items() if name.lower() in ["tolka", *options.peers]}


def start_contenders(stack: ExitStack, url: str, options: Options) -> list[Contender]:
    def roles(name: str, server: Server) -> list[Contender]:
        if name == "smg":  # It has no embeddings.
            return [Contender("smg to OpenAI", server, [MODEL], is_peer=True)]
        is_peer = name != "Tolka"
        return [
            Contender(f"{name} to Ollama", server, ["ollama"], "ollama-embed", is_peer=is_peer),
            Contender(f"{name} to OpenAI", server, ["openai"], "openai-embed", is_peer=is_peer),
        ]

    started = {name: stack.enter_context(start()) for name, start in gateways(url, options).items()}
    return [contender for name, server in started.items() for contender in roles(name, server)]


async def _start_up(url: str, options: Options) -> Table:
    samples = defaultdict(list)
    for name, start in options.alternate(list(gateways(url, options).items())):
        began = time.perf_counter()
        with start() as server:
            seconds = time.perf_counter() - began
            await asyncio.sleep(1)  # Whatever it does just after starting counts as idle memory.
            samples[name].append((seconds, server.memory_mb()))
    table = Table("From launch to a passing health check, and memory a second later")
    for name, figures in samples.items():
        seconds, memory = map(statistics.median, zip(*figures, strict=True))
        table.rows[name] = {"start-up, s": seconds, "idle memory, MB": memory}
    return table


async def run(options: Options) -> list[Table]:
    with servers.upstream() as upstream:
        with ExitStack() as stack:
            result = await compare(start_contenders(stack, upstream.url, options), list(WORKLOADS), options)
        start_up = [await _start_up(upstream.url, options)] if options.among("start") else []
    return [*result.tables(_PAIRS), *start_up]
