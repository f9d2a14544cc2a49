"""Ollama's control plane, through its official client."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

import msgspec

from tolka.providers.http import HttpProvider
from tolka_codecs.dialects.ollama.errors import classify
from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import HttpRequest

if TYPE_CHECKING:
    from ollama import AsyncClient

T = TypeVar("T")
TIMEOUT_SECONDS = 20


class _Version(msgspec.Struct):
    version: str


class _Loaded(msgspec.Struct):
    model: str = ""
    context_length: int = 0


class _InMemory(msgspec.Struct):
    models: list[_Loaded] | None = None


_version = msgspec.json.Decoder(_Version).decode
_in_memory = msgspec.json.Decoder(_InMemory).decode


class Control:
    def __init__(self, provider: HttpProvider) -> None:
        self._provider = provider
        self._client: AsyncClient | None = None
        self._making = asyncio.Lock()

    async def ask(self, question: "Callable[[AsyncClient], Awaitable[T]]") -> T:
        async with self._making:
            # Importing the client takes half a second, which neither start-up nor the event loop can spare.
            client = self._client = self._client or await asyncio.to_thread(self._make_client)
        httpx, ollama, provider = import_module("httpx"), import_module("ollama"), self._provider
        try:
            return await self._in_time(question(client))
        except ollama.ResponseError as error:
            raise provider.explain(classify(str(error.error), error.status_code)) from None
        except (ConnectionError, httpx.ConnectTimeout, httpx.ProxyError):
            raise provider.unreachable("no connection") from None
        except (httpx.HTTPError, ValueError, TypeError) as error:
            message = f"{provider.url} did not answer as Ollama does ({type(error).__name__}). Check the base_url."
            raise GatewayError("bad_upstream", message) from None

    async def version(self) -> str:
        """The client has no call for this."""
        asking = self._provider.fetch(HttpRequest("/api/version", method="GET"), _version)
        return (await self._in_time(asking)).version

    async def windows(self) -> dict[str, int]:
        """By loaded model. Most turns ask this, and the client would spend more on it than the gateway on the turn."""
        asking = self._provider.fetch(HttpRequest("/api/ps", method="GET"), _in_memory)
        return {each.model: each.context_length for each in (await self._in_time(asking)).models or () if each.model}

    async def close(self) -> None:
        """A request that outlasts a reload, or a gateway that is opened again, gets a new client."""
        client, self._client = self._client, None
        if client is not None:
            await client.close()  # type: ignore[no-untyped-call]

    async def _in_time(self, answer: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await answer
        except TimeoutError:
            message = f"Ollama at {self._provider.url} did not answer in {TIMEOUT_SECONDS} s."
            raise GatewayError("timeout", message) from None

    def _make_client(self) -> "AsyncClient":
        import httpx
        from ollama import AsyncClient

        provider = self._provider

        async def own_credentials_only(request: httpx.Request) -> None:
            # The client would send the environment's OLLAMA_API_KEY to whichever host it talks to.
            request.headers.pop("authorization", None)
            request.headers.update(provider.headers)

        secure = provider.url.startswith("https") or provider.line.proxy
        return AsyncClient(
            provider.url,
            follow_redirects=False,
            timeout=httpx.Timeout(None, connect=provider.settings.connect_seconds),
            event_hooks={"request": [own_credentials_only]},
            proxy=provider.line.proxy,
            # Loading certificates costs each host 20 ms and a megabyte, and plain HTTP has no use for them.
            verify=provider.line.tls() if secure else False,
            trust_env=False,
        )
