"""One host of a provider: its queue, its health and what it is working on."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING, TypeVar

from tolka.engine.slots import Slots
from tolka.providers.base import Loads, Provider
from tolka_codecs.model import GatewayError

if TYPE_CHECKING:
    from tolka.engine.attempt import Attempt

T = TypeVar("T")
REST_SECONDS = 5
FAILURES_BEFORE_REST = 3
PROBE_TIMEOUT_SECONDS = 5
_REFUSED = "upstream_auth_failed"

log = logging.getLogger("tolka")


def plain_name(model: str) -> str:
    """Ollama and its clients treat `name` and `name:latest` as one."""
    return model.removesuffix(":latest")


class Activity:
    """The requests in flight to one model, and when one of them last made progress."""

    __slots__ = ("heard", "requests")

    def __init__(self) -> None:
        self.requests = 0
        self.heard = -math.inf


class Host:
    def __init__(self, provider: Provider, address: str, running: "set[Attempt]") -> None:
        self.provider = provider
        # As the configuration has it.
        self.address = address
        self.weight = 1.0
        # The calls in flight on all hosts, which the fleet looks over for silence.
        self.running = running
        self.slots = Slots(provider.settings)
        self.activity: dict[str, Activity] = {}
        self.conversations = 0
        # Recent conversations for each unit of weight.
        self.share = 0.0
        # By plain name, as of the last probe. `None` until one has given a list.
        self.models: frozenset[str] | None = None
        self.loaded: set[str] = set()
        # Why the last probe or connection failed, until one succeeds.
        self.down: GatewayError | None = None
        self.failures = 0
        # Whether the last failure of a real request, and the last probe, were refusals of the provider's credentials.
        self._call_refused = self._list_refused = False
        # A real request has succeeded since the last probe began.
        self._served = False
        self.resting_until = 0.0
        # A rate limit concerns one model, not its host.
        self.limited_until: dict[str, float] = {}
        self.probed = -math.inf
        self._probe: asyncio.Task[None] | None = None

    @property
    def label(self) -> str:
        return f"{self.provider.name} ({self.provider.url})" if self.provider.url else self.provider.name

    @property
    def healthy(self) -> bool:
        # A key may be allowed to run models but not to list them, so it takes both refusals to show that it is wrong.
        if self.failures and self._call_refused and self._list_refused:
            return False
        return self.down is None and (self.failures < FAILURES_BEFORE_REST or time.monotonic() >= self.resting_until)

    @property
    def load(self) -> float:
        """How many requests a newcomer would wait behind. Ollama runs one at a time unless told otherwise."""
        requests = self.slots.active + self.slots.waiting
        return requests and requests / (self.slots.settings.max_concurrency or self.weight)

    def use(self, provider: Provider) -> None:
        """What was refused or limited under other settings, such as another key, says nothing of these."""
        if provider is not self.provider:
            self.provider, self.limited_until, self._call_refused = provider, {}, False

    def lacks(self, model: str) -> bool:
        """Only a server that holds its own models lists them all. Ollama ignores case, and may imply a registry."""
        if self.models is None or not isinstance(self.provider, Loads):
            return False
        name = plain_name(model).lower()
        return not any(f"/{name}".endswith(f"/{listed.lower()}") for listed in self.models)

    def may_have(self, name: str) -> bool:
        return self.models is None or name in self.models

    def count_conversations(self, change: int) -> None:
        self.conversations += change
        self.share = self.conversations / self.weight

    def resting(self, model: str, now: float) -> bool:
        return now < self.resting_until or (bool(self.limited_until) and now < self.limited_until.get(model, 0))

    def succeeded(self) -> None:
        self.failures, self.resting_until, self._served = 0, 0.0, True
        if self.down is not None:
            self._found(None)

    def failed(self, error: GatewayError) -> None:
        self.failures += error.kind != "unreachable"
        self._call_refused = error.code == _REFUSED
        if error.kind == "unreachable":
            self._found(error)
        elif self.failures >= FAILURES_BEFORE_REST and self.down is None:
            self.resting_until = time.monotonic() + REST_SECONDS

    def limited(self, model: str, seconds: float) -> None:
        now = time.monotonic()
        self.limited_until = {name: until for name, until in self.limited_until.items() if until > now}
        self.limited_until[model] = now + seconds

    async def in_time(self, answer: Awaitable[T], seconds: float = PROBE_TIMEOUT_SECONDS) -> T:
        try:
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            raise GatewayError("timeout", f"Provider {self.label} did not answer in {seconds:g} s.") from None

    def probe(self) -> asyncio.Task[None]:
        """Ask for the host's models. An answer proves it reachable, but does not erase real failures."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._look())
        return self._probe

    async def close(self) -> None:
        if self._probe is not None:
            self._probe.cancel()
            await asyncio.wait([self._probe])
        await self.provider.close()

    async def _look(self) -> None:
        self._served, problem = False, None
        try:
            await self.in_time(self._list_models())
        except GatewayError as error:
            problem = error
        finally:
            self.probed = time.monotonic()
        refused = problem is not None and problem.code == _REFUSED
        if refused and not self._list_refused:
            log.warning("Provider %s refuses to list its models. `tolka doctor --ask` tests its key.", self.label)
        self._list_refused = refused
        # A server with no list of models, or one that it limits or keeps from this key, has still answered.
        if problem is None or problem.status < 500 or problem.kind == "overloaded" or refused:
            self._found(None)
        elif not self._served:
            self._found(problem)

    async def _list_models(self) -> None:
        self.models = frozenset(plain_name(model.name) for model in await self.provider.models())
        loaded = await self.provider.loaded() if isinstance(self.provider, Loads) else []
        self.loaded = {plain_name(model.name) for model in loaded}

    def _found(self, problem: GatewayError | None) -> None:
        if problem is not None:
            # Until a probe or a request is answered: a host that hangs would hold each newcomer for minutes.
            self.resting_until = math.inf
            if self.down is None:
                log.warning("%s", problem.message)
            # A copy, because the original's traceback holds on to a request.
            self.down = GatewayError(problem.kind, problem.message, code=problem.code)
        elif self.down is not None:
            log.info("Provider %s is back.", self.label)
            self.down, self.resting_until = None, 0.0
