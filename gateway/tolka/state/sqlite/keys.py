"""Keys in SQLite."""

import time

import msgspec

from tolka.state.keys import Key, decode_key
from tolka.state.sqlite.database import Database


class SqliteKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def revision(self) -> str:
        query = "SELECT max(revision) FROM keys"
        return await self._database.read(lambda db: str(db.execute(query).fetchone()[0] or ""), "")

    async def all(self) -> list[Key]:
        query = "SELECT entry FROM keys"
        return await self._database.read(lambda db: [decode_key(entry) for (entry,) in db.execute(query)], [])

    async def save(self, key: Key, *, replace: bool) -> bool:
        # Revisions follow the clock, so that two files that part ways at a backup do not count the same ones.
        change = f"""
            INSERT OR {"REPLACE" if replace else "IGNORE"} INTO keys
            VALUES (?, max(?, (SELECT coalesce(max(revision), 0) + 1 FROM keys)), ?)
        """
        values = key.name, time.time_ns(), msgspec.json.encode(key).decode()
        return await self._database.write(lambda db: db.execute(change.strip(), values).rowcount > 0, durable=True)
