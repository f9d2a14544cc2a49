"""Finished answers."""

from typing import Literal

from msgspec import Struct

from tolka_codecs.model.extra import Extra
from tolka_codecs.model.parts import Part
from tolka_codecs.model.profile import Profile

StopReason = Literal["end", "length", "stop_sequence", "tool_calls", "filtered", "other"]


class Stop(Struct, frozen=True, gc=False):
    reason: StopReason
    # The provider's own word.
    raw: str | None = None
    sequence: str | None = None


class Timings(Struct, frozen=True, gc=False):
    """Nanoseconds, as the provider measured them."""

    total: int | None = None
    load: int | None = None
    prompt: int | None = None
    output: int | None = None


class Usage(Struct, frozen=True, gc=False):
    """Tokens. `input` includes the cached ones and `output` the reasoning; `None` means that nobody counted."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    estimated: bool = False
    timings: Timings | None = None
    extra: Extra | None = None

    @property
    def total(self) -> int:
        return (self.input or 0) + (self.output or 0)

    def __add__(self, other: "Usage") -> "Usage":
        def add(a: int | None, b: int | None) -> int | None:
            return b if a is None else a + (b or 0)

        return Usage(
            add(self.input, other.input),
            add(self.output, other.output),
            add(self.cache_read, other.cache_read),
            add(self.cache_write, other.cache_write),
            add(self.reasoning, other.reasoning),
            self.estimated or other.estimated,
        )


class Logprob(Struct, gc=False):
    token: str
    logprob: float
    bytes: list[int] | None = None
    top_logprobs: list["Logprob"] | None = None


class Choice(Struct, gc=False):
    parts: list[Part]
    stop: Stop
    logprobs: list[Logprob] | None = None
    extra: Extra | None = None


class Reply(Struct, gc=False):
    choices: list[Choice]
    usage: Usage
    # The provider's body, for a reply that was not streamed.
    raw: bytes | None = None
    extra: Extra | None = None


class Embeddings(Struct, gc=False):
    vectors: list[list[float]]
    usage: Usage


class Ranking(Struct, gc=False):
    """The index and score of each document, best first."""

    scores: list[tuple[int, float]]
    usage: Usage
    extra: Extra | None = None


class ModelInfo(Struct, gc=False):
    name: str
    provider: str = ""
    # Unix time.
    created: int | None = None
    # Missing while the provider cannot be asked.
    profile: Profile | None = None
    # What the provider's own listing says beyond this, such as size and digest.
    extra: Extra | None = None
