"""Records in SQLite."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tolka.config.state import StateSettings
from tolka.state.protocols import require_room
from tolka.state.sqlite.database import Database

if TYPE_CHECKING:
    from sqlite3 import Connection

# Renewing rewrites the whole row, so it waits until this much of the lifetime has passed.
RENEW_AFTER = 0.01


class SqliteRecords:
    def __init__(self, database: Database, settings: StateSettings) -> None:
        self._database = database
        self._seconds = settings.record_seconds
        self._limit = settings.record_bytes

    async def get(self, owner: str, keys: Sequence[str]) -> dict[str, bytes]:
        now = time.time()
        query = "SELECT key, expires, value FROM records WHERE owner = ? AND key = ? AND expires > ?"
        rows: list[tuple[str, float, bytes]] = await self._database.read(
            lambda db: [row for key in keys for row in db.execute(query, (owner, key, now))], []
        )
        due = now + self._seconds * (1 - RENEW_AFTER)
        if aged := [(now + self._seconds, owner, key) for key, expires, _ in rows if expires < due]:
            renew = "UPDATE records SET expires = ? WHERE owner = ? AND key = ?"
            await self._database.write(lambda db: db.executemany(renew, aged).close())
        return {key: value for key, _, value in rows}

    async def put(self, owner: str, records: Mapping[str, bytes | None]) -> None:
        require_room(records, self._limit)
        await self._database.write(lambda db: self._put(db, owner, records))

    def _put(self, db: "Connection", owner: str, records: Mapping[str, bytes | None]) -> None:
        now = time.time()
        db.execute("DELETE FROM records WHERE expires <= ?", (now,))
        db.executemany("DELETE FROM records WHERE owner = ? AND key = ?", [(owner, key) for key in records])
        db.executemany(
            "INSERT INTO records VALUES (?, ?, ?, ?)",
            [(owner, key, now + self._seconds, value) for key, value in records.items() if value is not None],
        )
        evict = """
            DELETE FROM records WHERE rowid = (SELECT rowid FROM records WHERE owner = :owner ORDER BY expires LIMIT 1)
            AND (SELECT bytes FROM owners WHERE owner = :owner) > :limit
        """
        while db.execute(evict.strip(), {"owner": owner, "limit": self._limit}).rowcount:
            pass
