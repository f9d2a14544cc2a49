"""Carries a reply from a provider, through the plan's filters, to the caller."""

import time
from collections.abc import Awaitable

from msgspec.structs import replace

from tolka.engine import media
from tolka.engine.attempt import Attempt
from tolka.engine.seals import SealKeeper
from tolka.providers.base import Chats, Emit
from tolka.providers.heavy import aside
from tolka_codecs.adapt.estimate import BYTES_PER_TOKEN, prompt_tokens
from tolka_codecs.adapt.plan import plan
from tolka_codecs.adapt.seals import unsealed
from tolka_codecs.adapt.step import BadOutput, Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Delta, End, Event, GatewayError, PartStart, ToolCall, Usage
from tolka_codecs.seals import STALE_SEAL

# Fitting this much schema for the first time takes about 15 ms.
HEAVY_SCHEMA_BYTES = 2**16


async def relay(attempt: Attempt, request: ChatRequest, deliver: Emit) -> None:
    """One request to one host. A broken contract or a refused seal gets a second try, if nothing has gone out."""
    if keeper := SealKeeper.of(attempt, request):
        request = await keeper.restore()
    first = _Relay(attempt, deliver, keeper)
    try:
        await first.run(request)
    except GatewayError as error:
        if first.held is None or (amended := _second_try(request, error, attempt.call.ctx)) is None:
            raise
        await _Relay(attempt.again(), deliver, keeper).run(amended)


def _second_try(request: ChatRequest, error: GatewayError, ctx: Context) -> ChatRequest | None:
    if error.kind == "bad_model_output":
        ctx.notes.add("reply", "repaired", "the model's first reply broke its contract, so it was asked again")
        return error.retry or request if isinstance(error, BadOutput) else request
    if error.code == STALE_SEAL and not ctx.strict:
        # A seal can be bound to an account, or to a prompt that has since changed. Every later turn would fail too.
        ctx.notes.add("messages[].signature", "dropped", "the provider no longer accepts it")
        return replace(request, messages=unsealed(request.messages, None))
    return None


class _Relay:
    __slots__ = ("_attempt", "_characters", "_deliver", "_idle", "_keeper", "_plan", "held")

    def __init__(self, attempt: Attempt, deliver: Emit, keeper: SealKeeper | None) -> None:
        self._attempt = attempt
        self._deliver = deliver
        self._keeper = keeper
        self._idle: float = attempt.host.provider.settings.idle_seconds
        self._characters = 0
        # Events wait here until there is content, or until the end if the caller does not stream. Then it is `None`.
        self.held: list[Event] | None = []

    async def run(self, request: ChatRequest) -> None:
        attempt = self._attempt
        provider, ctx = attempt.host.provider, attempt.call.ctx
        if not isinstance(provider, Chats) or not ctx.profile.chat:
            raise ctx.unsupported("model", "it does not write text.")
        heavy = attempt.call.large or _schema_bytes(request) > HEAVY_SCHEMA_BYTES
        self._plan: Plan = await aside(plan, request, ctx) if heavy else plan(request, ctx)
        request = self._plan.request
        if self._plan.has_media:
            request = await media.prepare(request, ctx, provider.services)
        try:
            async with attempt as call:
                await provider.chat(request, call, self._emit)
        finally:
            abandoned = attempt.sent is not None and attempt.error is None
            if attempt.usage is None and (abandoned or self._characters):
                attempt.usage = self._completed(Usage())

    def _emit(self, events: list[Event]) -> Awaitable[None]:
        """A plain function, because it runs for each token and a coroutine costs more."""
        attempt = self._attempt
        now = attempt.activity.heard = time.monotonic()
        for event in events:
            if type(event) is Delta:
                self._characters += len(event.text)
            elif type(event) is End:
                attempt.usage = event.usage = self._completed(event.usage)
        if attempt.first_token is not None:
            attempt.deadline = now + self._idle
        elif self._characters or attempt.usage or any(map(_is_content, events)):
            attempt.first_token, attempt.deadline = now, now + self._idle
        for step in self._plan.filters:
            events = step.feed(events)
        if self.held is not None:
            self.held += events
            if (self._plan.request.stream and any(map(_is_content, events))) or (events and type(events[-1]) is End):
                events, self.held = self.held, None
            else:
                events = []
        return self._deliver(events) if events and self._keeper is None else self._keep_and_deliver(events)

    async def _keep_and_deliver(self, events: list[Event]) -> None:
        if events and self._keeper is not None:
            await self._keeper.keep(events)
            await self._deliver(events)

    def _completed(self, usage: Usage) -> Usage:
        """Agents decide from usage when to compact, and limits count it, so a gap is never left as zero."""
        if usage.input is None:
            usage = replace(usage, input=prompt_tokens(self._plan.request), estimated=True)
        if usage.output is None:
            usage = replace(usage, output=-(-self._characters // BYTES_PER_TOKEN), estimated=True)
        if usage.estimated:
            self._attempt.call.ctx.notes.add("usage", "emulated", "the provider gave no count, so this is an estimate")
        return usage


def _schema_bytes(request: ChatRequest) -> int:
    size = len(request.output.schema or b"") if request.output else 0
    return size + sum([len(tool.schema) for tool in request.tools if tool.schema]) if request.tools else size


def _is_content(event: Event) -> bool:
    return type(event) is Delta or (type(event) is PartStart and type(event.part) is ToolCall)
