"""A server in a child process, which can be stopped, killed and started again on the same port."""

import contextlib
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import httpx
import psutil

START_SECONDS = 120
STOP_SECONDS = 30


class Port:
    """A loopback port, by default any free one. Connections to it are refused until a server listens there.

    On Linux it stays bound until `close`, so that nobody else is given it while its server is down.
    """

    def __init__(self, number: int = 0) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", number))
        self.number: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.number}"
        if sys.platform != "linux":
            self.close()

    def close(self) -> None:
        self._socket.close()


class Service:
    """Starts on entering a `with` block, and stops on leaving it. Its output goes to `log_path`."""

    health_path = "/health"
    own_session = False  # keeps the terminal's Ctrl-C from reaching it
    process: subprocess.Popen[bytes]

    def __init__(self, command: Sequence[object], env: Mapping[str, str], folder: Path, port: Port) -> None:
        self.command = [str(word) for word in command]
        self.env = dict(env)
        self.folder = folder
        self.log_path = folder / f"{Path(self.command[0]).name}.log"
        self.port = port.number
        self.url = port.url
        self._reservation = port

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def is_ready(self) -> bool:
        # The server is our own child, and may have a certificate made for a test.
        return httpx.get(self.url + self.health_path, trust_env=False, verify=False).is_success

    def start(self) -> None:
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=self.own_session,
            )
        deadline = time.monotonic() + START_SECONDS
        while self.running and time.monotonic() < deadline:
            with contextlib.suppress(httpx.TransportError, OSError):
                if self.is_ready():
                    return
            time.sleep(0.03)
        raise RuntimeError(f"{' '.join(self.command)} did not start:\n{self.log[-4000:]}")

    def stop(self, grace: float = STOP_SECONDS) -> None:
        """Sends SIGTERM, and kills whatever is left of it and its children after `grace` seconds."""
        if not self.running:
            return
        children = psutil.Process(self.pid).children(recursive=True)
        if grace:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        self.process.kill()
        self.process.wait()
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    def kill(self) -> None:
        self.stop(grace=0)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        if hasattr(self, "process"):
            self.stop()
        self._reservation.close()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
