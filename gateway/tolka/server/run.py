"""Runs the app on uvicorn."""

import gc
import logging
import math
import socket
from functools import partial

import uvicorn

from tolka.config import Config, ConfigError
from tolka.server import guard, logs
from tolka.server.app import create_app
from tolka.server.banner import greet

log = logging.getLogger("tolka")


def run(config: Config, host: str, port: int, allow_anonymous: bool) -> None:
    guard.check_bind(config, host, allow_anonymous)
    logs.configure(config.server)
    app = create_app(config)
    listener = _listen(host, port)
    app.on_start.append(partial(greet, app.engine, "http", host, port))
    settings = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        ws="none",
        # Longer than clients keep an idle connection, so that none is closed under a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=math.ceil(config.server.drain_seconds),
    )
    # What start-up made lives for good, and the collector need not look through it again.
    gc.freeze()
    uvicorn.Server(settings).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --host or --port.") from None
