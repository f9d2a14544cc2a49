"""The connection to one client: its body, its reply, its heartbeats, and noticing that it has left."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from types import TracebackType

from starlette.types import Receive, Send

from tolka.config.server import ServerSettings
from tolka.engine.job import Job
from tolka.providers.heavy import LARGE_BYTES, aside
from tolka.server.soon import Soon
from tolka_codecs.model import End, Event, GatewayError
from tolka_codecs.protocols import HttpResponse, StreamEncoder

MAX_BODY_BYTES = 32 * 2**20
_STREAM_HEADERS = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class ClientLeft(Exception):
    pass


class Client:
    """Inside `with`, whatever is being awaited is interrupted by the client's leaving, or by its being too slow."""

    __slots__ = (
        "_companion",
        "_interruption",
        "_pinging",
        "_reading",
        "_receive",
        "_send",
        "_settings",
        "_soon",
        "_task",
        "_timer",
        "_written",
        "encoder",
        "job",
        "started",
    )

    def __init__(self, job: Job, receive: Receive, send: Send, settings: ServerSettings, soon: Soon) -> None:
        self.job = job
        self._receive = receive
        self._send = send
        self._settings = settings
        self._soon = soon
        self.encoder: StreamEncoder | None = None
        # The reply's headers have left.
        self.started = False
        self._written = job.started
        self._reading = True
        self._timer: asyncio.TimerHandle | None = None
        self._pinging: asyncio.Task[None] | None = None
        self._companion: asyncio.Task[None] | None = None
        self._interruption: Callable[[], Exception] | None = None

    async def body(self, headers: Mapping[str, str]) -> bytes:
        declared = headers.get("content-length", "")
        if len(declared) > 7 and declared.isdecimal() and (len(declared) > 16 or int(declared) > MAX_BODY_BYTES):
            raise _too_large()
        if headers.get("content-encoding", "identity") != "identity":
            raise GatewayError("invalid_request", "Send the body uncompressed.", code="compressed_body", status=415)
        pieces, size, more = [], 0, True
        while more:
            message = await self._receive()
            if message["type"] != "http.request":
                raise ClientLeft
            pieces.append(message.get("body", b""))
            size, more = size + len(pieces[-1]), message.get("more_body", False)
            if size > MAX_BODY_BYTES:
                raise _too_large()
        if not size and "upgrade" in headers and (declared.strip("0") or "transfer-encoding" in headers):
            raise _lost_to_upgrade()
        self._reading = False
        if self._timer is not None:
            self._timer.cancel()
            self._watch()
        body = await aside(b"".join, pieces) if size > LARGE_BYTES else b"".join(pieces)
        # Windows tools put a byte order mark before a file that curl then sends.
        return body.removeprefix(b"\xef\xbb\xbf")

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

    def deliver(self, events: list[Event]) -> Awaitable[None]:
        """A plain function, because it runs for each token and a coroutine costs more."""
        assert self.encoder is not None
        job = self.job
        if self._pinging is not None or not job.committed:
            return self._deliver_in_turn(events, self.encoder)
        if events and type(events[-1]) is End:
            job.ctx.seconds = time.monotonic() - job.started
        return self.write(self.encoder.encode(events))

    async def fail_stream(self, error: GatewayError) -> None:
        assert self.encoder is not None
        await self._finish_ping()
        await self.write(self.encoder.fail(error), more=False)

    async def write(self, data: bytes, more: bool = True) -> None:
        if more and not data:
            # An encoder may hold events back, and that silence still calls for heartbeats.
            return
        if self.job.capture is not None:
            self.job.capture.answered(data)
        self.job.writing, self._written = True, time.monotonic()
        try:
            await self._send({"type": "http.response.body", "body": data, "more_body": more})
        except OSError:
            raise ClientLeft from None
        self.job.writing = False

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._soon.add(self, self._watch, task.get_loop())

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._timer is None:
            self._soon.discard(self)
        else:
            self._timer.cancel()
        if self._companion is not None:
            self._companion.cancel()
        # Each of these refers back to this object, which would then have to wait for the garbage collector.
        self._timer = self._companion = None
        if self._interruption is not None and not self._task.uncancel():
            raise self._interruption() from None

    async def _deliver_in_turn(self, events: list[Event], encoder: StreamEncoder) -> None:
        await self._finish_ping()
        job = self.job
        if not job.committed:
            job.committed = True
            job.ctx.first_token_seconds = time.monotonic() - job.started
            await self._start_stream(encoder)
        await self.deliver(events)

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
        """One timer serves the heartbeat, and the limit on a client that has stopped sending or reading."""
        loop, settings = self._task.get_loop(), self._settings
        silence = time.monotonic() - self._written
        if not self._reading and self._companion is None:
            self._companion = loop.create_task(self._await_departure())
        pause = settings.heartbeat_seconds - silence
        if self._reading or self.job.writing or (self._pinging is not None and not self._pinging.done()):
            pause = min(settings.client_seconds - silence, settings.heartbeat_seconds)
            if pause <= 0:
                self._interrupt(partial(_too_slow, settings) if self._reading else ClientLeft)
        elif pause <= 0:
            pause = settings.heartbeat_seconds
            if self.encoder is not None:
                self._written = time.monotonic()
                self._pinging = loop.create_task(self._ping(self.encoder))
        self._timer = loop.call_later(min(max(pause, 0.01), settings.client_seconds), self._watch)

    async def _await_departure(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._interrupt(ClientLeft)

    def _interrupt(self, reason: Callable[[], Exception]) -> None:
        if self._interruption is None:
            self._interruption = reason
            self._task.cancel()

    async def _ping(self, encoder: StreamEncoder) -> None:
        try:
            await self._start_stream(encoder)
            await self.write(encoder.ping())
        except ClientLeft:
            self._interrupt(ClientLeft)

    async def _finish_ping(self) -> None:
        pinging, self._pinging = self._pinging, None
        if pinging is not None:
            await pinging


def _too_large() -> GatewayError:
    return GatewayError("too_large", f"The body is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB.")


def _lost_to_upgrade() -> GatewayError:
    """Only where the app is mounted in another server."""
    problem = "The server lost this request's body because of its Upgrade header. Run uvicorn with --http h11."
    return GatewayError("invalid_request", problem, code="body_lost")


def _too_slow(settings: ServerSettings) -> GatewayError:
    problem = f"The body did not arrive within {settings.client_seconds:g} s."
    return GatewayError("invalid_request", problem, code="request_timeout", status=408)
