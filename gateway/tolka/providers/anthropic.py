"""Anthropic, and every server that speaks its Messages API."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from tolka.config.providers import Endpoint, Hosts, HttpSettings, ProviderSettings, default_host
from tolka.providers.base import Call, Counts, Services
from tolka.providers.http import HttpProvider
from tolka.providers.paging import all_pages
from tolka_codecs.dialects.anthropic import AnthropicCodec, claude
from tolka_codecs.dialects.anthropic.backend import HEADERS, decode_count, encode_count
from tolka_codecs.dialects.anthropic.models import MAX_PAGE
from tolka_codecs.model import ChatRequest, GatewayError, ModelInfo, Profile, Usage
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

# What a compatible server answers for a path that it lacks.
_NOT_SERVED = (404, 405, 501)


class AnthropicSettings(HttpSettings):
    base_url: Hosts = default_host("https://api.anthropic.com")


class _Listed(msgspec.Struct):
    id: str
    created_at: Any = None


class _Page(msgspec.Struct):
    data: list[_Listed]
    has_more: bool = False


class AnthropicProvider(HttpProvider, Counts):
    Settings: ClassVar[type[ProviderSettings]] = AnthropicSettings
    codec = AnthropicCodec

    def __init__(self, name: str, settings: AnthropicSettings, endpoint: Endpoint, services: Services) -> None:
        # The paths have `/v1` in them, but people are used to typing it.
        super().__init__(
            name, settings, endpoint.model_copy(update={"url": endpoint.url.removesuffix("/v1")}), services
        )
        self._compatible = replace(
            claude.PROFILE,
            issuer=f"anthropic:{name}",
            deferred_tools=False,
            # Some accept `strict` and `output_config.format`, and ignore them.
            strict_tools=False,
            structured="tool",
            media_urls=False,
            system_anywhere=False,
            traits=frozenset({"compatible"}),
        )

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    async def sign(self, http: HttpRequest) -> Mapping[str, str]:
        headers = await super().sign(http)
        if (asked := http.headers.get("anthropic-beta")) and (configured := self.headers.get("anthropic-beta")):
            return {**headers, "anthropic-beta": f"{configured},{asked}"}
        return headers

    async def profile(self, model: str) -> Profile:
        return claude.profile_of(model) or self._compatible

    async def models(self) -> list[ModelInfo]:
        return await all_pages(self.name, self._page)

    async def _page(self, after: str | None) -> tuple[list[ModelInfo], str | None]:
        query = urlencode(present({"limit": MAX_PAGE, "after_id": after}))
        http = HttpRequest(f"/v1/models?{query}", headers=HEADERS, method="GET")
        try:
            page = await self.fetch(http, msgspec.json.Decoder(_Page).decode)
        except GatewayError as error:
            if after or error.upstream_status not in _NOT_SERVED:
                raise
            return [], None
        models = [ModelInfo(entry.id, self.name, _unix_time(entry.created_at)) for entry in page.data]
        return models, models[-1].name if page.has_more and models else None

    async def count(self, request: ChatRequest, call: Call) -> Usage | None:
        try:
            return await self.fetch(encode_count(request, call.ctx), decode_count, call)
        except GatewayError as error:
            # Anthropic names the model when that is what it lacks.
            if error.upstream_status in _NOT_SERVED and not error.message.startswith("model:"):
                return None
            raise


def _unix_time(created: Any) -> int | None:
    with suppress(TypeError, ValueError):
        return int(datetime.fromisoformat(created).timestamp())
    return None
