"""Sends a reply's headers with its first body. uvicorn would spend a system call and a packet on them alone."""

from typing import Any

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle


class HeadersWithBody:
    """A reply's transport until its body begins."""

    __slots__ = ("_cycle", "_headers", "_transport")

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle = cycle
        self._transport = cycle.transport
        self._headers = b""

    def write(self, data: bytes) -> None:
        if self._headers:
            self._cycle.transport = self._transport
            self._transport.write(self._headers + data)
        elif self._cycle.response_started:
            self._headers = data
        else:
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
