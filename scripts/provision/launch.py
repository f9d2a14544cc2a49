"""What `scripts/serve` runs: `tolka serve`, beside an Ollama that was running or that is started for it."""

import contextlib
import os
import shlex
import signal
import sys

import httpx
from ollama import Client
from rich.console import Console

from tolka.cli import app

from .cache import CACHE, Unavailable
from .huggingface import create_smollm2, download, smollm2_repo
from .ollama_server import OllamaServer

OLLAMA_PORT = 11434
STARTER_NAME, STARTER_SIZE = "smollm2:360m", "360M"

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def ollama_is_running() -> bool:
    try:
        return httpx.get(f"http://127.0.0.1:{OLLAMA_PORT}/api/version", trust_env=False).is_success
    except httpx.TransportError:
        return False


def add_starter(url: str) -> None:
    with Client(url, trust_env=False) as client:
        if client.list().models:
            return
    repo = smollm2_repo(STARTER_SIZE)
    console.print(f"Ollama has no model yet. Downloading {repo} (730 MB) as a starter.")
    try:
        download(repo)
        console.print(f"Converting it to {STARTER_NAME}.")
        with console.status(""):
            create_smollm2(url, STARTER_NAME, STARTER_SIZE)
    except RuntimeError as failure:
        console.print(f"{failure}\nRun scripts/serve again to retry.")


def start_ollama(running: contextlib.ExitStack) -> None:
    """On Ollama's usual port and model folder, so that the `ollama` command and `tolka doctor` find it too."""
    CACHE.mkdir(parents=True, exist_ok=True)
    try:
        server = OllamaServer(CACHE, os.environ, OLLAMA_PORT)
        server.own_session = True  # on Ctrl-C it must outlive the streams that the gateway is finishing
        server.log_path.unlink(missing_ok=True)
        running.enter_context(server)
    except Unavailable as reason:
        console.print(f"{reason}.\nGet Ollama from https://ollama.com/download. Until it runs, only `mock` answers.")
        return
    except (RuntimeError, OSError) as failure:
        console.print(f"Ollama could not start on port {OLLAMA_PORT}, so only `mock` answers: {failure}")
        return
    console.print(f"Started Ollama, which stops when Tolka does. Its log is {server.log_path}.")
    console.print(f"To add a model: {shlex.quote(server.command[0])} pull NAME")
    add_starter(server.url)


def unwind_on_signals() -> None:
    """So that Ollama is stopped. While it serves, uvicorn takes these signals first, drains, and raises them again."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit())
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def main(args: list[str]) -> None:
    unwind_on_signals()
    with contextlib.ExitStack() as running:
        # Whoever names an Ollama means that one, also while it is down.
        if "--help" not in args and not os.environ.get("OLLAMA_BASE_URL") and not ollama_is_running():
            start_ollama(running)
        app(["serve", *args], prog_name="tolka")


if __name__ == "__main__":
    main(sys.argv[1:])
