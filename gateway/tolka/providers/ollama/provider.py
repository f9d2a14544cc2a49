"""Inference on Ollama's native API, and discovery through its official client."""

from tolka.config.providers import Endpoint
from tolka.providers.base import Call, Emit, Loads, Services
from tolka.providers.cache import Lookups
from tolka.providers.http import HttpProvider
from tolka.providers.ollama.control import Control
from tolka.providers.ollama.discovery import profile_of
from tolka.providers.ollama.settings import OllamaSettings
from tolka_codecs.adapt.estimate import prompt_tokens
from tolka_codecs.dialects.ollama import OllamaCodec
from tolka_codecs.dialects.ollama.backend import encode_load
from tolka_codecs.model import ChatRequest, GatewayError, LoadRequest, ModelInfo, Profile, context_overflow

DISCOVERY_SECONDS = 60


class OllamaProvider(HttpProvider, Loads):
    Settings = OllamaSettings
    codec = OllamaCodec
    remedy = "Start it with `ollama serve`, or point OLLAMA_BASE_URL or the provider's base_url at it."

    def __init__(self, name: str, settings: OllamaSettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        self._control = Control(self)
        self._profiles = Lookups(self._discover, DISCOVERY_SECONDS)

    async def profile(self, model: str) -> Profile:
        return await self._profiles.get(model)

    async def models(self) -> list[ModelInfo]:
        listed = await self._control.ask(lambda client: client.list())
        return [
            ModelInfo(entry.model, self.name, int(entry.modified_at.timestamp()) if entry.modified_at else None)
            for entry in listed.models
            if entry.model
        ]

    async def loaded(self) -> list[ModelInfo]:
        running = await self._control.ask(lambda client: client.ps())
        return [ModelInfo(entry.model, self.name) for entry in running.models if entry.model]

    async def load(self, request: LoadRequest, call: Call) -> None:
        await self.fetch(encode_load(request, call.ctx), bytes, call)

    async def chat(self, request: ChatRequest, call: Call, emit: Emit) -> None:
        try:
            await super().chat(request, call, emit)
        except GatewayError as error:
            if error.kind != "context_length":
                raise
            running = await self._control.ask(lambda client: client.ps())
            window = max((entry.context_length or 0 for entry in running.models), default=0)
            raise context_overflow(prompt_tokens(request), window, estimated=True) from None

    async def close(self) -> None:
        await self._control.close()

    async def _discover(self, model: str) -> Profile:
        try:
            return profile_of(await self._control.ask(lambda client: client.show(model)))
        except GatewayError as error:
            if error.kind == "not_found":
                error.message += f". To get it, run: ollama pull {model}"
            raise
