"""What a dialect implements: a frontend that faces clients, a backend that faces providers, or both."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from msgspec import Struct

from tolka_codecs.context import Context, ReplyContext
from tolka_codecs.model import (
    ChatRequest,
    EmbeddingRequest,
    Embeddings,
    Event,
    GatewayError,
    Profile,
    Ranking,
    Reply,
    Request,
    RerankRequest,
)
from tolka_codecs.stream.sequencer import Sequencer

Frame = TypeVar("Frame")
Answer = TypeVar("Answer")

# What parsing can raise on bytes that are not the JSON expected.
PARSE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


class HttpRequest(Struct):
    """Header names are in lower case. Towards a provider, `path` follows its base URL and may hold a query."""

    path: str
    body: bytes = b""
    headers: Mapping[str, str] = {}
    method: str = "POST"
    query: Mapping[str, str] = {}
    # The values of the route's placeholders.
    params: Mapping[str, str] = {}


class HttpResponse(Struct):
    body: bytes
    status: int = 200
    media_type: str = "application/json"
    headers: Mapping[str, str] = {}


def json_response(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), status)


def unreadable(error: Exception) -> GatewayError:
    return GatewayError("bad_upstream", f"The provider's reply is malformed or cut off: {error}")


class StreamEncoder(Protocol):
    """`ping` and `fail` may come before any event, so an encoder opens its stream with whichever is first."""

    media_type: str

    def encode(self, events: list[Event]) -> bytes: ...

    def ping(self) -> bytes:
        """A real event that says nothing: several clients do not count comments as signs of life."""

    def fail(self, error: GatewayError) -> bytes: ...


class Exchange(ABC, Generic[Answer]):
    """One client request, decoded on construction, that remembers how its sender wants the answer spelled."""

    # `None` if the frontend can answer without a provider.
    request: Request | None = None

    @abstractmethod
    def reply(self, answer: Answer, ctx: ReplyContext) -> HttpResponse: ...

    def wanted(self) -> Sequence[str]:
        """Keys of the caller's stored records that are still needed. Asked again after each `supply`."""
        return ()

    def supply(self, records: Mapping[str, bytes]) -> None:
        """Takes those of the wanted records that exist."""

    def records(self) -> Mapping[str, bytes | None]:
        """What to store, or with `None` delete, once the reply is encoded and before its end is sent."""
        return {}


class ChatExchange(Exchange[Reply]):
    request: ChatRequest

    @abstractmethod
    def stream(self, ctx: ReplyContext) -> StreamEncoder: ...


@dataclass(frozen=True)
class Route:
    method: str
    # In Starlette's syntax: `/v1/models/{model:path}`.
    path: str
    decode: Callable[[HttpRequest], Exchange[Any]]
    summary: str
    # The wire type of the body, for the API's documentation.
    body: type | None = None
    # Where dialects share a path, the route whose header is present wins over the one that names none.
    when_header: str | None = None
    # Served without a key.
    open: bool = False


@dataclass(frozen=True)
class Frontend:
    routes: Sequence[Route]
    encode_error: Callable[[GatewayError], HttpResponse]


class Framer(Protocol[Frame]):
    def feed(self, data: bytes) -> list[Frame]: ...

    def close(self) -> list[Frame]: ...


class Decoder(ABC, Generic[Frame]):
    """Reads one reply, streamed (`feed`, then `close`) or not (`whole`). Its events gather in `out`."""

    def __init__(self, ctx: Context, framer: Framer[Frame]) -> None:
        self.ctx = ctx
        self.out = Sequencer(ctx.id)
        self._framer = framer

    @abstractmethod
    def frame(self, frame: Frame) -> None: ...

    @abstractmethod
    def body(self, body: bytes) -> None: ...

    def at_eof(self) -> None:
        """For dialects whose streams have no end marker: end the reply if it is complete."""

    def feed(self, data: bytes) -> None:
        self._read(self._framer.feed(data))

    def close(self) -> None:
        self._read(self._framer.close())
        if not self.out.ended:
            self.at_eof()
        self._require_end()

    def whole(self, body: bytes) -> None:
        try:
            self.body(body)
        except PARSE_ERRORS as error:
            raise unreadable(error) from None
        self._require_end()

    def _read(self, frames: list[Frame]) -> None:
        out, read = self.out, self.frame
        try:
            for frame in frames:
                if out.ended:
                    break
                read(frame)
        except PARSE_ERRORS as error:
            raise unreadable(error) from None

    def _require_end(self) -> None:
        if not self.out.ended:
            message = "The provider stopped without finishing its reply, so the reply is incomplete."
            raise GatewayError("bad_upstream", message, code="upstream_truncated")


class ChatBackend(Protocol):
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest: ...

    def decoder(self, request: ChatRequest, ctx: Context) -> Decoder[Any]: ...


class EmbeddingBackend(Protocol):
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest: ...

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings: ...


class RerankBackend(Protocol):
    def encode_request(self, request: RerankRequest, ctx: Context) -> HttpRequest: ...

    def decode_reply(self, body: bytes, ctx: Context) -> Ranking: ...


@dataclass(frozen=True)
class Backend:
    # What a model of this dialect can do, until discovery or the configuration knows better.
    profile: Profile
    decode_error: Callable[[HttpResponse], GatewayError]
    chat: ChatBackend | None = None
    embeddings: EmbeddingBackend | None = None
    rerank: RerankBackend | None = None


@dataclass(frozen=True)
class Codec:
    name: str
    api_version: str
    # The media type of its streams.
    streaming: str | None
    frontend: Frontend | None = None
    backend: Backend | None = None
