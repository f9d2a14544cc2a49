"""What both kinds of store offer. Every call that fails raises `StateUnavailable`."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from tolka_codecs.model import GatewayError


class StateUnavailable(GatewayError):
    """Callers see the message. Only the operator sees `cause`, which names the store's address or path."""

    def __init__(self, cause: str) -> None:
        message = "The gateway cannot use its state store. Its log has the cause."
        super().__init__("overloaded", message, code="state_unavailable", retry_after=1)
        self.cause = cause


def require_room(records: Mapping[str, bytes | None], limit: int) -> None:
    if sum(len(value or b"") for value in records.values()) > limit:
        message = f"This is too large to store: a key may keep {limit / 2**20:g} MiB (state.record_megabytes)."
        raise GatewayError("too_large", message, code="too_large_to_store")


class Records(Protocol):
    """Bytes by owner and key. An owner who is over the size bound loses the records that would expire first."""

    async def get(self, owner: str, keys: Sequence[str]) -> dict[str, bytes]:
        """Those that exist. Reading one restarts its lifetime, so that a conversation in use keeps its beginning."""

    async def put(self, owner: str, records: Mapping[str, bytes | None]) -> None:
        """All or none. `None` deletes."""


class Lease(Protocol):
    def release(self) -> None:
        """Returns at once, and never fails: a lease that cannot be given back expires."""


class Shared(Protocol):
    """Small facts that replicas agree on. Begin a key with a word of your own, such as `affinity:`."""

    async def recall(self, key: str, seconds: float) -> str | None:
        """The value, which then lasts for `seconds` more."""

    async def remember(self, key: str, value: str, seconds: float) -> None: ...

    async def lease(self, key: str, limit: int) -> Lease | None:
        """One of `limit` places, if any is free. It is renewed until released, and expires if this process dies."""

    async def raise_to(self, key: str, number: int, seconds: float) -> int:
        """Keeps the greater of the stored number and this one for `seconds`, and returns it."""

    async def lower_to(self, key: str, number: int, seconds: float) -> int:
        """Likewise the lesser."""

    async def numbers(self, *keys: str) -> list[int | None]: ...

    async def forget(self, *keys: str) -> None: ...
