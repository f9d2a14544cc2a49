"""The keys that may call: those of the configuration, and those in the state."""

import asyncio
import hmac
from collections.abc import Iterable
from contextlib import suppress

from tolka.config import Config, ConfigError
from tolka.engine.callers import Caller
from tolka.engine.host import plain_name
from tolka.engine.limits import Allowance
from tolka.engine.router import matched
from tolka.state import State, StateUnavailable
from tolka.state.keys import POLL_SECONDS, Key, digest_of
from tolka_codecs.model import GatewayError

# A key is looked up by this many digits of its hash, which say nothing of the secret, and then compared whole.
_INDEX = 32


class KeyHolder(Caller):
    def __init__(self, key: Key) -> None:
        self.key = key
        self.name, self.admin = key.name, key.admin
        self.allowance = Allowance(key.name, key.limits) if key.limits else None
        self._names = None if key.models is None else frozenset(map(plain_name, key.models))
        self._patterns = [name for name in key.models or () if "*" in name]

    def may_use(self, model: str) -> bool:
        if self._names is None or plain_name(model) in self._names:
            return True
        return any(matched(pattern, model) or matched(pattern, plain_name(model)) for pattern in self._patterns)


class Keyring:
    def __init__(self, state: State) -> None:
        self._state = state
        # Callers need a key. This is never unset: revoking or losing every key must not open the gateway.
        self.closed = False
        self._configured: dict[str, KeyHolder] = {}
        self._configured_names: set[str] = set()
        self._stored: dict[str, KeyHolder] = {}
        self._revision: str | None = None
        # Why the stored keys may be out of date.
        self.failure = "The keys have not been read yet."

    def check(self, config: Config) -> None:
        if self._configured and not config.keys and all(each.key.status != "active" for each in self._stored.values()):
            raise ConfigError("It would remove every key. Keep one, or restart to serve without keys.")

    def configure(self, config: Config) -> None:
        self._configured = _by_hash(map(Key.of, config.keys))
        self._configured_names = {key.name for key in config.keys}
        self.closed |= bool(config.keys)

    async def refresh(self) -> None:
        try:
            if (revision := await self._state.keys.revision()) != self._revision:
                self._stored, self._revision = _by_hash(await self._state.keys.all()), revision
                self.closed |= bool(self._stored)
        except StateUnavailable as failure:
            self.failure = failure.cause
            raise
        self.failure = ""

    async def follow(self) -> None:
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                with suppress(StateUnavailable):
                    await self.refresh()
        finally:
            self.failure = "The keys are no longer followed."

    def vouch_for_no_keys(self) -> None:
        """A file that cannot be read may have gained a key. Nobody can add one to a Redis that is down."""
        if self.failure and (self._revision is None or self._state.shared is None):
            raise StateUnavailable(self.failure)

    def holder_of(self, secrets: list[str]) -> KeyHolder:
        """Some clients send a placeholder in one header and their key in another, so any of them may be it."""
        problem = "is not valid"
        for secret in secrets:
            digest = digest_of(secret)
            holder = self._configured.get(digest[:_INDEX]) or self._stored_holder(digest)
            if holder is not None and hmac.compare_digest(holder.key.sha256, digest):
                if (status := holder.key.status) == "active":
                    return holder
                problem = "was revoked" if status == "revoked" else "has expired"
        if not secrets:
            message = "This gateway needs an API key. Send it as `Authorization: Bearer KEY`."
            raise GatewayError("unauthenticated", message, code="missing_api_key")
        if self.failure:
            raise StateUnavailable(self.failure)
        raise GatewayError("unauthenticated", f"The API key {problem}.")

    def _stored_holder(self, digest: str) -> KeyHolder | None:
        """None while a revocation could go unseen, or if the configuration has taken the name for another key."""
        holder = self._stored.get(digest[:_INDEX])
        return None if holder is None or self.failure or holder.name in self._configured_names else holder


def _by_hash(keys: Iterable[Key]) -> dict[str, KeyHolder]:
    return {key.sha256[:_INDEX]: KeyHolder(key) for key in keys}
