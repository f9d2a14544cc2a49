"""Throughput gained from a second worker.

The workers may use every core. With fewer than three they compete with the load generator and the upstream.
"""

import statistics
from collections import defaultdict

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, Sample
from benchmarks.harness.options import Options
from benchmarks.harness.process import ALL_CORES
from benchmarks.harness.report import Ratio, Table
from benchmarks.suites import features
from benchmarks.traffic.workloads import WORKLOADS

prepare = features.prepare


async def run(options: Options) -> list[Table]:
    table = Table(f"One worker and two, with state in Valkey, on {len(ALL_CORES)} cores shared with the load")
    with servers.upstream() as upstream, servers.valkey() as valkey:
        config = servers.routes(upstream.url, "ollama") | {"state": valkey.url}
        with (
            servers.tolka(config, cores=ALL_CORES) as one,
            servers.tolka(config, "--workers", "2", cores=ALL_CORES) as two,
        ):
            contenders = [Contender("one", one), Contender("two", two)]
            for name in options.among("small", "agent"):
                samples: dict[str, list[Sample]] = defaultdict(list)
                for contender in contenders:
                    await contender.warm(WORKLOADS[name])
                for contender in options.alternate(contenders):
                    samples[contender.name].append(await contender.load(WORKLOADS[name], options.seconds))
                rates = {who: [sample.requests_per_second for sample in each] for who, each in samples.items()}
                row = table.rows[name] = {"gain": Ratio.of(rates["two"], rates["one"])}
                for who, each in samples.items():
                    row[f"{who}: requests a second"] = statistics.median(rates[who])
                    row[f"{who}: CPU each, µs"] = statistics.median(sample.microseconds for sample in each)
    return [table]
