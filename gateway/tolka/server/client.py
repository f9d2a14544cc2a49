"""The connection to one client: its body, its reply, its heartbeats, and noticing that it has left."""

import asyncio
import math
import time
from collections.abc import Mapping
from types import TracebackType

from starlette.types import Receive, Send

from tolka.config.server import ServerSettings
from tolka.engine.job import Job
from tolka_codecs.model import End, Event, GatewayError
from tolka_codecs.protocols import HttpResponse, StreamEncoder

MAX_BODY_BYTES = 32 * 2**20
# A request that is over by then never pays for a second task.
WATCH_AFTER_SECONDS = 0.05
_STREAM_HEADERS = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class ClientLeft(Exception):
    pass


class Client:
    """Inside `with`, the client's leaving interrupts whatever is being awaited, as `ClientLeft`."""

    __slots__ = (
        "_companion",
        "_left",
        "_pinging",
        "_receive",
        "_send",
        "_settings",
        "_task",
        "_timer",
        "_writing",
        "_written",
        "encoder",
        "job",
        "started",
    )

    def __init__(self, job: Job, receive: Receive, send: Send, settings: ServerSettings) -> None:
        self.job = job
        self._receive = receive
        self._send = send
        self._settings = settings
        self.encoder: StreamEncoder | None = None
        # The reply's headers have left.
        self.started = False
        self._written = job.started
        self._writing = False
        self._pinging: asyncio.Task[None] | None = None
        self._companion: asyncio.Task[None] | None = None
        self._left = False

    async def body(self, headers: Mapping[str, str]) -> bytes:
        declared = headers.get("content-length", "")
        if declared.isdecimal() and (len(declared) > 16 or int(declared) > MAX_BODY_BYTES):
            raise _too_large()
        if headers.get("content-encoding", "identity") != "identity":
            raise GatewayError("invalid_request", "Send the body uncompressed.", code="compressed_body", status=415)
        pieces, size, more = [], 0, True
        try:
            async with asyncio.timeout(self._settings.client_seconds):
                while more:
                    message = await self._receive()
                    if message["type"] != "http.request":
                        raise ClientLeft
                    pieces.append(message.get("body", b""))
                    size, more = size + len(pieces[-1]), message.get("more_body", False)
                    if size > MAX_BODY_BYTES:
                        raise _too_large()
        except TimeoutError:
            problem = f"The body did not arrive within {self._settings.client_seconds:g} s."
            raise GatewayError("invalid_request", problem, code="request_timeout", status=408) from None
        # Windows tools put a byte order mark before a file that curl then sends.
        return b"".join(pieces).removeprefix(b"\xef\xbb\xbf")

    async def respond(self, response: HttpResponse, error: GatewayError | None = None) -> None:
        headers = [(b"content-type", response.media_type.encode()), (b"content-length", b"%d" % len(response.body))]
        if response.headers:
            headers += [(name.encode(), value.encode()) for name, value in response.headers.items()]
        if error is not None and error.status in (429, 503):
            headers.append((b"retry-after", b"%d" % max(1, math.ceil(error.retry_after or 1))))
        elif error is not None and error.status in (408, 413):
            headers.append((b"connection", b"close"))
        await self._start(response.status, headers)
        await self.write(response.body, more=False)

    async def deliver(self, events: list[Event]) -> None:
        assert self.encoder is not None
        if self._pinging is not None:
            await self._finish_ping()
        job = self.job
        if not job.committed:
            job.committed = True
            job.ctx.first_token_seconds = time.monotonic() - job.started
            await self._start_stream(self.encoder)
        if events and type(events[-1]) is End:
            job.ctx.seconds = time.monotonic() - job.started
        # An encoder may hold events back, and the silence then calls for heartbeats.
        if data := self.encoder.encode(events):
            await self.write(data)

    async def fail_stream(self, error: GatewayError) -> None:
        assert self.encoder is not None
        await self._finish_ping()
        await self.write(self.encoder.fail(error), more=False)

    async def write(self, data: bytes, more: bool = True) -> None:
        if self.job.capture is not None:
            self.job.capture.answered(data)
        self._writing, self._written = True, time.monotonic()
        try:
            await self._send({"type": "http.response.body", "body": data, "more_body": more})
        except OSError:
            raise ClientLeft from None
        self._writing = False

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._timer = task.get_loop().call_later(WATCH_AFTER_SECONDS, self._watch)

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._timer.cancel()
        if self._companion is not None:
            self._companion.cancel()
        if self._left and not self._task.uncancel():
            raise ClientLeft from None

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.started = True
        headers += self.job.ctx.announce() + self.job.headers
        try:
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        except OSError:
            raise ClientLeft from None

    async def _start_stream(self, encoder: StreamEncoder) -> None:
        if not self.started:
            await self._start(200, [(b"content-type", encoder.media_type.encode()), *_STREAM_HEADERS])

    def _watch(self) -> None:
        """One timer serves the heartbeat and the limit on a reader that has stopped."""
        loop, settings = self._task.get_loop(), self._settings
        self._companion = self._companion or loop.create_task(self._await_departure())
        silence = time.monotonic() - self._written
        if self._writing and silence >= settings.client_seconds:
            return self._leave()
        due = settings.heartbeat_seconds - silence
        if due <= 0 and self.encoder is not None and not self._writing:
            self._writing, self._written = True, time.monotonic()
            self._pinging = loop.create_task(self._ping(self.encoder))
        pause = due if due > 0 else settings.heartbeat_seconds
        self._timer = loop.call_later(min(pause, settings.client_seconds), self._watch)
        return None

    async def _await_departure(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._leave()

    def _leave(self) -> None:
        if not self._left:
            self._left = True
            self._task.cancel()

    async def _ping(self, encoder: StreamEncoder) -> None:
        try:
            await self._start_stream(encoder)
            await self.write(encoder.ping())
        except ClientLeft:
            self._leave()

    async def _finish_ping(self) -> None:
        pinging, self._pinging = self._pinging, None
        if pinging is not None:
            await pinging


def _too_large() -> GatewayError:
    return GatewayError("too_large", f"The body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB.")
