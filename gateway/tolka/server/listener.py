"""The listening socket, and the operating system's limits on the connections that it accepts."""

import math
import socket
import sys

from tolka.config import ConfigError

# macOS calls its hard limit infinite, and may still refuse more than its OPEN_MAX.
_MOST_FILES = 10_240 if sys.platform == "darwin" else 2**20


def listen(host: str, port: int, client_seconds: float) -> socket.socket:
    _allow_many_connections()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --host or --port.") from None
    if sys.platform == "linux":
        # Closing a connection waits for its reply to be read, which may be never. Connections inherit this limit.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, math.ceil(min(client_seconds, 86400) * 1000))
    return listener


def _allow_many_connections() -> None:
    """A stream takes two sockets, and a process usually starts with room for 1,024, or 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
