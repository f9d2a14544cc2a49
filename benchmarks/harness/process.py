"""A server pinned to some cores, and what its process tree uses."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from scripts.provision.service import Port, Service

ALL_CORES = sorted(os.sched_getaffinity(0))
GATEWAY_CORE = ALL_CORES[-1:]
OTHER_CORES = ALL_CORES[:-1] or ALL_CORES

MB = 1e6


def scratch() -> Path:
    """A new folder in the scratch home."""
    return Path(tempfile.mkdtemp())


class Server(Service):
    def __init__(
        self,
        command: Sequence[object],
        port: Port,
        health_path: str = "/health",
        cores: Sequence[int] = GATEWAY_CORE,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> None:
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
        super().__init__(pinned, {**os.environ, **(environment or {})}, folder or scratch(), port)
        self.health_path = health_path

    def __exit__(self, *failure: object) -> None:
        super().__exit__()
        if isinstance(error := failure[1], Exception) and (start := self.log.rfind("Traceback")) >= 0:
            error.add_note(f"From the log of {' '.join(self.command)}:\n{self.log[start:][:4000]}")

    def _tree(self) -> list[psutil.Process]:
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        # Linux's clock id for another process, as clock_getcpuclockid gives it: /proc counts only in 10 ms ticks.
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in self._tree())

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self._tree()) / MB

    def peak_memory_mb(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._tree())
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / MB

    def sockets(self) -> int:
        return sum(len(process.net_connections("tcp")) for process in self._tree())
