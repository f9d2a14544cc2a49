"""Runs the app on uvicorn, in this process or in workers."""

import gc
import logging
import math
import multiprocessing
import os
import secrets
import signal
import ssl
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from tolka.config import Config, ConfigError, load
from tolka.providers.transport import is_loopback
from tolka.server import logs
from tolka.server.app import App, create_app
from tolka.server.banner import greet
from tolka.server.connection import Connection
from tolka.server.listener import listen
from tolka.state import visit

# A shorter key could be guessed.
SHORT_KEY = 16

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class _Plan:
    """What start-up has decided, for each process that serves."""

    scheme: str
    host: str
    port: int
    needs_keys: bool


def run(config: Config, host: str, port: int, workers: int, allow_anonymous: bool) -> None:
    if workers > 1 and not config.state.is_redis:
        raise ConfigError(
            "Workers must share their keys, limits and queues, which a SQLite file cannot do. "
            "Set `state: redis://HOST:6379` (Redis or Valkey) in the configuration, or leave out --workers."
        )
    has_keys = bool(visit(config, lambda state: state.keys.revision()) or config.keys)
    if not has_keys and not is_loopback(host) and not allow_anonymous:
        raise ConfigError(
            f"Serving on {host} without keys would let anyone who can reach it use your models. Run `tolka keys create "
            "NAME` or add `keys:` to the configuration, or pass --allow-anonymous if something else guards the port."
        )
    options = _server_options(config)
    logs.configure(config.server)
    if not is_loopback(host) and (short := [k.name for k in config.keys if len(k.key.get_secret_value()) < SHORT_KEY]):
        log.warning("These keys are short enough to guess: %s. Use `tolka keys create`.", ", ".join(short[:20]))
    plan = _Plan("https" if config.server.tls else "http", host, port, has_keys)
    with listen(host, port, config.server.client_seconds) as listener:
        if workers == 1:
            return uvicorn.Server(uvicorn.Config(_app(config, plan, greets=True), **options)).run([listener])
        with tempfile.TemporaryDirectory(prefix="tolka-") as folder:
            os.environ.setdefault("TOLKA_INSTANCE", secrets.token_hex(6))
            os.environ.update(TOLKA_WORKERS=str(workers), TOLKA_RUN_DIR=folder)
            app = partial(_worker_app, config.path, plan, Path(folder))
            # A worker that is starting on a busy machine must not be taken for one that hangs.
            settings = uvicorn.Config(app, factory=True, workers=workers, timeout_worker_healthcheck=60, **options)
            return Multiprocess(settings, [listener]).run()


def _server_options(config: Config) -> dict[str, Any]:
    options: dict[str, Any] = {
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "date_header": False,
        "proxy_headers": False,
        "http": Connection,
        "ws": "none",
        # Longer than clients keep an idle connection, so that none is closed under a request.
        "timeout_keep_alive": 75,
        "timeout_graceful_shutdown": math.ceil(config.server.drain_seconds),
    }
    if tls := config.server.tls:
        folder = config.path.parent if config.path else Path()
        options["ssl_context_factory"] = partial(
            _tls, folder / tls.certificate.expanduser(), folder / tls.key.expanduser()
        )
        options["ssl_context_factory"]()
    return options


def _tls(certificate: Path, key: Path, *_: uvicorn.Config | Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        problem = "do not belong together" if error.reason == "KEY_VALUES_MISMATCH" else "cannot be read"
        remedy = "Give a certificate and its key, both in PEM and without a passphrase."
        raise ConfigError(f"server.tls: {certificate} and {key} {problem}. {remedy}") from None
    except OSError as error:
        raise ConfigError(f"server.tls: cannot open {certificate} or {key}: {error.strerror}.") from None
    return context


def _app(config: Config, plan: _Plan, greets: bool) -> App:
    app = create_app(config)
    # Also for a worker that starts later, when the keys may have been lost.
    app.engine.keyring.closed |= plan.needs_keys
    if greets:
        app.on_start.append(partial(_announce, app, plan))
    # What start-up made lives for good, and the collector need not look through it again.
    gc.freeze()
    # Requests free their own objects. At the usual 700, the collector would keep looking through those in flight.
    gc.set_threshold(10_000)
    # The event loop waits this long for a thread at each system call.
    sys.setswitchinterval(0.001)
    return app


async def _announce(app: App, plan: _Plan) -> None:
    if app.engine.config.server.log_format == "json":
        log.info("Serving %s on %s, port %d.", plan.scheme, plan.host, plan.port)
    else:
        await greet(app.engine, plan.scheme, plan.host, plan.port)


def _worker_app(path: Path | None, plan: _Plan, folder: Path) -> App:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        config = load(path)
    except ConfigError as error:
        raise SystemExit(f"error: {error}") from None
    logs.configure(config.server)
    first = False
    with suppress(FileExistsError):
        (folder / "greeted").touch(exist_ok=False)
        first = True
    return _app(config, plan, greets=first)


def _stop_with_parent() -> None:
    """Workers whose supervisor was killed would hold the port for good."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
