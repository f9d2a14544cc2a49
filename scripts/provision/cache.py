"""The folder that holds fetched programs and built models: `TOLKA_CACHE`, or `.cache` in the checkout."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("TOLKA_CACHE") or ROOT / ".cache").expanduser().resolve()


class Unavailable(RuntimeError):
    """A program or a model cannot be had on this machine. The message gives the remedy."""


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder `name`, which `build(folder)` creates once, however many processes ask for it.

    A marker says that a build finished, as a conda prefix cannot be built elsewhere and renamed.
    """
    folder = CACHE / name
    finished = folder / ".finished"
    if not finished.exists():
        with FileLock(f"{folder}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                finished.touch()
    return folder
