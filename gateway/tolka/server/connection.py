"""Limits on what a connection sends around its requests' bodies, where the app cannot see it and uvicorn sets none."""

import asyncio

from httptools import HttpParserError
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from tolka.server.first_write import HeadersWithBody
from tolka.server.upgrades import WithoutUpgrades

# Beyond the first read, which may begin with the end of an earlier request.
MAX_HEAD_BYTES = 2**16
MAX_PIPELINED = 128


class Connection(WithoutUpgrades):
    """Closed if a request's headers or trailers do not end, or the body of a request that was refused does not."""

    _timer: asyncio.TimerHandle | None = None
    # The request that was the latest when the timer was set.
    _after: RequestResponseCycle | None = None
    _head_bytes = 0
    # What has come since a chunk began with no data, as the last one does.
    _trailer_bytes: int | None = None
    # Unanswered requests before the latest. uvicorn tells only that one when the client leaves.
    _earlier: tuple[RequestResponseCycle, ...] = ()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for cycle in filter(None, (*self._earlier, self.cycle)):
            cycle.disconnected = not cycle.response_complete
            cycle.message_event.set()
            # An unanswered request and its `HeadersWithBody` would keep each other until the garbage collector came.
            cycle.transport = self.transport
        self.pipeline.clear()
        self._earlier = ()
        self._stop_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._trailer_bytes is not None:
            self._trailer_bytes += len(data)
        WithoutUpgrades.data_received(self, data)
        cycle = self.cycle
        in_head = cycle is None or cycle.scope is not self.scope
        if not in_head and (self._trailer_bytes or 0) > MAX_HEAD_BYTES:
            self.refuse(f"The request's trailers are larger than {MAX_HEAD_BYTES // 1024} KiB.")
        if not in_head and not cycle.response_complete:
            return
        if self._timer is None or self._after is not cycle:
            self._await_request()
        elif in_head:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.refuse(f"The request's headers are larger than {MAX_HEAD_BYTES // 1024} KiB.")

    def on_headers_complete(self) -> None:
        before, self._trailer_bytes = self.cycle, None
        HttpToolsProtocol.on_headers_complete(self)
        if self.cycle is before:
            return
        # Replies to other methods may have no body for their headers to wait for.
        if self.scope["method"] == "POST":
            self.cycle.transport = HeadersWithBody(self.cycle)  # type: ignore[assignment]
        if self.pipeline:
            self._earlier = (*(each for each in self._earlier if not each.response_complete), before)
            if len(self.pipeline) > MAX_PIPELINED:
                self.refuse(f"More than {MAX_PIPELINED} requests wait on this connection.")
                raise HttpParserError

    def on_chunk_header(self) -> None:
        self._trailer_bytes = 0

    def on_body(self, body: bytes) -> None:
        self._trailer_bytes = None
        HttpToolsProtocol.on_body(self, body)

    def _await_request(self) -> None:
        self._stop_timer()
        self._after, self._head_bytes = self.cycle, 0
        self._timer = self.loop.call_later(self.app.engine.config.server.client_seconds, self._give_up)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _give_up(self) -> None:
        self._timer = None
        if self.cycle is self._after and (self.cycle is None or self.cycle.response_complete):
            self.transport.abort()
