"""The connection to the file, on a thread of its own."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tolka.state.protocols import StateUnavailable
from tolka.state.sqlite.schema import APPLICATION_ID, MIGRATIONS

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")
# How long another process may keep the file locked.
BUSY_SECONDS = 5

log = logging.getLogger("tolka.state")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread: ThreadPoolExecutor | None = None
        self._connection: Connection | None = None
        self._inode = 0
        self._causes: set[str] = set()

    async def read(self, query: Callable[["Connection"], T], nothing: T) -> T:
        """Gives `nothing` if there is no file, which only `write` makes."""
        return await self._run(lambda: query(self._open()) if self.path.exists() else nothing)

    async def write(self, change: Callable[["Connection"], T], *, durable: bool = False) -> T:
        """One transaction. Any outlasts a crash of the process, and a `durable` one a loss of power too."""

        def transact() -> T:
            with self._open() as connection:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.execute("BEGIN IMMEDIATE")
                return change(connection)

        return await self._run(transact)

    async def close(self) -> None:
        thread, self._thread = self._thread, None
        if thread is not None:
            await asyncio.wrap_future(thread.submit(self._disconnect))
            thread.shutdown()

    async def _run(self, work: Callable[[], T]) -> T:
        self._thread = self._thread or ThreadPoolExecutor(1, "tolka-state")
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except Exception as error:
            import sqlite3

            if not isinstance(error, sqlite3.Error | OSError):
                raise
            cause = f"Cannot use the state in {self.path}: {getattr(error, 'strerror', None) or error}."
            if cause not in self._causes:
                self._causes.add(cause)
                log.error("%s", cause)
            raise StateUnavailable(cause) from None

    def _open(self) -> "Connection":
        import sqlite3

        # A file that was deleted or restored from a backup is no longer the one that is open.
        if self._connection is not None and self.path.exists() and self.path.stat().st_ino == self._inode:
            return self._connection
        self._disconnect()
        if not self.path.exists():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # SQLite gives the files that it adds beside this one the same mode.
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        if not self.path.is_file():
            raise OSError("it is not a file. Name one, such as tolka.db, in `state`")
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        try:
            if _version(connection) < len(MIGRATIONS):
                self.path.chmod(0o600)
                _migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._inode = connection, self.path.stat().st_ino
        return connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()


def _version(connection: "Connection") -> int:
    """Refuses a file that is not ours to change."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise connection.DatabaseError("it is another program's database. Name another file in `state`")
    if version > len(MIGRATIONS):
        raise connection.DatabaseError(
            f"its schema has version {version}, and this Tolka knows up to {len(MIGRATIONS)}. Upgrade Tolka"
        )
    return int(version)


def _migrate(connection: "Connection") -> None:
    _use_write_ahead_log(connection)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have got here first.
        for migration in MIGRATIONS[_version(connection) :]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_write_ahead_log(connection: "Connection") -> None:
    """SQLite does not wait for this one lock, and processes that start together all want it."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except connection.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
