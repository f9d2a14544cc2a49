"""Measures the gateway, on Linux. Tables go to standard output, and progress to standard error."""

import argparse
import os
import platform
import signal
import sys
import time
import traceback
from pathlib import Path

import msgspec
import uvloop

from benchmarks import chart
from benchmarks.harness import isolation, process, programs
from benchmarks.harness.options import Options
from benchmarks.harness.report import Table
from benchmarks.suites import backends, features, fleet, floor, frontends, latency, peers, scale, soak, streams, workers
from benchmarks.traffic.workloads import WORKLOADS

_MODULES = [peers, floor, frontends, backends, features, fleet, scale, streams, latency, workers, soak]
SUITES = {module.__name__.rpartition(".")[2]: module for module in _MODULES}
_PEERS = ["smg", "litellm"]
_WORKLOADS = [*WORKLOADS, "start"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {n:11}{str(suite.__doc__).splitlines()[0]}" for n, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", default=["peers"], metavar="SUITE", help="those below, or all (default: peers)")
    add("--workloads", nargs="+", choices=_WORKLOADS, metavar="NAME", help=f"only these, of: {', '.join(_WORKLOADS)}")
    add("--peers", nargs="*", choices=_PEERS, default=_PEERS, help="only these peers, or none")
    add("--rounds", type=int, default=3, metavar="N", help="default: 3")
    add("--seconds", type=float, default=2, metavar="S", help="of load, for each gateway in a round (default: 2)")
    add("--soak-requests", type=int, default=200_000, metavar="N", help="default: 200000")
    add("--profile", action="store_true", help="also record Tolka with py-spy, under each workload")
    add("--json", type=Path, metavar="F", help="save the results")
    add("--chart", type=Path, metavar="F", help="save the result of peers as SVG")
    arguments = parser.parse_args()
    arguments.suites = list(SUITES) if arguments.suites == ["all"] else arguments.suites
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(unknown)}; there are {', '.join(SUITES)}")
    if arguments.chart and "peers" not in arguments.suites:
        parser.error("--chart draws the peers suite, so run that too")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def _machine() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    versions = ", ".join(programs.REQUIREMENTS[peer] for peer in _PEERS)
    hardware = f"{processor or platform.machine()}, {len(process.ALL_CORES)} cores"
    return f"{hardware}, Python {platform.python_version()}, {versions}"


def _run(suite: str, options: Options) -> list[Table]:
    """A suite that fails does not stop the next."""
    try:
        return [table for table in uvloop.run(SUITES[suite].run(options)) if table.rows or table.faults]
    except Exception as error:
        first, notes = error, getattr(error, "__notes__", [])
        while isinstance(first, ExceptionGroup):  # Every connection tends to fail in the same way.
            first = first.exceptions[0]
        traceback.print_exception(first)
        return [Table("Not finished", faults=[f"{type(first).__name__}: {first}", *notes])]


def _measure(arguments: argparse.Namespace, options: Options) -> int:
    os.sched_setaffinity(0, process.OTHER_CORES)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that the servers are stopped
    print(_machine())
    results: dict[str, list[Table]] = {}
    for name in arguments.suites:
        print(name, file=sys.stderr)
        began = time.perf_counter()
        results[name] = _run(name, options)
        print(f"\n## {name}", *(table.markdown() for table in results[name]), sep="\n\n", flush=True)
        print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
        if arguments.json:
            saved = {"machine": _machine(), "options": options, "suites": results}
            arguments.json.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))
        if arguments.chart and name == "peers" and results[name][0].rows:
            arguments.chart.write_text(chart.draw(results[name][0]))
    return any(table.faults for tables in results.values() for table in tables)


def main() -> int:
    arguments = _arguments()
    options = msgspec.convert(vars(arguments), Options)
    if isolation.is_isolated():
        return _measure(arguments, options)
    if options.profile:
        programs.program("py-spy")
    for name in arguments.suites:
        if prepare := getattr(SUITES[name], "prepare", None):
            prepare(options)
    return isolation.rerun_isolated()


if __name__ == "__main__":
    sys.exit(main())
