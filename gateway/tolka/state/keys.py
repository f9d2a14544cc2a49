"""A key as it is stored: never the secret, only its hash."""

import hashlib
import time
from typing import Literal, Protocol, Self

import msgspec
from msgspec import Struct

from tolka.config.keys import KeySettings

# How often a gateway looks for keys that were made or revoked.
POLL_SECONDS = 0.2


def digest_of(secret: str) -> str:
    """No salt or stretching: stored keys are 256 random bits, and those of the configuration stay in memory."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Limits(Struct, frozen=True, omit_defaults=True, gc=False):
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    max_concurrency: int | None = None
    monthly_tokens: int | None = None
    monthly_cost: float | None = None


class Key(Struct, frozen=True, omit_defaults=True, gc=False):
    """Its JSON is part of the stored format. Times are Unix times."""

    name: str
    sha256: str
    models: list[str] | None = None
    admin: bool = False
    limits: Limits | None = None
    created: float | None = None
    expires: float | None = None
    revoked: float | None = None

    @classmethod
    def of(cls, settings: KeySettings, created: float | None = None) -> Self:
        limits = Limits(*(getattr(settings, name) for name in Limits.__struct_fields__))
        return cls(
            settings.name,
            digest_of(settings.key.get_secret_value()),
            settings.models,
            settings.admin,
            None if limits == Limits() else limits,
            created,
            settings.expires.timestamp() if settings.expires else None,
        )

    @property
    def status(self) -> Literal["active", "revoked", "expired"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "active"


decode_key = msgspec.json.Decoder(Key).decode


class Keys(Protocol):
    """A revoked key stays, so that a gateway that has had keys is never taken for one that needs none."""

    async def revision(self) -> str:
        """Changes whenever a key does, and is cheap to ask for."""

    async def all(self) -> list[Key]: ...

    async def save(self, key: Key, *, replace: bool) -> bool:
        """False if the name is taken and `replace` is not set."""
