"""State in one file."""

from pathlib import Path

from tolka.config.state import StateSettings
from tolka.state import State
from tolka.state.sqlite.database import Database
from tolka.state.sqlite.keys import SqliteKeys
from tolka.state.sqlite.meter import SqliteMeter
from tolka.state.sqlite.records import SqliteRecords


def sqlite_state(settings: StateSettings, config_file: Path | None) -> State:
    database = Database(settings.file(config_file))
    records = SqliteRecords(database, settings)
    return State(str(database.path), records, SqliteKeys(database), SqliteMeter(database), None, database.close)
