"""What the engine asks of a provider. One instance serves one host, and inherits the jobs that it can do."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from tolka.config.providers import Endpoint, ProviderSettings
from tolka.providers.transport import Transport
from tolka.state import Records, Shared
from tolka_codecs.context import Context
from tolka_codecs.model import (
    ChatRequest,
    EmbeddingRequest,
    Embeddings,
    Event,
    Extra,
    LoadRequest,
    ModelInfo,
    Profile,
    Ranking,
    RerankRequest,
    Usage,
)
from tolka_codecs.protocols import HttpRequest

# Takes the next events of a reply, or none as a sign of life. It returns once the client can take more.
Emit = Callable[[list[Event]], Awaitable[None]]


class Tap(Protocol):
    """Sees the traffic of one attempt, without the provider's credentials."""

    def sent(self, url: str, http: HttpRequest) -> None: ...

    def received(self, data: bytes) -> None: ...


@dataclass(slots=True)
class Call:
    ctx: Context
    tap: Tap | None = None
    # The caller may go past the limits that the operator set for everyone.
    admin: bool = True
    large: bool = False


@dataclass
class Services:
    """What providers share, and what outlives a reload of the configuration."""

    records: Records
    # `None` unless the state is in Redis, where other processes see it.
    shared: Shared | None
    transport: Transport = field(default_factory=Transport)
    # Whatever a type of provider has learned about its hosts, under a key of its choosing.
    memory: dict[str, Any] = field(default_factory=dict)


class Provider(ABC):
    Settings: ClassVar[type[ProviderSettings]] = ProviderSettings
    dialect: str

    def __init__(self, name: str, settings: Any, endpoint: Endpoint | None, services: Services) -> None:
        self.name = name
        self.settings = settings
        # Safe to show. Empty for a provider that needs no network.
        self.url = endpoint.public_url if endpoint else ""
        self.services = services

    @abstractmethod
    async def profile(self, model: str) -> Profile:
        """Asked before every attempt, so cache what is costly to find out."""

    def with_options(self, model: str, profile: Profile, options: Mapping[str, Any]) -> Profile:
        """What the model can do on a route with these options."""
        return profile

    @abstractmethod
    async def models(self) -> list[ModelInfo]:
        """Empty if the provider has no list. It is also the health probe, so it must load nothing."""

    async def describe(self, model: str) -> Extra | None:
        """What the provider says of one model beyond its listing, for a client of its own dialect."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Release what `Services` does not own."""


class Chats(Provider):
    @abstractmethod
    async def chat(self, request: ChatRequest, call: Call, emit: Emit) -> None:
        """Emit a whole reply, up to its `End`, or raise `GatewayError`."""


class Embeds(Provider):
    @abstractmethod
    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings: ...


class Reranks(Provider):
    @abstractmethod
    async def rerank(self, request: RerankRequest, call: Call) -> Ranking: ...


class Counts(Provider):
    @abstractmethod
    async def count(self, request: ChatRequest, call: Call) -> Usage | None:
        """The provider's own count of input tokens, or `None` to leave it to an estimate."""


class Loads(Provider):
    """For a server that keeps only some of its models in memory."""

    @abstractmethod
    async def loaded(self) -> list[ModelInfo]: ...

    @abstractmethod
    async def load(self, request: LoadRequest, call: Call) -> None: ...
