"""What logs and metrics, keys and limits, and a large fleet each add."""

from contextlib import ExitStack

from benchmarks.harness import servers
from benchmarks.harness.compare import Contender, compare
from benchmarks.harness.options import Options
from benchmarks.harness.report import Table
from benchmarks.traffic.conversations import Json
from benchmarks.upstream.chat import MODEL
from scripts.provision.programs import program
from scripts.provision.service import Port

_DEFAULT = "defaults"


def prepare(_: Options) -> None:
    program("valkey-server")


def _keys(count: int) -> list[Json]:
    """Each with limits that are counted but never reached."""
    limits = {"requests_per_minute": 10**7, "tokens_per_minute": 10**10, "max_concurrency": 1000}
    return [{"name": f"key-{number}", "key": f"{servers.KEY}-{number}", **limits} for number in range(count)]


async def run(options: Options) -> list[Table]:
    hosts = [Port() for _ in range(50)]
    with ExitStack() as stack:
        plain = servers.routes(stack.enter_context(servers.upstream(hosts)).url, "ollama")

        def start(name: str, changes: Json, keys_used: int = 1) -> Contender:
            config = plain | changes
            keys = [key["key"] for key in config.get("keys", _keys(1))]
            models = [model for model in config["models"] if not model.endswith("-embed")]
            server = stack.enter_context(servers.tolka(config))
            return Contender(name, server, models, keys=keys[:: len(keys) // keys_used])

        defaults = start(_DEFAULT, {})
        quiet = start(
            "no log, metrics or dashboard", {"server": {"access_log": False, "metrics": False, "dashboard": False}}
        )
        observed = await compare([quiet, defaults], ["small", "burst"], options)

        fleet = {
            "providers": {"fleet": {"type": "ollama", "base_url": [host.url for host in hosts]}},
            "models": {f"route-{number}": f"fleet/{MODEL}" for number in range(1000)},
        }
        large = start("50 hosts, 1,000 routes", fleet)
        routed = await compare([defaults, large], ["small", "agent"], options)

        sqlite = start("a limited key, SQLite", {"keys": _keys(1)})
        valkey = start("a limited key, Valkey", {"keys": _keys(1), "state": stack.enter_context(servers.valkey()).url})
        few = start("10 keys", {"keys": _keys(10)}, keys_used=10)
        many = start("10,000 keys, 10 in use", {"keys": _keys(10_000)}, keys_used=10)
        busy = start("10,000 keys, all in use", {"keys": _keys(10_000)}, keys_used=10_000)
        keyed = await compare([defaults, sqlite, valkey, few, many, busy], ["small"], options)

    key_pairs = [(sqlite.name, _DEFAULT), (valkey.name, _DEFAULT), (many.name, few.name), (busy.name, few.name)]
    return [
        *observed.tables([(_DEFAULT, quiet.name)]),
        *routed.tables([(large.name, _DEFAULT)]),
        *keyed.tables(key_pairs),
    ]
