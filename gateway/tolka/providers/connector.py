"""aiohttp's connector, with bodies that are cheap to read and that fail as soon as their connection does.

aiohttp has no setting for either, so this uses its private fields, and pyproject.toml allows one minor version of it.
"""

from functools import partial
from typing import Any

from aiohttp import ClientPayloadError, StreamReader, TCPConnector
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import RawResponseMessage


class Connector(TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._factory = partial(_Handler, loop=self._loop)  # type: ignore[assignment]


class _Handler(ResponseHandler):
    _body: StreamReader | None = None

    def feed_data(self, data: tuple[RawResponseMessage, StreamReader], size: int = 0) -> None:
        # All empty bodies are one shared object of another class.
        if type(body := data[1]) is StreamReader:
            body.__class__, self._body = _Body, body
        ResponseHandler.feed_data(self, data, size)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        body, self._body = self._body, None
        # After a malformed chunk aiohttp closes the connection, but leaves the reader waiting.
        if body is not None and not body.is_eof() and body.exception() is None:
            body.set_exception(ClientPayloadError())


class _Body(StreamReader):
    """Keeps no account of HTTP chunks, which would cost more than translating the token in each."""

    __slots__ = ()

    def begin_http_chunk_receiving(self) -> None:
        pass

    def end_http_chunk_receiving(self) -> None:
        pass

    async def readany(self) -> bytes:
        pieces = self._buffer
        if not pieces and not self._eof and self._exception is None:
            self._waiter = self._loop.create_future()
            await self._waiter
        if self._exception is not None:
            raise self._exception
        data = b"".join(pieces)
        pieces.clear()
        self._size = 0
        # After the end, the connection may be another request's.
        if self._protocol._reading_paused and not self._eof:
            self._protocol.resume_reading()
        return data
