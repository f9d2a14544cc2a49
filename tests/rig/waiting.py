"""Waiting for a condition, in place of a sleep that would be too short on a loaded machine."""

import time


def eventually(condition, timeout=20):
    """Polls `condition()` until it is truthy and returns that value: `eventually(lambda: "reloaded" in app.log)`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.01)
    return value
