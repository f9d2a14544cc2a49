"""Runs one request in a window that holds it. Ollama's refusal decides what fits; an estimate only chooses a size."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from tolka.providers.base import Call, Emit
from tolka.providers.heavy import aside
from tolka.providers.ollama.discovery import Model
from tolka.providers.ollama.replicas import Replicas
from tolka.providers.ollama.window import NO_LIMIT, Window, power_of_two
from tolka_codecs.adapt.estimate import prompt_tokens
from tolka_codecs.dialects.ollama.backend import encode_load
from tolka_codecs.model import ChatRequest, End, Event, GatewayError, LoadRequest, Stopped, context_overflow

if TYPE_CHECKING:
    from tolka.providers.ollama.provider import OllamaProvider

T = TypeVar("T")
# No real window is smaller, so a reply that stops short of this has met some other limit.
SMALLEST_WINDOW = 128


class _Filled(Exception):
    """The reply filled the window, and nothing of it has gone out."""


class Sizing:
    __slots__ = (
        "_call",
        "_emit",
        "_may_redo",
        "_model",
        "_own_least",
        "_provider",
        "_replicas",
        "_request",
        "_window",
        "ceiling",
        "least",
        "output",
        "spoke",
        "tokens",
    )

    def __init__(self, provider: "OllamaProvider", model: Model, call: Call, wish: int | None = None) -> None:
        """`wish` is the caller's own `num_ctx`."""
        self._provider = provider
        self._model = model
        self._call = call
        self._window: Window = provider.window(model)
        self._request: ChatRequest | None = None
        self.spoke = False
        self.tokens = self.output = 0
        ctx = call.ctx
        self.ceiling = min(ctx.profile.context_window or NO_LIMIT, model.trained)
        self.least = int(ctx.options.get("num_ctx") or model.num_ctx)
        if wish is not None:
            if wish > max(self.ceiling, self.least):
                ctx.notes.add("options.num_ctx", "changed", f"the window grows to at most {self.ceiling} tokens")
            if wish > self.least:
                # Rounded up, or a client that sizes each request would reload the model with each.
                self.least = power_of_two(wish)
        self._own_least = min(self.least, self.ceiling)
        shared = provider.services.shared
        self._replicas = Replicas(shared, provider.url, model.weights, self._window) if shared else None

    def watching(self, request: ChatRequest, emit: Emit) -> Emit:
        """What to emit a chat's events through, so that a reply that fills the window is noticed."""
        self._request, self._emit, self._may_redo = request, emit, True
        limit = request.max_output_tokens or self._call.ctx.options.get("num_predict") or self._model.num_predict
        self.output = int(limit) if limit > 0 else NO_LIMIT
        return self._watch

    async def run(self, send: Callable[[int | None], Awaitable[T]]) -> T:
        """`send` takes the `num_ctx` to ask for, and may be called again with another."""
        window = self._window
        while True:
            if window.settled_at(self.ceiling):
                window.take()
                changed = False
            else:
                changed = await self._enter()
            # A model's own `num_ctx` would take the place of the default.
            asked = window.asked or (window.size if self._model.num_ctx else None)
            try:
                if changed and asked and self._replicas:
                    await self._replicas.grown_to(asked)
                answer = await send(asked)
                if asked is None and not window.default:
                    await window.learn_default(self)
                window.confirm()
                return answer
            except (GatewayError, _Filled) as error:
                await self._recover(error, asked)
            finally:
                window.leave()

    async def unloaded(self) -> None:
        self._window.expire()
        if self._replicas:
            await self._replicas.unloaded()

    async def look(self) -> int:
        return await self._provider.loaded_size(self._model)

    async def load_at_default(self) -> None:
        ctx = self._call.ctx
        await self._provider.fetch(encode_load(LoadRequest(ctx.model), ctx), bytes, self._call)

    async def _enter(self) -> bool:
        """Returns whether the window has changed."""
        if (request := self._request) is not None and not self.tokens:
            self.tokens = await aside(prompt_tokens, request) if self._call.large else prompt_tokens(request)
        if self._replicas:
            self.least = max(self._own_least, await self._replicas.size())
        if self._own_least > self._window.limit:
            self._call.ctx.notes.add("options.num_ctx", "changed", "Ollama has no memory for so large a window")
        before = self._window.size
        await self._window.enter(self)
        return self._window.size != before

    async def _recover(self, error: GatewayError | _Filled, asked: int | None) -> None:
        """Raises, unless another size is worth a try."""
        window = self._window
        if isinstance(error, GatewayError) and error.kind != "context_length":
            if error.code != "out_of_memory" or self.spoke:
                raise error
            may_shrink = window.ran_out_of_memory(asked)
            if self._replicas:
                await self._replicas.ran_out_of_memory()
            if not may_shrink:
                raise error
            return
        if asked is None:
            await window.learn_default(self)
        size = min(asked or window.default, self._model.trained)
        if isinstance(error, GatewayError) and (self.spoke or not self._can_pass(size)):
            raise self._overflow(error, size) from None
        self.tokens = max(self.tokens, size + 1)

    def _can_pass(self, size: int) -> bool:
        return size < min(self.ceiling, self._window.limit)

    def _overflow(self, error: GatewayError, size: int) -> GatewayError:
        advice = ""
        if size >= self._window.limit:
            advice = "Ollama ran out of memory for a larger window."
        elif self.ceiling <= size < self._model.trained:
            advice = f"Raise `max_context` of provider `{self._provider.name}` to allow more."
        if error.message.startswith("prompt is too long: "):
            # Ollama gave its own count.
            return GatewayError("context_length", f"{error.message} {advice}".rstrip())
        return context_overflow(
            prompt_tokens(self._request) if self._request else 0, size, estimated=True, advice=advice
        )

    def _watch(self, events: list[Event]) -> Awaitable[None]:
        if events:
            if type(end := events[-1]) is End and type(last := events[-2]) is Stopped and last.stop.reason == "length":
                self._cut_short(end)
            self.spoke = True
        return self._emit(events)

    def _cut_short(self, end: End) -> None:
        if (end.usage.output or 0) >= self.output or end.usage.total < SMALLEST_WINDOW:
            return
        window = self._window
        # The reply measures the window, whose size may not have been seen yet.
        size = window.size if window.asked or window.default else end.usage.total
        if self._can_pass(size):
            if self._may_redo and not self.spoke:
                # Once only: a model that never stops would fill any window.
                self._may_redo = False
                raise _Filled
            window.outgrown = size
        self._call.ctx.notes.add("context_window", "changed", f"the reply was cut where it filled {size} tokens")
