"""Time added to a request at a fixed rate, beside the peers."""

import statistics
from collections import defaultdict
from contextlib import ExitStack

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender
from benchmarks.harness.options import Options
from benchmarks.harness.report import Table
from benchmarks.suites import peers
from benchmarks.traffic.workloads import WORKLOADS

prepare = peers.prepare

_DIRECT = "no gateway"
_CASES = [("small", 40), ("small", 500), ("agent", 150)]  # requests a second
_LITELLM_LIMIT = 40  # Beyond this, or to Ollama, it cannot keep up on one core, and its queue grows without end.


def _percentiles(seconds: list[float]) -> tuple[float, float]:
    return statistics.median(seconds) * 1000, statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1000


async def _measure(contenders: list[Contender], name: str, rate: int, options: Options) -> Table:
    samples: dict[str, list[float]] = defaultdict(list)
    for contender in contenders:
        await contender.warm(WORKLOADS[name])
    for contender in options.alternate(contenders):
        async with contender.caller() as caller:
            calls = contender.calls(WORKLOADS[name])
            await caller.send(calls[0])  # opens the connection
            samples[contender.name] += await caller.at_rate(calls, rate, options.seconds)

    table = Table(f"Latency of {name} at {rate} requests a second, in ms, over {len(samples[_DIRECT])} requests each")
    direct_median, direct_p99 = _percentiles(samples[_DIRECT])
    for who, seconds in samples.items():
        median, p99 = _percentiles(seconds)
        table.rows[who] = {"median": median, "p99": p99}
        if who != _DIRECT:
            table.rows[who] |= {"added to median": median - direct_median, "added to p99": p99 - direct_p99}
    return table


async def run(options: Options) -> list[Table]:
    with servers.upstream() as upstream, ExitStack() as stack:
        everyone = [Contender(_DIRECT, upstream), *peers.start_contenders(stack, upstream.url, options)]
        tables = []
        for name, rate in _CASES:
            too_slow = "LiteLLM" if rate > _LITELLM_LIMIT else "LiteLLM to Ollama"
            if options.among(name):
                entrants = [contender for contender in everyone if not contender.name.startswith(too_slow)]
                tables.append(await _measure(entrants, name, rate, options))
        return tables
