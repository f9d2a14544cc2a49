"""Runs the benchmark where nothing can reach another machine, or read the user's settings and credentials."""

import os
import subprocess
import sys
import tempfile

from scripts.provision.cache import CACHE, ROOT

_INSIDE = "TOLKA_BENCHMARK_ISOLATED"


def is_isolated() -> bool:
    return _INSIDE in os.environ


def rerun_isolated() -> int:
    """Repeats this command in a network namespace with only loopback, a clean environment and a scratch home."""
    with tempfile.TemporaryDirectory(prefix="tolka-bench-") as home:
        environment = {
            _INSIDE: "1",
            "HOME": home,
            "TMPDIR": home,
            "LANG": "C.UTF-8",
            "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
            "PYTHONPATH": str(ROOT),
            "TOLKA_CACHE": str(CACHE),
        }
        script = 'ip link set lo up && ulimit -n "$(ulimit -Hn)" && exec "$@"'
        namespace = ["unshare", "--net", "--map-root-user", "sh", "-c", script, "sh"]
        with subprocess.Popen([*namespace, sys.executable, "-m", "benchmarks", *sys.argv[1:]], env=environment) as run:
            try:
                return run.wait()
            except KeyboardInterrupt:  # It was interrupted too, and needs its home while it stops its servers.
                return run.wait()
