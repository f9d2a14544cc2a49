"""One host of a provider: its queue, its health and what it is working on."""

import asyncio
import logging
import math
import time
from typing import TYPE_CHECKING

from tolka.engine.slots import Slots
from tolka.providers.base import Loads, Provider
from tolka_codecs.model import GatewayError

if TYPE_CHECKING:
    from tolka.engine.attempt import Attempt

REST_SECONDS = 5
FAILURES_BEFORE_REST = 3
PROBE_TIMEOUT_SECONDS = 5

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
        return self.down is None and (self.failures < FAILURES_BEFORE_REST or time.monotonic() >= self.resting_until)

    @property
    def load(self) -> float:
        """How many requests a newcomer would wait behind. Ollama runs one at a time unless told otherwise."""
        return (self.slots.active + self.slots.waiting) / (self.slots.settings.max_concurrency or self.weight)

    def count_conversations(self, change: int) -> None:
        self.conversations += change
        self.share = self.conversations / self.weight

    def resting(self, model: str, now: float) -> bool:
        return now < self.resting_until or (bool(self.limited_until) and now < self.limited_until.get(model, 0))

    def succeeded(self) -> None:
        self.failures, self.resting_until = 0, 0.0
        if self.down is not None:
            self._found(None)

    def failed(self, error: GatewayError) -> None:
        self.failures += error.kind != "unreachable"
        if error.kind == "unreachable":
            self._found(error)
        elif self.failures >= FAILURES_BEFORE_REST:
            self.resting_until = time.monotonic() + REST_SECONDS

    def limited(self, model: str, seconds: float) -> None:
        now = time.monotonic()
        self.limited_until = {name: until for name, until in self.limited_until.items() if until > now}
        self.limited_until[model] = now + seconds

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
        try:
            async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
                self.models = frozenset(plain_name(model.name) for model in await self.provider.models()) or None
                loaded = await self.provider.loaded() if isinstance(self.provider, Loads) else []
                self.loaded = {plain_name(model.name) for model in loaded}
            self._found(None)
        except TimeoutError:
            self._found(GatewayError("timeout", f"Provider {self.label} did not answer in {PROBE_TIMEOUT_SECONDS} s."))
        except GatewayError as error:
            # A server with no list of models, or a limit on it, has still answered.
            self._found(error if error.status >= 500 and error.kind != "overloaded" else None)
        finally:
            self.probed = time.monotonic()

    def _found(self, problem: GatewayError | None) -> None:
        if problem is not None:
            self.resting_until = time.monotonic() + REST_SECONDS
            if self.down is None:
                log.warning("%s", problem.message)
            # A copy, because the original's traceback holds on to a request.
            self.down = GatewayError(problem.kind, problem.message, code=problem.code)
        elif self.down is not None:
            log.info("Provider %s is back.", self.label)
            self.down, self.resting_until = None, 0.0
