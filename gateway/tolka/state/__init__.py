"""What outlives a request: in a SQLite file for one process, or in Redis for many."""

from tolka.config import Config, ConfigError
from tolka.state.protocols import Lease, Records, Shared, State

__all__ = ["Lease", "Records", "Shared", "State", "open_state"]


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
