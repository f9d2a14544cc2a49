"""Keeps the bodies of requests while an admin asks for it: in bounded memory, and without credentials."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from tolka.engine.attempt import Attempt
from tolka.engine.job import Job
from tolka_codecs.protocols import HttpRequest

MAX_BODY_BYTES = 2**20
MAX_TOTAL_BYTES = 32 * 2**20
MAX_REQUESTS = 200
REDACTED = "[redacted]"

# A credential can travel under any name, so only what is known to be harmless is shown.
_HARMLESS_HEADER = re.compile(
    r"accept(-\w+)?|content-\w+|connection|host|origin|user-agent|traceparent|x-stainless-[\w-]+|x-goog-api-client"
    r"|(anthropic|openai)-(version|beta)"
)
_HARMLESS_QUERY = {"alt", "api-version", "beta"}
# Hosted tools, such as MCP servers, bring credentials of their own.
_CREDENTIAL_FIELD = re.compile(
    rb'("(?:authorization(?:_token)?|(?:x-)?api[-_]?key|access_token)"\s*:\s*")(?:[^"\\]|\\.)*+', re.IGNORECASE
)
# Without keys, clients send placeholders such as `ollama`, which are also ordinary words.
_SHORTEST_KEY = 8


class Captures:
    """The oldest request's bodies make room for the newest's."""

    def __init__(self) -> None:
        self.on = False
        self.size = 0
        self._kept: dict[str, Captured] = {}

    def opened(self, job: Job) -> None:
        if self.on:
            job.capture = self._kept[job.ctx.id] = Captured(self)
            self.grow(0)

    def closed(self, job: Job) -> None:
        if job.capture is not None and (captured := self._kept.get(job.ctx.id)):
            captured.scrub()
            captured.secrets.clear()

    def turn(self, on: bool) -> None:
        self.on = on
        while self._kept and not on:
            self._drop_oldest()

    def show(self, request_id: str) -> dict[str, Any] | None:
        captured = self._kept.get(request_id)
        return captured.shown() if captured else None

    def grow(self, size: int) -> None:
        self.size += size
        while self.size > MAX_TOTAL_BYTES or len(self._kept) > MAX_REQUESTS:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        captured = self._kept.pop(next(iter(self._kept)))
        captured.dropped = True
        for body in captured.bodies:
            self.size -= len(body.data)
            body.data = bytearray()


class Body:
    def __init__(self, head: dict[str, Any]) -> None:
        self.head = head
        self.data = bytearray()
        # As it passed, which may be more than was kept.
        self.size = 0


class Captured:
    """One request's bodies, in the order that they began."""

    def __init__(self, store: Captures) -> None:
        self._store = store
        self.dropped = False
        self.secrets: set[str] = set()
        self.bodies: list[Body] = []
        self._answer = self.begin("answered")

    def asked(self, http: HttpRequest) -> None:
        given = [value for name, value in {**http.headers, **http.query}.items() if re.search("auth|key|token", name)]
        self.secrets |= {word for value in given for word in value.split() if len(word) >= _SHORTEST_KEY}
        self.keep(self.begin("asked", **_head(http, http.path, http.query.items())), http.body)

    def tap(self, attempt: Attempt) -> "_Tap":
        self.secrets |= getattr(attempt.host.provider, "secrets", set())
        return _Tap(self, len(attempt.job.attempts))

    def answered(self, data: bytes) -> None:
        self.keep(self._answer, data)

    def begin(self, pane: str, **head: Any) -> Body:
        self.bodies.append(Body({"pane": pane, **head}))
        return self.bodies[-1]

    def keep(self, body: Body, data: bytes) -> None:
        room = max(MAX_BODY_BYTES - body.size, 0)
        body.size += len(data)
        if not self.dropped:
            body.data += data[:room]
            self._store.grow(min(room, len(data)))

    def scrub(self) -> None:
        """Whole bodies at a time, since a key can be split between two chunks. Providers do quote keys."""
        for body in self.bodies:
            data = _CREDENTIAL_FIELD.sub(rb"\1" + REDACTED.encode(), body.data)
            for secret in filter(None, self.secrets):
                data = data.replace(secret.encode(), REDACTED.encode())
            if not self.dropped:
                before, body.data = len(body.data), bytearray(data)
                self._store.grow(len(data) - before)

    def shown(self) -> dict[str, Any]:
        self.scrub()
        bodies = [
            body.head
            | {"text": body.data.decode(errors="replace"), "size": body.size, "cut": body.size > MAX_BODY_BYTES}
            for body in self.bodies
        ]
        return {"bodies": bodies}


class _Tap:
    """An attempt can make several calls, such as the batches of an embedding request."""

    def __init__(self, captured: Captured, attempt: int) -> None:
        self._captured = captured
        self._attempt = attempt
        self._reply: Body | None = None

    def sent(self, url: str, http: HttpRequest) -> None:
        captured, (address, _, query) = self._captured, url.partition("?")
        captured.keep(
            captured.begin("sent", attempt=self._attempt, **_head(http, address, parse_qsl(query))), http.body
        )
        self._reply = captured.begin("received", attempt=self._attempt)

    def received(self, data: bytes) -> None:
        if self._reply is not None:
            self._captured.keep(self._reply, data)


def _head(http: HttpRequest, address: str, query: Iterable[tuple[str, str]]) -> dict[str, Any]:
    shown = urlencode([(name, value if name in _HARMLESS_QUERY else REDACTED) for name, value in query], safe="[]")
    return {"method": http.method, "url": f"{address}?{shown}".rstrip("?")[:2000], "headers": _headers(http.headers)}


def _headers(headers: Mapping[str, str]) -> dict[str, str]:
    listed = list(headers.items())[:64]
    return {name[:100]: value[:500] if _HARMLESS_HEADER.fullmatch(name) else REDACTED for name, value in listed}
