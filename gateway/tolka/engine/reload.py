"""Follows edits to the configuration file."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from tolka.config import Config, ConfigError, parse

POLL_SECONDS = 0.4

log = logging.getLogger("tolka")


async def follow(path: Path, text: bytes, apply: Callable[[Config], None]) -> None:
    """Compares contents, since file events miss swapped symlinks and mounted volumes.

    An edit counts once two looks agree, so that a half-written file is not taken for the new one.
    """
    previous: bytes | None = text
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            seen = await asyncio.to_thread(path.read_bytes)
        except OSError:
            seen = None
        if seen is not None and seen == previous != text:
            text = seen
            try:
                apply(await asyncio.to_thread(parse, text, path))
            except Exception as error:
                # A plugin's provider may raise anything, and the next edit must still be seen.
                refusal = "The configuration was not reloaded, and the old one still serves. %s"
                log.error(refusal, error, exc_info=not isinstance(error, ConfigError))
            else:
                log.info("Reloaded %s.", path)
        previous = seen
