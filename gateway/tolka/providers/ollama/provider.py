"""Inference on Ollama's native API, and discovery through its official client."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from tolka.config.providers import Endpoint
from tolka.providers.base import Call, Emit, Loads, Services
from tolka.providers.cache import Lookups
from tolka.providers.http import HttpProvider
from tolka.providers.ollama.control import Control
from tolka.providers.ollama.discovery import MIN_VERSION, Model, as_extra, model_of
from tolka.providers.ollama.settings import OllamaSettings
from tolka.providers.ollama.sizing import Sizing
from tolka.providers.ollama.window import Window
from tolka_codecs.dialects.ollama import OllamaCodec
from tolka_codecs.dialects.ollama.backend import encode_load
from tolka_codecs.dialects.ollama.errors import STRAY_IMAGE_TAG
from tolka_codecs.dialects.ollama.options import without_privileges
from tolka_codecs.model import (
    ChatRequest,
    EmbeddingRequest,
    Embeddings,
    Extra,
    GatewayError,
    LoadRequest,
    ModelInfo,
    Profile,
)

R = TypeVar("R", ChatRequest, EmbeddingRequest, LoadRequest)
DISCOVERY_SECONDS = 60


class OllamaProvider(HttpProvider, Loads):
    Settings = OllamaSettings
    codec = OllamaCodec
    remedy = "Start it with `ollama serve`, or point OLLAMA_BASE_URL or the provider's base_url at it."

    def __init__(self, name: str, settings: OllamaSettings, endpoint: Endpoint, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        self._control = Control(self)
        self._models = Lookups(self._discover, DISCOVERY_SECONDS)
        # A listing discovers all its models at once.
        self._surveys = Lookups(self._survey, seconds=1)
        self._windows: dict[str, Window] = services.memory.setdefault(f"ollama windows {self.url}", {})
        # The window of each model that was in memory when the host was last asked.
        self._running: dict[str, int] = {}
        # The last profile given for each set of weights, since making one costs more than finding it.
        self._profiles: dict[str, tuple[Model, Profile]] = {}

    async def version(self) -> str:
        return await self._control.version()

    async def profile(self, model: str) -> Profile:
        """Its window is the largest that a request can get."""
        found = await self._models.get(model)
        window = self.window(found)
        in_use = self._running.get(found.name, 0)
        reach = max(min(max(self.settings.max_context, found.num_ctx), window.limit), in_use, window.default)
        reach = min(reach, found.trained)
        known = self._profiles.get(found.weights)
        if known is None or known[0] is not found or known[1].context_window != reach:
            known = self._profiles[found.weights] = found, replace(found.profile, context_window=reach)
        return known[1]

    def with_options(self, model: str, profile: Profile, options: Mapping[str, Any]) -> Profile:
        least, found = int(options.get("num_ctx") or 0), self._models.known(model)
        if found is None or least <= (profile.context_window or 0):
            return profile
        least = min(least, found.trained, self.window(found).limit)
        return replace(profile, context_window=max(least, profile.context_window or 0))

    async def models(self) -> list[ModelInfo]:
        listed = await self._control.ask(lambda client: client.list())
        return [self._info(entry, entry.modified_at) for entry in listed.models if entry.model]

    async def describe(self, model: str) -> Extra:
        return (await self._models.get(model)).description

    async def loaded(self) -> list[ModelInfo]:
        running = (await self._control.ask(lambda client: client.ps())).models
        self._running = {entry.model: entry.context_length or 0 for entry in running if entry.model}
        return [self._info(entry) for entry in running if entry.model]

    async def load(self, request: LoadRequest, call: Call) -> None:
        model, request = await self._models.get(call.ctx.model), _permitted(request, call)

        def send(size: int | None) -> Awaitable[bytes]:
            return self.fetch(encode_load(replace(request, window=size), call.ctx), bytes, call)

        sizing = Sizing(self, model, call, request.window)
        if request.unload:
            await send(None)
            await sizing.unloaded()
        else:
            await sizing.run(send)

    async def chat(self, request: ChatRequest, call: Call, emit: Emit) -> None:
        model, request = await self._models.get(call.ctx.model), _permitted(request, call)
        if model.outdated:
            message = (
                f"Ollama {model.outdated} at {self.url} cannot be told to leave a long prompt whole, and would cut it "
                f"in silence. Upgrade it to {'.'.join(map(str, MIN_VERSION))} or later."
            )
            raise GatewayError("unsupported", message, code="ollama_too_old")
        sizing = Sizing(self, model, call, request.window)
        watch = sizing.watching(request, emit)

        def send(size: int | None) -> Awaitable[None]:
            return HttpProvider.chat(self, replace(request, window=size), call, watch)

        try:
            await sizing.run(send)
        except GatewayError as error:
            if error.code != STRAY_IMAGE_TAG or sizing.spoke:
                raise
            call.ctx.profile = replace(call.ctx.profile, traits=call.ctx.profile.traits | {STRAY_IMAGE_TAG})
            await sizing.run(send)

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        model, request = await self._models.get(call.ctx.model), _permitted(request, call)

        def send(size: int | None) -> Awaitable[Embeddings]:
            return HttpProvider.embed(self, replace(request, window=size), call)

        return await Sizing(self, model, call, request.window).run(send)

    async def close(self) -> None:
        await self._control.close()

    def window(self, model: Model) -> Window:
        return self._windows.get(model.weights) or self._windows.setdefault(model.weights, Window())

    async def loaded_size(self, model: Model) -> int:
        """Ollama lists weights under whichever of their names loaded them."""
        running = self._running = await self._control.windows()
        if model.name in running:
            return running[model.name]
        for name, size in running.items():
            with suppress(GatewayError):
                if (await self._models.get(name)).weights == model.weights:
                    return size
        return 0

    def _info(self, entry: Any, modified: Any = None) -> ModelInfo:
        fields = as_extra(entry.model_dump(mode="json", exclude_none=True))
        return ModelInfo(entry.model, self.name, int(modified.timestamp()) if modified else None, extra=fields)

    async def _discover(self, model: str) -> Model:
        try:
            shown = await self._control.ask(lambda client: client.show(model))
        except GatewayError as error:
            if error.kind == "not_found":
                error.message += f". To get it, run: ollama pull {model}"
            raise
        return model_of(model if ":" in model else f"{model}:latest", shown, await self._surveys.get(""))

    async def _survey(self, _: str) -> str:
        """Learns what is in memory, and gives the version. A proxy before Ollama may let neither question through."""
        version, _running = await asyncio.gather(self.version(), self.loaded(), return_exceptions=True)
        return version if isinstance(version, str) else ""


def _permitted(request: R, call: Call) -> R:
    if call.admin or request.extra is None:
        return request
    return replace(request, extra=without_privileges(request.extra, call.ctx))
