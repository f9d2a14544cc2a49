"""The connection to Redis, which fails quickly and in one way."""

import asyncio
import hashlib
import logging
import time
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import NoScriptError, RedisError, ResponseError

from tolka.config import ConfigError
from tolka.state.protocols import StateUnavailable

# The layout of the keys under `tolka:`. A later version migrates where this is checked.
SCHEMA_VERSION = 1
TIMEOUT_SECONDS = 2
# After a failure, calls fail at once for this long, so that requests do not each wait for a timeout.
REST_SECONDS = 0.2
# A lease lasts this long unless it is renewed.
LEASE_SECONDS = 10
RENEW_SECONDS = 2

log = logging.getLogger("tolka.state")


class Script:
    """Lua, which Redis runs as one step. `now` is Redis's clock in milliseconds: replicas' clocks need not agree."""

    def __init__(self, body: str) -> None:
        self.text = "local time = redis.call('TIME')\nlocal now = time[1] * 1000 + math.floor(time[2] / 1000)\n" + body
        self.sha = hashlib.sha1(self.text.encode(), usedforsecurity=False).hexdigest()


class Link:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._url = url
        self._client = self._connect()
        self._checked = False
        self._cause = self._refusal = ""
        self._resting_until = 0.0

    def require_up(self) -> None:
        if self._cause and time.monotonic() < self._resting_until:
            raise StateUnavailable(self._cause)

    async def call(self, *command: str | bytes | float) -> Any:
        self.require_up()
        try:
            if not self._checked:
                await self._check_schema()
            answer = await self._execute(*command)
        except NoScriptError:
            raise
        except (RedisError, OSError) as error:
            raise self._failed(error) from None
        if self._cause:
            self._cause = ""
            log.info("The state in %s is back.", self.label)
        return answer

    async def run(self, script: Script, keys: list[str], *args: str | bytes | float) -> Any:
        try:
            return await self.call("EVALSHA", script.sha, len(keys), *keys, *args)
        except NoScriptError:
            # Redis is new, or has restarted and may be empty.
            self._checked = False
            return await self.call("EVAL", script.text, len(keys), *keys, *args)

    async def close(self) -> None:
        client, self._client = self._client, self._connect()
        await client.aclose(close_connection_pool=True)

    def _connect(self) -> Redis:
        timeouts = dict.fromkeys(("timeout", "socket_timeout", "socket_connect_timeout"), TIMEOUT_SECONDS)
        try:
            pool = BlockingConnectionPool.from_url(self._url, max_connections=32, protocol=2, **timeouts)
            pool.make_connection()  # type: ignore[no-untyped-call]
        except (TypeError, ValueError, RedisError) as error:
            raise ConfigError(f"state: the query of {self.label} is not one that redis-py takes: {error}") from None
        return Redis(connection_pool=pool)

    async def _execute(self, *command: str | bytes | float) -> Any:
        task = asyncio.current_task()
        assert task is not None
        cancellations = task.cancelling()
        try:
            return await self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        finally:
            # redis-py sends through `wait_for`, which on Python 3.11 swallows a cancellation that comes as it ends.
            if task.cancelling() > cancellations:
                raise asyncio.CancelledError

    async def _check_schema(self) -> None:
        await self._execute("SETNX", "tolka:schema", SCHEMA_VERSION)
        version = int(await self._execute("GET", "tolka:schema") or SCHEMA_VERSION)
        if version > SCHEMA_VERSION:
            raise RedisError(
                f"its schema has version {version}, and this Tolka knows up to {SCHEMA_VERSION}. Upgrade Tolka"
            )
        self._checked = True

    def _failed(self, error: Exception) -> StateUnavailable:
        words = str(error).partition(" script: ")[0].rstrip(".")
        cause = f"Cannot use the state in {self.label}: {words or type(error).__name__}."
        if isinstance(error, ResponseError):
            # Redis is there but refuses this command, as when its memory is full, and others may well succeed.
            is_news, self._refusal = cause != self._refusal, cause
        else:
            is_news, self._cause = not self._cause, cause
            self._checked, self._resting_until = False, time.monotonic() + REST_SECONDS
        if is_news:
            log.error("%s", cause)
        return StateUnavailable(cause)
