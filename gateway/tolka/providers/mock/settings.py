"""The settings of `type: mock`."""

from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, model_validator

from tolka.config.providers import ProviderSettings
from tolka.config.section import Count, OneOrMore, Section


class ScriptedCall(Section):
    name: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


class Turn(Section):
    reasoning: str = ""
    text: str = ""
    tool_calls: OneOrMore[ScriptedCall] = Field(default_factory=list)

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value


class Failure(Section):
    """Answer with an HTTP `status`, or cut the stream or stall after so many tokens."""

    status: Annotated[int, Field(ge=400, le=599)] | None = None
    retry_after: Annotated[float, Field(ge=0)] | None = None
    cut_after: Annotated[int, Field(ge=0)] | None = None
    stall_after: Annotated[int, Field(ge=0)] | None = None
    probability: Annotated[float, Field(ge=0, le=1)] = 1

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.status, self.cut_after, self.stall_after].count(None) != 2:
            raise ValueError("give exactly one of `status`, `cut_after` and `stall_after`.")
        return self


class MockSettings(ProviderSettings):
    time_to_first_token: Annotated[float, Field(ge=0)] = 0
    tokens_per_second: Annotated[float, Field(gt=0)] | None = None
    # Each delay varies by up to this share of itself.
    jitter: Annotated[float, Field(ge=0, le=1)] = 0
    seed: int | None = None
    embedding_width: Count = 768
    # By model name, the turns of a conversation in order. The last one repeats.
    replies: dict[str, Annotated[OneOrMore[Turn], Field(min_length=1)]] = Field(default_factory=dict)
    fail: OneOrMore[Failure] = Field(default_factory=list)
