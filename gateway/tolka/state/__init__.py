"""What outlives a request: in a SQLite file for one process, or in Redis for many."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from tolka.config import Config, ConfigError
from tolka.state.keys import Keys
from tolka.state.meter import Meter
from tolka.state.protocols import Lease, Records, Shared, StateUnavailable

__all__ = ["Lease", "Records", "Shared", "State", "StateUnavailable", "open_state", "visit"]
T = TypeVar("T")


@dataclass(frozen=True)
class State:
    # The path, or the URL without its password.
    label: str
    records: Records
    keys: Keys
    meter: Meter
    # Only Redis is shared.
    shared: Shared | None
    close: Callable[[], Awaitable[None]]


def open_state(config: Config) -> State:
    """Touches neither disk nor network: each store connects when it is first asked for something."""
    if not config.state.is_redis:
        from tolka.state.sqlite import sqlite_state

        return sqlite_state(config.state, config.path)
    try:
        from tolka.state.redis import redis_state
    except ModuleNotFoundError:
        raise ConfigError('`state` in Redis needs the extra `redis`: pip install ".[redis]" in the clone.') from None
    return redis_state(config.state)


def visit(config: Config, work: Callable[[State], Awaitable[T]]) -> T:
    """One piece of work for a command, on an event loop of its own. A failure is a `ConfigError` with its cause."""

    async def run() -> T:
        state = open_state(config)
        try:
            return await work(state)
        finally:
            await state.close()

    # The stores log a cause for the operator, who is about to read it anyway.
    log = logging.getLogger("tolka.state")
    log.disabled = True
    try:
        return asyncio.run(run())
    except StateUnavailable as failure:
        raise ConfigError(failure.cause) from None
    finally:
        log.disabled = False
