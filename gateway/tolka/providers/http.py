"""A provider that is a dialect's backend behind a URL."""

import asyncio
import base64
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar
from urllib.parse import unquote, urlsplit

from tolka.config.providers import Endpoint, HttpSettings, ProviderSettings
from tolka.providers import transport
from tolka.providers.base import Call, Chats, Embeds, Emit, Reranks, Services, Tap
from tolka.providers.heavy import aside
from tolka_codecs.model import ChatRequest, EmbeddingRequest, Embeddings, GatewayError, Profile, Ranking, RerankRequest
from tolka_codecs.protocols import PARSE_ERRORS, Backend, Codec, Decoder, HttpRequest, HttpResponse, unreadable

T = TypeVar("T")
_MAX_ERROR_BYTES = 2**20
# A shorter key is a placeholder, and scrubbing it would take letters out of every word.
_SHORTEST_SECRET = 4


class HttpProvider(Chats, Embeds, Reranks):
    """A subclass names its `codec` and lists its `models`. It may change how it signs in and what a model can do."""

    Settings: ClassVar[type[ProviderSettings]] = HttpSettings
    codec: ClassVar[Codec]
    # What to tell the operator when nothing answers.
    remedy = "Check that it is running, and its base_url."

    def __init__(self, name: str, settings: HttpSettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        assert self.codec.backend is not None
        self.backend: Backend = self.codec.backend
        self.dialect = self.codec.name
        self.line = transport.Line(services.transport, self.url, settings.connect_seconds, settings.ca_file)
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        given = {name.lower(): value.get_secret_value() for name, value in settings.headers.items()}
        self.secrets = {key, *(word for value in given.values() for word in value.split() if len(word) >= 8)}
        self.headers = {"content-type": "application/json", "user-agent": "tolka", "via": services.transport.via}
        if (address := urlsplit(endpoint.url)).username:
            password = unquote(address.password or "")
            basic = base64.b64encode(f"{unquote(address.username)}:{password}".encode()).decode()
            self.headers["authorization"] = f"Basic {basic}"
            self.secrets |= {basic, password}
        self.secrets = {secret for secret in self.secrets if len(secret) >= _SHORTEST_SECRET}
        self.headers |= (self.key_headers(key) if key else {}) | given

    def key_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def locate(self, http: HttpRequest, model: str | None) -> HttpRequest:
        """For a provider whose paths differ from its dialect's."""
        return http

    async def sign(self, http: HttpRequest) -> Mapping[str, str]:
        """All the headers of a request."""
        return {**http.headers, **self.headers} if http.headers else self.headers

    async def profile(self, model: str) -> Profile:
        return self.backend.profile

    async def chat(self, request: ChatRequest, call: Call, emit: Emit) -> None:
        if self.backend.chat is None:
            raise call.ctx.unsupported("messages", "its provider has no chat.")
        encode, ctx = self.backend.chat.encode_request, call.ctx
        reply = await self._open(await aside(encode, request, ctx) if call.large else encode(request, ctx), call)
        decoder = self.backend.chat.decoder(request, call.ctx)
        out = decoder.out
        try:
            try:
                if request.stream:
                    # In a task of its own, each token wakes two coroutines and not all the dozen that lead here.
                    await asyncio.create_task(_pump(reply, decoder, call.tap, emit))
                else:
                    decoder.whole(await self._read(reply, call))
            finally:
                transport.release(reply, complete=out.ended)
        except (GatewayError, *transport.NETWORK_ERRORS) as error:
            # What came before the fault still reaches the client.
            await emit(out.take())
            raise self.explain(error) from None
        await emit(out.take())

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        if (backend := self.backend.embeddings) is None:
            raise call.ctx.unsupported("input", "its provider has no embeddings.")
        http = backend.encode_request(request, call.ctx)
        return await self.fetch(http, lambda body: backend.decode_reply(body, call.ctx), call)

    async def rerank(self, request: RerankRequest, call: Call) -> Ranking:
        if (backend := self.backend.rerank) is None:
            raise call.ctx.unsupported("documents", "its provider does not rerank.")
        http = backend.encode_request(request, call.ctx)
        return await self.fetch(http, lambda body: backend.decode_reply(body, call.ctx), call)

    async def fetch(self, http: HttpRequest, decode: Callable[[bytes], T], call: Call | None = None) -> T:
        """One request and its whole reply. Every failure is a `GatewayError`; the engine limits the time."""
        return (await self.fetch_with_headers(http, decode, call))[0]

    async def fetch_with_headers(
        self, http: HttpRequest, decode: Callable[[bytes], T], call: Call | None = None
    ) -> tuple[T, Mapping[str, str]]:
        reply = await self._open(http, call)
        try:
            return decode(await self._read(reply, call)), reply.headers
        except PARSE_ERRORS as error:
            raise unreadable(error) from None
        except (GatewayError, *transport.NETWORK_ERRORS) as error:
            raise self.explain(error) from None
        finally:
            reply.release()

    def explain(self, error: Exception) -> GatewayError:
        """The error as a caller may see it: providers do quote the key that they refuse."""
        if isinstance(error, GatewayError):
            for secret in sorted(self.secrets, key=len, reverse=True):
                error.message = error.message.replace(secret, "[redacted]")
            error.args = (error.kind, error.message)
            return error
        # aiohttp keeps the error, whose traceback would keep the request until the garbage collector came.
        error.__traceback__ = None
        if transport.never_connected(error):
            return self.unreachable(transport.cause(error))
        message = f"The reply of provider `{self.name}` is incomplete: {transport.cause(error)}."
        return GatewayError("bad_upstream", message, code="upstream_truncated")

    def unreachable(self, cause: str) -> GatewayError:
        return GatewayError(
            "unreachable", f"Cannot reach provider `{self.name}` at {self.url} ({cause}). {self.remedy}"
        )

    async def _open(self, http: HttpRequest, call: Call | None) -> transport.Reply:
        http = self.locate(http, call.ctx.model if call else None)
        if call is not None:
            call.ctx.refuse_losses()
            if call.tap:
                call.tap.sent(self.url + http.path, http)
        try:
            reply = await self.line.open(http.method, http.path, await self.sign(http), http.body)
            if reply.status < 300:
                return reply
            try:
                body = await self._read(reply, call, _MAX_ERROR_BYTES)
            finally:
                reply.release()
        except transport.NETWORK_ERRORS as error:
            raise self.explain(error) from None
        headers = {name.lower(): value for name, value in reply.headers.items()}
        refusal = self.backend.decode_error(HttpResponse(body, reply.status, reply.content_type, headers))
        refusal.retry_after = refusal.retry_after or transport.retry_after(headers)
        raise self.explain(refusal)

    @staticmethod
    async def _read(reply: transport.Reply, call: Call | None, limit: int = transport.MAX_REPLY_BYTES) -> bytes:
        body = await transport.read_all(reply, limit)
        if call is not None and call.tap:
            call.tap.received(body)
        return body


async def _pump(reply: transport.Reply, decoder: Decoder[Any], tap: Tap | None, emit: Emit) -> None:
    """Emits all but the last events, which stay in the decoder until the connection has been given back."""
    read, out = reply.content.readany, decoder.out
    while data := await read():
        if tap:
            tap.received(data)
        decoder.feed(data)
        if out.ended:
            return
        await emit(out.take())
    decoder.close()
