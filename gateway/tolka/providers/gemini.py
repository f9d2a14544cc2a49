"""Google's Gemini API, with an API key."""

import math
import re
from typing import ClassVar
from urllib.parse import urlencode

import msgspec

from tolka.config.providers import Endpoint, Hosts, HttpSettings, ProviderSettings, default_host
from tolka.providers.base import Call, Counts, Services
from tolka.providers.http import HttpProvider
from tolka.providers.paging import all_pages
from tolka.providers.together import together
from tolka_codecs.adapt.estimate import text_tokens
from tolka_codecs.dialects.gemini import GeminiCodec
from tolka_codecs.dialects.gemini.backend import decode_count, encode_count
from tolka_codecs.dialects.gemini.families import profile_of
from tolka_codecs.dialects.gemini.models import MAX_PAGE, VERSION, method_path
from tolka_codecs.model import ChatRequest, EmbeddingRequest, Embeddings, ModelInfo, Profile, Usage, context_overflow
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

COUNTS_AT_ONCE = 16
_SERVED = {"generateContent", "embedContent"}


class GeminiSettings(HttpSettings):
    base_url: Hosts = default_host("https://generativelanguage.googleapis.com")


class _Listed(msgspec.Struct, rename="camel"):
    name: str
    supported_generation_methods: set[str] | None = None


class _Page(msgspec.Struct, rename="camel"):
    models: tuple[_Listed, ...] = ()
    next_page_token: str | None = None


class GeminiProvider(HttpProvider, Counts):
    Settings: ClassVar[type[ProviderSettings]] = GeminiSettings
    codec = GeminiCodec

    def __init__(self, name: str, settings: GeminiSettings, endpoint: Endpoint, services: Services) -> None:
        # The paths have the version in them, but people are used to typing it.
        url = re.sub(r"/v1(beta)?$", "", endpoint.url)
        super().__init__(name, settings, endpoint.model_copy(update={"url": url}), services)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    async def profile(self, model: str) -> Profile:
        return profile_of(model)

    async def models(self) -> list[ModelInfo]:
        return await all_pages(self.name, self._page)

    async def _page(self, token: str | None) -> tuple[list[ModelInfo], str | None]:
        """Without the models that only make video, speak live and the like."""
        query = urlencode(present({"pageSize": MAX_PAGE, "pageToken": token}))
        http = HttpRequest(f"/{VERSION}/models?{query}", method="GET")
        page = await self.fetch(http, msgspec.json.Decoder(_Page).decode)
        usable = (entry for entry in page.models if _SERVED & (entry.supported_generation_methods or _SERVED))
        return [ModelInfo(entry.name.removeprefix("models/"), self.name) for entry in usable], page.next_page_token

    async def count(self, request: ChatRequest, call: Call) -> Usage | None:
        return await self.fetch(encode_count(request, call.ctx), decode_count, call)

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        notes, window = call.ctx.notes, call.ctx.profile.context_window
        if window and not request.truncate:
            await self._refuse_too_long(request.texts, window, call)
        answer = await super().embed(request, call)
        if answer.usage.input is None:
            notes.add("usage", "emulated", "the provider gave no count, so this is an estimate")
            answer.usage = Usage(
                sum(min(each, window or each) for each in map(text_tokens, request.texts)), estimated=True
            )
        if request.dimensions and not (request.extra and request.extra.dialect == self.dialect):
            notes.add("dimensions", "emulated", "Gemini only cuts its vectors, so they are scaled back to length 1")
            answer.vectors = [*map(_normalised, answer.vectors)]
        return answer

    async def _refuse_too_long(self, texts: list[str], window: int, call: Call) -> None:
        """Gemini cuts a long text in silence. A token is at least a byte, so a shorter one need not be counted."""
        path = method_path(call.ctx.model, "countTokens")

        async def check(text: str) -> None:
            body = msgspec.json.encode({"contents": [{"parts": [{"text": text}]}]})
            if (tokens := (await self.fetch(HttpRequest(path, body), decode_count, call)).total) > window:
                raise context_overflow(tokens, window)

        doubtful = [text for text in texts if len(text.encode()) > window]
        for start in range(0, len(doubtful), COUNTS_AT_ONCE):
            await together(map(check, doubtful[start : start + COUNTS_AT_ONCE]))


def _normalised(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [value / length for value in vector]
