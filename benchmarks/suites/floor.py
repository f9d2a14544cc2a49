"""Tolka and smg beside a bare translator on Tolka's libraries, to show what tuning Tolka itself could still gain."""

import sys

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, compare
from benchmarks.harness.options import Options
from benchmarks.harness.process import Server
from benchmarks.harness.programs import program
from benchmarks.harness.report import Table
from benchmarks.upstream.chat import MODEL
from scripts.provision.service import Port


def prepare(_: Options) -> None:
    program("smg")


async def run(options: Options) -> list[Table]:
    port = Port()
    with (
        servers.upstream() as upstream,
        servers.tolka(servers.routes(upstream.url, "ollama")) as tolka,
        Server([sys.executable, "-m", "benchmarks.harness.bare", upstream.url, port.number], port) as bare,
        servers.smg(upstream.url) as smg,
    ):
        contenders = [
            Contender("Tolka", tolka),
            Contender("bare", bare, is_peer=True),
            Contender("smg", smg, [MODEL], is_peer=True),
        ]
        result = await compare(contenders, ["small", "agent", "paced", "burst"], options)
    return result.tables([("Tolka", "smg"), ("bare", "smg")])
