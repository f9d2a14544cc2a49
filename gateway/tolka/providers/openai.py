"""OpenAI, and every server that is compatible with it."""

import asyncio
from functools import lru_cache
from typing import Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace
from pydantic import field_validator

from tolka.config.providers import Endpoint, Hosts, HttpSettings, ProviderSettings, default_host
from tolka.config.section import unknown
from tolka.providers.base import Services
from tolka.providers.cache import Lookups
from tolka.providers.http import HttpProvider
from tolka_codecs.dialects.openai_chat import OpenAIChatCodec
from tolka_codecs.dialects.openai_chat.flavors import FLAVORS, Flavor, flavor_of
from tolka_codecs.model import GatewayError, ModelInfo, Profile
from tolka_codecs.protocols import HttpRequest

DISCOVERY_SECONDS = 300
DISCOVERY_TIMEOUT_SECONDS = 10


class OpenAISettings(HttpSettings):
    base_url: Hosts = default_host("https://api.openai.com/v1")
    # Which server this is. Without it, the host name says, or else the server's own list of models.
    flavor: str | None = None

    @field_validator("flavor")
    @classmethod
    def _is_known(cls, flavor: str) -> str:
        if flavor not in FLAVORS:
            raise ValueError(unknown("flavor", flavor, list(FLAVORS)))
        return flavor


class _Listed(msgspec.Struct):
    id: str
    created: float | None = None
    owned_by: Any = None
    max_model_len: int | None = None
    context_length: int | None = None
    context_window: int | None = None


class _List(msgspec.Struct):
    data: list[_Listed] | None = None


class OpenAIProvider(HttpProvider):
    Settings: ClassVar[type[ProviderSettings]] = OpenAISettings
    codec = OpenAIChatCodec

    def __init__(self, name: str, settings: OpenAISettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        self.flavor = FLAVORS[settings.flavor] if settings.flavor else flavor_of(urlsplit(self.url).hostname or "")
        self._discovered = Lookups(self._discover, DISCOVERY_SECONDS)
        self._listed: dict[str, _Listed] = {}
        self._profile = lru_cache(maxsize=256)(self._make_profile)

    async def profile(self, model: str) -> Profile:
        if self.flavor is None:
            await self._discovered.get("")
        return self._profile(model)

    async def models(self) -> list[ModelInfo]:
        listed = await self.fetch(
            HttpRequest("/models", method="GET"), msgspec.json.Decoder(_List | list[_Listed]).decode
        )
        entries = listed if isinstance(listed, list) else listed.data or []
        self._listed = {entry.id: entry for entry in entries}
        self._profile.cache_clear()
        return [ModelInfo(entry.id, self.name, int(entry.created or 0) or None) for entry in entries]

    def profile_of(self, flavor: Flavor, model: str) -> Profile:
        return flavor.profile(model, self.backend.profile)

    def _make_profile(self, model: str) -> Profile:
        owner = next((str(entry.owned_by) for entry in self._listed.values()), "")
        profile = self.profile_of(self.flavor or flavor_of(owner) or FLAVORS["compatible"], model)
        if entry := self._listed.get(model):
            return replace(profile, context_window=entry.max_model_len or entry.context_length or entry.context_window)
        return profile

    async def _discover(self, _: str) -> None:
        """A server need not have a list. One that is down or still loading is asked again next time."""
        try:
            await asyncio.wait_for(self.models(), DISCOVERY_TIMEOUT_SECONDS)
        except GatewayError as error:
            if error.kind in ("unreachable", "overloaded"):
                raise
        except TimeoutError:
            pass
