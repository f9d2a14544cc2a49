"""Cohere."""

import re
from typing import ClassVar
from urllib.parse import urlencode

import msgspec

from tolka.config.providers import Endpoint, Hosts, HttpSettings, ProviderSettings, default_host
from tolka.providers.base import Services
from tolka.providers.http import HttpProvider
from tolka.providers.paging import all_pages
from tolka_codecs.dialects.cohere import CohereCodec
from tolka_codecs.dialects.cohere.backend import profile_of
from tolka_codecs.model import ModelInfo, Profile
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import present

MAX_PAGE = 1000


class CohereSettings(HttpSettings):
    base_url: Hosts = default_host("https://api.cohere.com")


class _Listed(msgspec.Struct):
    name: str | None = None


class _Page(msgspec.Struct):
    models: list[_Listed]
    next_page_token: str | None = None


class CohereProvider(HttpProvider):
    Settings: ClassVar[type[ProviderSettings]] = CohereSettings
    codec = CohereCodec

    def __init__(self, name: str, settings: CohereSettings, endpoint: Endpoint, services: Services) -> None:
        # Each path names its own version.
        super().__init__(name, settings, Endpoint(url=re.sub(r"(/compatibility)?/v[12]$", "", endpoint.url)), services)

    async def profile(self, model: str) -> Profile:
        return profile_of(model)

    async def models(self) -> list[ModelInfo]:
        return await all_pages(self.name, self._page)

    async def _page(self, token: str | None) -> tuple[list[ModelInfo], str | None]:
        query = urlencode(present({"page_size": MAX_PAGE, "page_token": token}))
        page = await self.fetch(HttpRequest(f"/v1/models?{query}", method="GET"), msgspec.json.Decoder(_Page).decode)
        return [ModelInfo(entry.name, self.name) for entry in page.models if entry.name], page.next_page_token
