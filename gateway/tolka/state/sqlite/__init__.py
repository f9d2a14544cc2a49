"""State in one file."""

from pathlib import Path

from tolka.config.state import StateSettings
from tolka.state.protocols import State
from tolka.state.sqlite.database import Database
from tolka.state.sqlite.records import SqliteRecords


def sqlite_state(settings: StateSettings, config_file: Path | None) -> State:
    database = Database(settings.file(config_file))
    return State(str(database.path), SqliteRecords(database, settings), None, database.close)
