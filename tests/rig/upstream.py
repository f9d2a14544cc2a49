"""A scriptable HTTP server on loopback, for faults and for providers that are out of reach.

    upstream.on("/v1/models", {"data": []})                           # a JSON reply
    upstream.on("/v1/*", Reply({"error": "busy"}, status=429, headers={"retry-after": "1"}), ok)   # then `ok` for ever
    upstream.on("/v1/chat", lambda request: {"echo": request.json})   # or a function of the request
    upstream.on("/v1/chat", sse({"n": 1}, 0.05, ("ping", {}), CUT))    # also ndjson(...) and Stream(...)
    upstream.last.json, upstream.received("/v1/chat"), upstream.open_connections, upstream.last.disconnected.wait(5)

A stream's steps are data, a number (seconds to pause), a `threading.Event` (wait until the test sets it), STALL (wait
until the peer leaves), CUT (drop the connection) or GARBLE (break HTTP's framing). Headers leave with the first data,
as Ollama's do, so a step before it holds them back; begin with b"" to send them at once. It runs in a thread, so plain
and async tests can both use it.
"""

import asyncio
import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase

from aiohttp import web

from scripts.provision.service import Port

STALL = object()
CUT = object()
GARBLE = object()


@dataclass
class Received:
    method: str
    path: str
    raw_path: str  # still percent-encoded, and with the query
    query: dict
    headers: dict  # case-insensitive
    body: bytes
    at: float = field(default_factory=time.monotonic)
    chunks_sent: int = 0
    disconnected: threading.Event = field(default_factory=threading.Event)  # the peer left before the reply's end
    disconnected_at: float | None = None

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """A whole reply: bytes, text, or anything else as JSON."""

    body: object = b""
    status: int = 200
    _: KW_ONLY
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"
    delay: float = 0


@dataclass
class Stream:
    """A chunked reply. `steps` may be an endless generator, which advances only as fast as the peer reads."""

    steps: object
    status: int = 200
    _: KW_ONLY
    headers: dict = field(default_factory=dict)
    content_type: str = "application/octet-stream"


def _encode(data):
    if isinstance(data, bytes):
        return data
    return (data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)).encode()


def ndjson(*steps, **options):
    """Each dict is a line; bytes go out as they are."""
    framed = [_encode(step) + b"\n" if isinstance(step, dict) else step for step in steps]
    return Stream(framed, content_type="application/x-ndjson", **options)


def sse(*steps, **options):
    """Each dict or str is an event, and `(name, data)` a named one; bytes go out as they are."""

    def frame(step):
        if isinstance(step, tuple):
            return f"event: {step[0]}\n".encode() + frame(step[1])
        return b"data: " + _encode(step) + b"\n\n" if isinstance(step, dict | str) else step

    return Stream([frame(step) for step in steps], content_type="text/event-stream", **options)


class Upstream:
    """`tls` is a server's `ssl.SSLContext`. After `stop()` connections are refused, until `start()`."""

    def __init__(self, tls=None):
        self._reservation = Port()
        self.port = self._reservation.number
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.requests = []
        self._tls = tls
        self._handlers = {}
        self._failures = []
        self._runner = None

    def on(self, pattern, *replies):
        """Answers paths that match the glob `pattern` with each reply in turn; the last repeats. Later calls win."""
        self._handlers = {p: r for p, r in self._handlers.items() if p != pattern} | {pattern: list(replies)}

    def received(self, pattern):
        return [request for request in self.requests if fnmatchcase(request.path, pattern)]

    @property
    def last(self):
        """The latest request that was not discovery, which the gateway may do at any moment."""
        return next(r for r in reversed(self.requests) if r.method != "GET" and r.path != "/api/show")

    @property
    def open_connections(self):
        return sum(connection.transport is not None for connection in self._runner.server.connections)

    def start(self):
        async def listen():
            self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=self._tls).start()

        asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def stop(self):
        async def hang_up():
            # asyncio leaks a connection that it has accepted but not yet set up when its server closes.
            for site in self._runner.sites:
                for listener in site._server.sockets:
                    self._loop.remove_reader(listener.fileno())
            await asyncio.sleep(0.005)
            for connection in self._runner.server.connections:
                if connection.transport:
                    connection.transport.abort()
            await self._runner.cleanup()

        if self._runner:
            asyncio.run_coroutine_threadsafe(hang_up(), self._loop).result()
            self._runner = None

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(64))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._reservation.close()
        if self._failures:
            raise self._failures[0]

    async def _handle(self, http):
        body = await http.content.read()
        request = Received(http.method, http.path, http.raw_path, dict(http.query), http.headers, body)
        self.requests.append(request)
        try:
            reply = await self._choose(request)
            headers = {"content-type": reply.content_type, **reply.headers}
            if isinstance(reply, Stream):
                return await _play(reply.steps, web.StreamResponse(status=reply.status, headers=headers), http, request)
            await asyncio.sleep(reply.delay)
            return web.Response(body=_encode(reply.body), status=reply.status, headers=headers)
        except (asyncio.CancelledError, ConnectionError):
            request.disconnected_at = time.monotonic()
            request.disconnected.set()
            raise asyncio.CancelledError from None
        except Exception as failure:  # a handler's own assertion or fault fails the test at teardown
            self._failures.append(failure)
            raise

    async def _choose(self, request):
        replies = next((r for p, r in reversed(self._handlers.items()) if fnmatchcase(request.path, p)), None)
        if replies is None:
            return Reply({"error": f"nothing is scripted for {request.path}"}, 404)
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if callable(reply):
            reply = await asyncio.to_thread(reply, request)
        if reply is STALL or reply is CUT:
            return Stream([reply])
        return reply if isinstance(reply, Reply | Stream) else Reply(reply)


async def _play(steps, response, http, request):
    for step in steps:
        if step is CUT:
            http.transport.close()
            return response
        if step is STALL:
            await asyncio.Future()
        elif step is GARBLE:
            http.transport.write(b"not the size of a chunk\r\n")
        elif isinstance(step, threading.Event):
            while not step.is_set():  # noqa: ASYNC110 - another thread sets it
                await asyncio.sleep(0.002)
        elif isinstance(step, int | float):
            await asyncio.sleep(step)
        else:
            await response.prepare(http)
            await response.write(_encode(step))
            request.chunks_sent += 1
            await asyncio.sleep(0)
    with contextlib.suppress(ConnectionError):  # the peer may leave once it has read the last event
        await response.prepare(http)
        await response.write_eof()
    return response
