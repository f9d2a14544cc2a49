"""Each backend beside the Ollama backend, all from the chat frontend."""

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, compare
from benchmarks.harness.options import Options
from benchmarks.harness.report import Table


async def run(options: Options) -> list[Table]:
    kinds = servers.CHAT_BACKENDS
    with servers.upstream() as upstream, servers.tolka(servers.routes(upstream.url, *kinds)) as tolka:
        contenders = [Contender(kind, tolka, [kind]) for kind in kinds]
        return (await compare(contenders, ["agent", "burst"], options)).tables((kind, "ollama") for kind in kinds)
