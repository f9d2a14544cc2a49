"""CPU time of several gateways, or several settings of one, under the same workloads."""

import asyncio
import statistics
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from benchmarks.harness import profile
from benchmarks.harness.load import Caller
from benchmarks.harness.options import Options
from benchmarks.harness.process import Server
from benchmarks.harness.report import Cell, Ratio, Table
from benchmarks.harness.servers import KEY
from benchmarks.traffic.calls import Call
from benchmarks.traffic.workloads import WORKLOADS, Workload

CPU_TITLE = "CPU in microseconds: per token for paced and burst, otherwise per request"


@dataclass(frozen=True)
class Contender:
    name: str
    server: Server
    models: Sequence[str] = ("ollama",)
    embedder: str | None = None
    frontend: str = "chat"
    keys: Sequence[str] = (KEY,)
    is_peer: bool = False

    def serves(self, workload: Workload) -> bool:
        return bool(self.models if workload.conversation else self.embedder)

    def calls(self, workload: Workload) -> list[Call]:
        return workload.calls(self.frontend, self.models if workload.conversation else [str(self.embedder)])

    @asynccontextmanager
    async def caller(self) -> AsyncIterator[Caller]:
        try:
            async with Caller(self.server.url, self.keys) as caller:
                yield caller
        except Exception as error:
            error.add_note(f"While measuring {self.name}")
            raise

    async def warm(self, workload: Workload) -> None:
        """Lets it import, discover and connect, and the upstream render its replies."""
        brief = replace(workload, cue=replace(workload.cue, tokens=5)) if workload.cue.gap_ms else workload
        await self.load(brief, 0.5)

    async def load(self, workload: Workload, seconds: float) -> "Sample":
        calls = self.calls(workload)
        async with self.caller() as caller:
            clock = asyncio.get_running_loop().time
            began, cpu = clock(), self.server.cpu_seconds()
            replies = await caller.saturate(calls, workload.connections, seconds, workload.cue.gap_ms / 1000)
            cpu = self.server.cpu_seconds() - cpu
            return Sample(cpu * 1e6 / (replies * workload.units), replies / (clock() - began))


@dataclass(frozen=True)
class Sample:
    microseconds: float  # of CPU, for each of the workload's units
    requests_per_second: float


@dataclass
class Comparison:
    rounds: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by contender, then by workload
    memory: dict[str, float] = field(default_factory=dict)
    profiles: list[Table] = field(default_factory=list)

    def cpu(self) -> Table:
        rows: dict[str, dict[str, Cell]] = {}
        for name, workloads in self.rounds.items():
            rows[name] = {workload: statistics.median(figures) for workload, figures in workloads.items()}
        for name in rows:
            rows[name]["peak memory, MB"] = self.memory[name]
        return Table(CPU_TITLE, rows)

    def ratios(self, pairs: Iterable[tuple[str, str]]) -> Table:
        table = Table("Ratio of CPU: median of the rounds (lowest to highest)")
        for name, baseline in pairs:
            ours, base = self.rounds.get(name, {}), self.rounds.get(baseline, {})
            if name != baseline and (shared := [workload for workload in ours if workload in base]):
                table.rows[f"{name} / {baseline}"] = {each: Ratio.of(ours[each], base[each]) for each in shared}
        return table

    def tables(self, pairs: Iterable[tuple[str, str]]) -> list[Table]:
        return [self.cpu(), self.ratios(pairs), *self.profiles]


async def compare(contenders: Sequence[Contender], workloads: Sequence[str], options: Options) -> Comparison:
    result = Comparison({contender.name: defaultdict(list) for contender in contenders})
    for name in options.among(*workloads):
        print(f"  {name}", file=sys.stderr)
        workload = WORKLOADS[name]
        entrants = [contender for contender in contenders if contender.serves(workload)]
        for contender in entrants:
            await contender.warm(workload)
        for contender in options.alternate(entrants):
            sample = await contender.load(workload, options.seconds)
            result.rounds[contender.name][name].append(sample.microseconds)
        for contender in entrants:
            if options.profile and not contender.is_peer:
                work = contender.load(workload, options.seconds * options.rounds)
                result.profiles.append(await profile.record(f"{contender.name}, {name}", contender.server, work))
    result.memory = {contender.name: contender.server.peak_memory_mb() for contender in contenders}
    return result
