"""Each frontend beside the chat frontend, all to Ollama."""

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, compare
from benchmarks.harness.options import Options
from benchmarks.harness.report import Table
from benchmarks.traffic.clients import CLIENTS


async def run(options: Options) -> list[Table]:
    with servers.upstream() as upstream, servers.tolka(servers.routes(upstream.url, "ollama")) as tolka:
        contenders = [Contender(name, tolka, frontend=name) for name in CLIENTS]
        return (await compare(contenders, ["small", "agent", "burst"], options)).tables(
            (name, "chat") for name in CLIENTS
        )
