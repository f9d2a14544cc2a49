"""What a child process or a browser needs from this machine, and nothing more."""

import os
import shutil

from scripts.provision.cache import Unavailable


def clean_env(home, extra=None):
    """No credentials, proxies or settings of the person who runs the tests."""
    env = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", "PYTHONUNBUFFERED": 1, **(extra or {})}
    return {name: str(value) for name, value in env.items() if value is not None}


def find_chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if found := shutil.which(name):
            return found
    raise Unavailable("Chromium is not on PATH: install your system's `chromium` package")
