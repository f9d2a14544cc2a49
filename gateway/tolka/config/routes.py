"""The `models` section: the names that callers may ask for, and where each leads."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, field_validator

from tolka.config.section import Count, OneOrMore, ProfileOverrides, Seconds, Section, Weight
from tolka_codecs.model import Effort


class TargetSettings(Section):
    target: str
    # Targets with a weight share the first place in the order, and are drawn by it.
    weight: Weight | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"target": value} if isinstance(value, str) else value

    @field_validator("target")
    @classmethod
    def _names_both(cls, target: str) -> str:
        provider, _, model = (half.strip() for half in target.partition("/"))
        if not provider or not model or "," in model:
            raise ValueError("write a target as PROVIDER/MODEL, such as local/qwen3:8b, and several as a [list].")
        return f"{provider}/{model}"

    @property
    def provider(self) -> str:
        return self.target.partition("/")[0]

    @property
    def model(self) -> str:
        return self.target.partition("/")[2]


class RouteSettings(Section):
    targets: Annotated[OneOrMore[TargetSettings], Field(min_length=1)]
    # These two are defaults: the caller's own value wins.
    think: bool | Effort | Literal["none"] | None = None
    max_output_tokens: Count | None = None
    # The provider's own settings. They go to the targets whose provider has the same type as the first one's.
    options: dict[str, JsonValue] = Field(default_factory=dict)
    strict: bool = False
    profile: ProfileOverrides = Field(default_factory=dict)
    # Vouches that targets with different names are copies of one model, so that embeddings may fail over.
    same_model: bool = False

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"targets": value} if isinstance(value, str | list) else value


class RetrySettings(Section):
    """One budget for a request's retries and fallbacks together."""

    attempts: Count = 6
    # How often a host that has failed is asked again, once no other is left.
    per_host: Annotated[int, Field(ge=0, le=20)] = 2
    # No attempt starts later than this after the request's arrival.
    seconds: Seconds = 1200
    # A provider that asks for a longer pause is not waited for: the caller gets its `Retry-After`.
    max_wait_seconds: Annotated[float, Field(ge=0)] = 5
