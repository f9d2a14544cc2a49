"""Other people's Python programs, each in an environment of its own in the cache."""

import subprocess
import sys
import venv
from pathlib import Path

from scripts.provision.cache import cached

REQUIREMENTS = {"smg": "smg==1.13.0", "litellm": "litellm[proxy]==1.108.36", "py-spy": "py-spy==0.4.4"}


def program(name: str) -> Path:
    """Installs it if need be, which needs the network: call it once before isolation."""
    requirement = REQUIREMENTS[name]

    def install(folder: Path) -> None:
        print(f"Installing {requirement} into {folder}", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", requirement], check=True)

    return cached(f"programs/{name}-{requirement.partition('==')[2]}", install) / "bin" / name
