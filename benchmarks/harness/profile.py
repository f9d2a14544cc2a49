"""Where a gateway spends its time, by py-spy."""

import asyncio
import re
import signal
from collections import Counter
from collections.abc import Awaitable

from benchmarks.harness.process import Server
from benchmarks.harness.programs import program
from benchmarks.harness.report import Table
from scripts.provision.cache import CACHE

_SHOWN = 25


async def record(title: str, server: Server, work: Awaitable[object]) -> Table:
    """Saves collapsed stacks, which speedscope and flamegraph.pl read, and gives the costliest functions."""
    file = CACHE / "profiles" / (re.sub(r"\W+", "-", title.lower()) + ".txt")
    file.parent.mkdir(exist_ok=True)
    arguments = f"record --pid {server.pid} --rate 500 --format raw --function --nonblocking --output".split()
    spy = await asyncio.create_subprocess_exec(program("py-spy"), *arguments, file, stdout=asyncio.subprocess.DEVNULL)
    try:
        await work
    finally:
        spy.send_signal(signal.SIGINT)
        await spy.wait()

    own: Counter[str] = Counter()
    with_callees: Counter[str] = Counter()
    # Sampling a running process now and then reads a torn stack.
    for stack, count in re.findall(r"(?m)^(.*) (\d+)$", file.read_text(errors="replace")):
        frames = stack.split(";")
        own[frames[-1]] += int(count)
        with_callees.update(dict.fromkeys(frames, int(count)))
    share = 100 / own.total()
    return Table(
        f"Profile of {title}: percent of {own.total()} samples. Compiled code counts under its caller. Stacks: {file}",
        {
            f"`{name}`": {"own": n * share, "with callees": with_callees[name] * share}
            for name, n in own.most_common(_SHOWN)
        },
    )
