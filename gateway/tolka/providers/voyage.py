"""Voyage."""

from typing import ClassVar

from msgspec.structs import replace

from tolka.config.providers import Endpoint, Hosts, HttpSettings, ProviderSettings, default_host
from tolka.providers.base import Call, Services
from tolka.providers.http import HttpProvider
from tolka_codecs.dialects.voyage import VoyageCodec
from tolka_codecs.dialects.voyage.backend import BATCH_TOO_LARGE, EMBEDDER, RANKER
from tolka_codecs.model import EmbeddingRequest, Embeddings, GatewayError, ModelInfo, Profile


class VoyageSettings(HttpSettings):
    base_url: Hosts = default_host("https://api.voyageai.com")


class VoyageProvider(HttpProvider):
    Settings: ClassVar[type[ProviderSettings]] = VoyageSettings
    codec = VoyageCodec

    def __init__(self, name: str, settings: VoyageSettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, Endpoint(url=endpoint.url.removesuffix("/v1")), services)

    async def profile(self, model: str) -> Profile:
        return RANKER if "rerank" in model else EMBEDDER

    async def models(self) -> list[ModelInfo]:
        """Voyage has no list."""
        return []

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        """A batch has a limit in tokens, which only Voyage can count, so one that it refuses goes again in halves."""
        try:
            return await super().embed(request, call)
        except GatewayError as error:
            if error.code != BATCH_TOO_LARGE or len(request.texts) == 1:
                raise
        middle = len(request.texts) // 2
        first = await self.embed(replace(request, texts=request.texts[:middle]), call)
        second = await self.embed(replace(request, texts=request.texts[middle:]), call)
        return Embeddings(first.vectors + second.vectors, first.usage + second.usage)
