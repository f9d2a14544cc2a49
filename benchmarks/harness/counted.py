"""The `tolka` command, but on SIGUSR1 it writes the number of its tasks to the file `tasks`."""

import asyncio
import signal
from pathlib import Path

from tolka.cli import app

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: Path("tasks").write_text(str(len(asyncio.all_tasks()))))
    app()
