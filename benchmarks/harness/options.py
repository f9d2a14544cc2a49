"""What the command line tells every suite."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    workloads: list[str] | None
    peers: list[str]
    rounds: int
    seconds: float
    soak_requests: int
    profile: bool

    def among(self, *workloads: str) -> list[str]:
        """Those of a suite's workloads that were asked for."""
        return [name for name in workloads if self.workloads is None or name in self.workloads]

    def alternate(self, contenders: Sequence[T]) -> Iterator[T]:
        """Each in turn, once a round, in reverse every other round so that drift favours none."""
        for number in range(self.rounds):
            yield from reversed(contenders) if number % 2 else contenders
