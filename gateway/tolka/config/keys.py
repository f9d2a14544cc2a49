"""The `keys` and `prices` sections."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field, SecretStr, field_validator

from tolka.config.providers import Secret
from tolka.config.section import OneOrMore, Section

# Redis counts in doubles, which are exact up to here.
Limit = Annotated[int, Field(ge=1, le=2**53)]
Money = Annotated[float, Field(ge=0)]


class KeySettings(Section):
    # Owns the key's usage, limits and stored responses, so it outlasts a change of the secret.
    name: str
    key: Secret
    # Names or patterns. Without it, every model.
    models: OneOrMore[str] | None = None
    admin: bool = False
    expires: datetime | None = None
    requests_per_minute: Limit | None = None
    tokens_per_minute: Limit | None = None
    max_concurrency: Limit | None = None
    monthly_tokens: Limit | None = None
    # In the currency of `prices`.
    monthly_cost: Money | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        # Commenting out a key's last model must not give it all of them.
        return value | {"models": []} if isinstance(value, dict) and value.get("models", ()) is None else value

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
            raise ValueError("expected up to 64 letters, digits and _ . @ + -, beginning with a letter or digit.")
        return name

    @field_validator("key")
    @classmethod
    def _is_not_empty(cls, key: SecretStr) -> SecretStr:
        if not key.get_secret_value():
            raise ValueError("it is empty. Give a long random text, or use `tolka keys create`.")
        return key

    @field_validator("models")
    @classmethod
    def _are_names(cls, models: list[str]) -> list[str]:
        if any(name.count("*") > 1 or "," in name or not name.strip() for name in models):
            raise ValueError("expected a [list] of models' names, each with at most one `*`.")
        return [name.strip() for name in models]

    @field_validator("expires")
    @classmethod
    def _has_a_zone(cls, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Price(Section):
    """For a million tokens, in any one currency. Cached tokens cost as much as other input unless said otherwise."""

    input: Money
    output: Money
    cache_read: Money | None = None
    cache_write: Money | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"input": value, "output": value} if isinstance(value, int | float | str) else value
