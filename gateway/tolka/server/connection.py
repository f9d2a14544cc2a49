"""Limits on a connection between its requests, where the app cannot see it and uvicorn sets none."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from tolka.server.first_write import HeadersWithBody

# Beyond the first read, which may begin with the end of an earlier request.
MAX_HEAD_BYTES = 2**16


class Connection(HttpToolsProtocol):
    """Closed if a request's headers do not end, or the body of a request that was refused does not."""

    _timer: asyncio.TimerHandle | None = None
    # The request that was the latest when the timer was set.
    _after: RequestResponseCycle | None = None
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.cycle is not None:
            # An unanswered request and its `HeadersWithBody` would keep each other until the garbage collector came.
            self.cycle.transport = self.transport
        self._stop_timer()

    def data_received(self, data: bytes) -> None:
        HttpToolsProtocol.data_received(self, data)
        cycle = self.cycle
        in_head = cycle is None or cycle.scope is not self.scope
        if not in_head and not cycle.response_complete:
            return
        if self._timer is None or self._after is not cycle:
            self._await_request()
        elif in_head:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The request's headers are larger than {MAX_HEAD_BYTES // 1024} KiB.")

    def on_headers_complete(self) -> None:
        HttpToolsProtocol.on_headers_complete(self)
        # Replies to other methods may have no body for their headers to wait for.
        if self.scope["method"] == "POST":
            self.cycle.transport = HeadersWithBody(self.cycle)  # type: ignore[assignment]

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
