"""One request on its way through the gateway, and who may watch it."""

import random
import time
from typing import TYPE_CHECKING, Protocol

from tolka.engine.callers import Caller
from tolka.providers.base import Tap
from tolka_codecs.context import ReplyContext
from tolka_codecs.model import GatewayError, Usage
from tolka_codecs.protocols import HttpRequest

if TYPE_CHECKING:
    from tolka.engine.attempt import Attempt

# Apart from the global generator, which a host application may seed.
_random = random.Random()


class Capture(Protocol):
    """Sees the bodies of one request."""

    def asked(self, http: HttpRequest) -> None: ...

    def tap(self, attempt: "Attempt") -> Tap: ...

    def answered(self, data: bytes) -> None: ...


class Job:
    __slots__ = (
        "attempts",
        "caller",
        "cancelled",
        "capture",
        "committed",
        "ctx",
        "dialect",
        "error",
        "headers",
        "http",
        "large",
        "operation",
        "route",
        "started",
        "stream",
        "writing",
    )

    def __init__(self, dialect: str, caller: Caller, reasoning_field: str) -> None:
        self.ctx = ReplyContext(f"{_random.getrandbits(96):024x}", time.time(), reasoning_field=reasoning_field)
        self.started = time.monotonic()
        self.dialect = dialect
        self.caller = caller
        # What arrived, if it came over HTTP.
        self.http: HttpRequest | None = None
        # chat, completion, embeddings, rerank, count, load or models; empty until the request has been understood.
        self.operation = ""
        # The name or pattern in the configuration that matched.
        self.route = ""
        self.stream = False
        # Its body is so large that translating it belongs in a thread.
        self.large = False
        self.attempts: list[Attempt] = []
        # Content has gone out, so no other attempt can take over.
        self.committed = False
        # Waiting for the caller to take what it was given.
        self.writing = False
        self.error: GatewayError | None = None
        # The client left first.
        self.cancelled = False
        # More headers for the reply.
        self.headers: list[tuple[bytes, bytes]] = []
        self.capture: Capture | None = None

    @property
    def usage(self) -> Usage:
        """All that was spent, on failed and abandoned attempts too."""
        spent = [attempt.usage for attempt in self.attempts if attempt.usage is not None]
        return sum(spent[1:], spent[0]) if spent else Usage()

    def let_go(self) -> None:
        """Breaks the cycles through attempts and tracebacks, so that a large request is freed at once."""
        for attempt in self.attempts:
            if attempt.error is not None:
                attempt.error.__traceback__ = attempt.error.__context__ = None
        self.attempts.clear()
        if self.error is not None:
            self.error.__traceback__ = self.error.__context__ = None
        self.error = None


class Observer(Protocol):
    """Called on the event loop for every request, so it must be quick and must not keep a closed job."""

    def opened(self, job: Job) -> None: ...

    def closed(self, job: Job) -> None: ...
