"""The `state` section: where keys, usage and stored responses are kept."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from tolka.config.section import Section

FILE_NAME = "tolka.db"


class StateSettings(Section):
    # A Redis URL, which may hold a password, or the path of a SQLite file. Empty for the default.
    location: str = Field(default="", repr=False)
    # Stored responses and seals: how long an unused one is kept, and how much of them one key may have.
    record_days: Annotated[float, Field(gt=0, le=36500)] = 30
    record_megabytes: Annotated[float, Field(gt=0, le=2**20)] = 512

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"location": value} if isinstance(value, str) else value

    @field_validator("location")
    @classmethod
    def _is_a_place(cls, location: str) -> str:
        location = location.strip()
        if "://" in location or location.startswith(("redis:", "rediss:", ":memory:")):
            try:
                url = urlsplit(location)
                database = url.path.strip("/") or "0"
                valid = url.scheme in ("redis", "rediss") and url.hostname and url.port != 0 and database.isdecimal()
            except ValueError:
                valid = False
            if not valid:
                raise ValueError("expected redis://HOST:PORT/DB (also for Valkey), rediss://..., or a file's path.")
        return location

    @property
    def is_redis(self) -> bool:
        return "://" in self.location

    @property
    def record_seconds(self) -> float:
        return self.record_days * 86400

    @property
    def record_bytes(self) -> int:
        return int(self.record_megabytes * 2**20)

    def file(self, config_file: Path | None) -> Path:
        """A relative path starts at the configuration file."""
        if config_file is not None:
            return config_file.parent / Path(self.location or FILE_NAME).expanduser()
        return Path(self.location).expanduser().absolute() if self.location else _data_folder() / "tolka" / FILE_NAME


def _data_folder() -> Path:
    if chosen := os.environ.get("XDG_DATA_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(chosen)
    return Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".local/share")
