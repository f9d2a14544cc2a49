"""The hosts of one provider, and the choice among them."""

import time
from collections.abc import Collection
from contextlib import suppress

from tolka.engine.affinity import Affinity
from tolka.engine.host import Host, plain_name
from tolka.state.protocols import StateUnavailable

# A warm cache is worth waiting behind this many more requests than elsewhere.
LONG_QUEUE = 4


class Pool:
    def __init__(self, name: str) -> None:
        self.name = name
        self.hosts: list[Host] = []
        self._affinity = Affinity()

    def having(self, model: str) -> list[Host]:
        """If no host lists the model, any may have got it since, and each can say so itself."""
        if len(self.hosts) == 1:
            return self.hosts
        name = plain_name(model)
        return [host for host in self.hosts if host.models is None or name in host.models] or self.hosts

    async def choose(self, model: str, conversation: int | None, tried: Collection[Host]) -> Host | None:
        """The best host that is neither resting nor tried."""
        first = self.hosts[0]
        if len(self.hosts) == 1:
            return None if first in tried or first.resting(model, time.monotonic()) else first
        key = None if conversation is None else f"{conversation} {plain_name(model)}"
        if key is None or (shared := first.provider.services.shared) is None:
            return self._choose(model, key, tried)
        # Without the other replicas' knowledge a cache may be cold, which is no reason to refuse.
        latest = None
        with suppress(StateUnavailable):
            latest = await self._affinity.learn(shared, self.name, key, self.hosts)
        if host := self._choose(model, key, tried):
            with suppress(StateUnavailable):
                await self._affinity.tell(shared, self.name, key, host, latest)
        return host

    def _choose(self, model: str, key: str | None, tried: Collection[Host]) -> Host | None:
        now = time.monotonic()
        host = None if key is None else self._affinity.host_of(key)
        usable = host is not None and host in self.hosts and host not in tried and not host.resting(model, now)
        if host is None or not usable or host.load >= LONG_QUEUE:
            ready = [each for each in self.having(model) if each not in tried and not each.resting(model, now)]
            if not ready:
                return None
            longest = min(each.load for each in ready) + LONG_QUEUE
            if host is None or not usable or host.load >= longest:
                host = _best([each for each in ready if each.load < longest], model, key is not None)
        if key is not None:
            self._affinity.remember(key, host)
        host.loaded.add(plain_name(model))
        return host


def _best(hosts: list[Host], model: str, is_conversation: bool) -> Host:
    name = plain_name(model)

    def cost(host: Host) -> tuple[float, int, float]:
        loading = 0 if name in host.loaded else 2 if host.activity else 1
        return host.conversations / host.weight if is_conversation else host.load, loading, host.load

    return min(hosts, key=cost)
