"""Lets the worker that got a request for metrics or the dashboard put a question to every worker."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import msgspec

ANSWER_SECONDS = 3


class Peers:
    """Each worker listens on a Unix socket in a folder that only the gateway's user can enter."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(4)
        self.count = int(os.environ.get("TOLKA_WORKERS", 1))
        folder = os.environ.get("TOLKA_RUN_DIR")
        self.folder = Path(folder) if folder else None
        self._answers: dict[str, Callable[..., Any]] = {}

    def offer(self, *answers: Callable[..., Any]) -> None:
        self._answers |= {answer.__qualname__: answer for answer in answers}

    async def ask(self, answer: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Calls an offered function in each worker that is alive. Arguments and results travel as JSON."""
        question = msgspec.json.encode([answer.__qualname__, arguments])
        if self.folder is None:
            return [msgspec.json.decode(self._answer(question))]
        replies = await asyncio.gather(*(_ask(path, question) for path in self.folder.glob("*.sock")))
        return [msgspec.json.decode(reply) for reply in replies if reply]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        if self.folder is None:
            yield
        else:
            with closing(await asyncio.start_unix_server(self._serve, self.folder / f"{self.name}.sock")):
                yield

    def _answer(self, question: bytes) -> bytes:
        name, arguments = msgspec.json.decode(question)
        return msgspec.json.encode(self._answers[name](*arguments))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            if question := await reader.read():
                writer.write(self._answer(question))


async def _ask(path: Path, question: bytes) -> bytes:
    """Empty if the worker has died or hangs."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                writer.write(question)
                writer.write_eof()
                return await reader.read()
    except OSError:
        return b""
