"""The hosts of one provider, and the choice among them."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import attrgetter

from tolka.engine.affinity import Affinity
from tolka.engine.host import Host, plain_name
from tolka.state.protocols import StateUnavailable

# A warm cache is worth waiting behind this many more requests than elsewhere.
LONG_QUEUE = 4
_SHARE, _LOAD = attrgetter("share"), attrgetter("load")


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
        now, name = time.monotonic(), plain_name(model)

        def ready(host: Host) -> bool:
            if host in tried or host.resting(model, now):
                return False
            if host.load < LONG_QUEUE:
                return True
            others = (each for each in self.having(model) if each not in tried and not each.resting(model, now))
            return host.load < LONG_QUEUE + min((each.load for each in others), default=math.inf)

        host = None if key is None else self._affinity.host_of(key)
        if host is None or host not in self.hosts or not ready(host):
            host = _best(self.having(model), _LOAD if key is None else _SHARE, ready, name)
        if host is not None:
            if name in (host.models or ()):
                host.loaded.add(name)
            if key is not None:
                self._affinity.remember(key, host)
        return host


def _best(hosts: list[Host], rank: Callable[[Host], float], ready: Callable[[Host], bool], model: str) -> Host | None:
    """The first by `rank`. Among equals: one with the model loaded, and last one that would evict a model in use."""
    best, least = None, (3, 0.0)
    for host in sorted(hosts, key=rank):
        if best is not None and (least == (0, 0) or rank(host) > rank(best)):
            break
        cost = 0 if model in host.loaded else 2 if host.activity else 1, host.load
        if cost < least and ready(host):
            best, least = host, cost
    return best
