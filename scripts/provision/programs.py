"""Finds a program on PATH, or installs conda-forge's build of it in the cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .cache import Unavailable, cached

PACKAGES = {
    "ollama": "ollama=*=cpu*",
    "llama-server": "llama.cpp=*=cpu*",
    "valkey-server": "valkey-server",
    "prometheus": "prometheus",
    "docker-compose": "docker-compose",
}


def program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    return cached(f"programs/{name}", lambda prefix: _install(name, prefix)) / "bin" / name


def _install(name: str, prefix: Path) -> None:
    # Once activated, these three are shell functions, and only the variables may know where the program is.
    candidates = ("micromamba", "mamba", "conda", os.environ.get("MAMBA_EXE", ""), os.environ.get("CONDA_EXE", ""))
    conda = next(filter(None, map(shutil.which, candidates)), None)
    if conda is None:
        raise Unavailable(f"{name} is not on PATH, and there is no micromamba, mamba or conda to install it with")
    print(f"Installing {name} from conda-forge into {prefix}", file=sys.stderr)
    command = [conda, "create", "--yes", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    if subprocess.run([*command, PACKAGES[name]], stdout=sys.stderr).returncode:
        raise Unavailable(f"{name} is not on PATH, and {Path(conda).name} could not install {PACKAGES[name]}")
