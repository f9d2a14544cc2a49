"""The five standard workloads."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from benchmarks.traffic import conversations
from benchmarks.traffic.calls import Call, chat, embed
from benchmarks.traffic.conversations import Conversation
from benchmarks.traffic.cue import Cue

VARIANTS = 32


@dataclass(frozen=True)
class Workload:
    connections: int
    conversation: Callable[[int], Conversation] | None  # None for embeddings
    cue: Cue = field(default_factory=Cue)
    stream: bool = False

    @property
    def units(self) -> int:
        """Streams are measured by the token, the rest by the request."""
        return self.cue.tokens if self.stream else 1

    def calls(self, frontend: str, models: Sequence[str]) -> list[Call]:
        return [self._call(frontend, models[seed * len(models) // VARIANTS], seed) for seed in range(VARIANTS)]

    def _call(self, frontend: str, model: str, seed: int) -> Call:
        if self.conversation is None:
            rng = random.Random(seed)
            return embed(model, [conversations.prose(rng, 40) for _ in range(32)])
        return chat(frontend, model, self.conversation(seed), replace(self.cue, seed=seed), self.stream)


WORKLOADS = {
    "small": Workload(32, conversations.short),
    "agent": Workload(16, cache(conversations.agent)),
    "paced": Workload(100, conversations.short, Cue(tokens=100, gap_ms=20), stream=True),
    "burst": Workload(8, conversations.short, Cue(tokens=500), stream=True),
    "embed": Workload(8, None),
}
