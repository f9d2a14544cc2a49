"""OpenAI's dialect on Azure, where a model's name is that of a deployment."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from msgspec.structs import replace
from pydantic import BeforeValidator, Field

from tolka.config.providers import Endpoint, Hosts
from tolka.providers.base import Services
from tolka.providers.openai import OpenAIProvider, OpenAISettings
from tolka_codecs.model import ModelInfo
from tolka_codecs.protocols import HttpRequest


def _as_text(value: Any) -> str:
    # YAML reads 2024-10-21 as a date.
    return str(value)


class AzureSettings(OpenAISettings):
    base_url: Hosts
    flavor: str | None = "azure"
    # Only for a resource that lacks the `/openai/v1` API.
    api_version: Annotated[str, BeforeValidator(_as_text), Field(pattern=r"^[\w.-]+$")] | None = None


class AzureProvider(OpenAIProvider):
    Settings = AzureSettings

    def __init__(self, name: str, settings: AzureSettings, endpoint: Endpoint, services: Services) -> None:
        resource = Endpoint(url=re.sub(r"/openai(/v1)?$", "", endpoint.url))
        super().__init__(name, settings, resource, services)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}

    def locate(self, http: HttpRequest, model: str | None) -> HttpRequest:
        if (version := self.settings.api_version) is None:
            return replace(http, path=f"/openai/v1{http.path}")
        deployment = "" if model is None else f"/deployments/{quote(model, safe='')}"
        return replace(http, path=f"/openai{deployment}{http.path}?api-version={version}")

    async def models(self) -> list[ModelInfo]:
        """Azure lists the models that could be deployed, which are no names to call. Asking still tests the key."""
        await super().models()
        return []
