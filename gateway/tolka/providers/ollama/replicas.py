"""Tells the gateway's other processes of a window, which Ollama itself would show them only after loading it."""

from contextlib import suppress

from tolka.providers.ollama.window import NO_LIMIT, Window
from tolka.state import Shared
from tolka_codecs.model import GatewayError

# Time enough to load a model.
SIZE_SECONDS = 120
LIMIT_SECONDS = 86400


class Replicas:
    """While the shared state is down, a request costs a reload at worst, so it goes on."""

    def __init__(self, shared: Shared, url: str, weights: str, window: Window) -> None:
        self._shared = shared
        self._size_key, self._limit_key = f"window:{url}:{weights}", f"window-limit:{url}:{weights}"
        self._window = window
        self._heard = 0

    async def size(self) -> int:
        """The size that another process has just chosen, or 0. The window also learns of sizes that failed there."""
        with suppress(GatewayError):
            size, limit = await self._shared.numbers(self._size_key, self._limit_key)
            self._heard, self._window.limit = size or 0, min(self._window.limit, limit or NO_LIMIT)
        return self._heard

    async def grown_to(self, size: int) -> None:
        if size > self._heard:
            with suppress(GatewayError):
                await self._shared.raise_to(self._size_key, size, SIZE_SECONDS)

    async def unloaded(self) -> None:
        with suppress(GatewayError):
            await self._shared.forget(self._size_key)

    async def ran_out_of_memory(self) -> None:
        await self.unloaded()
        with suppress(GatewayError):
            if self._window.limit == NO_LIMIT:
                await self._shared.forget(self._limit_key)
            else:
                await self._shared.lower_to(self._limit_key, self._window.limit, LIMIT_SECONDS)
