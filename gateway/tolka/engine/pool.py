"""The hosts of one provider, and the choice among them."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import attrgetter

from tolka.engine.affinity import SHARE, Affinity
from tolka.engine.host import Host, plain_name
from tolka.state.protocols import StateUnavailable

# A warm cache is worth waiting behind this many more requests than elsewhere.
LONG_QUEUE = 4
_LOAD = attrgetter("load")


class Pool:
    def __init__(self, name: str) -> None:
        self.name = name
        self.hosts: list[Host] = []
        self._affinity = Affinity()

    def use(self, hosts: list[Host]) -> None:
        self.hosts = hosts
        self._affinity.rank(hosts)

    def having(self, model: str) -> list[Host]:
        """If no host lists the model, any may have got it since, and each can say so itself."""
        if len(self.hosts) == 1:
            return self.hosts
        name = plain_name(model)
        return [host for host in self.hosts if host.may_have(name)] or self.hosts

    async def choose(self, model: str, conversation: int | None, tried: Collection[Host]) -> Host | None:
        """The best host that is neither resting nor tried."""
        first = self.hosts[0]
        if len(self.hosts) == 1:
            return None if first in tried or first.resting(model, time.monotonic()) else first
        name = plain_name(model)
        key = None if conversation is None else f"{conversation} {name}"
        if key is None or (shared := first.provider.services.shared) is None:
            return self._choose(model, name, key, tried)
        # Without the other replicas' knowledge a cache may be cold, which is no reason to refuse.
        latest = None
        with suppress(StateUnavailable):
            latest = await self._affinity.learn(shared, self.name, key, self.hosts)
        if host := self._choose(model, name, key, tried):
            with suppress(StateUnavailable):
                await self._affinity.tell(shared, self.name, key, host, latest)
        return host

    def _choose(self, model: str, name: str, key: str | None, tried: Collection[Host]) -> Host | None:
        host = None if key is None else self._affinity.host_of(key)
        if host is None or host not in self.hosts or not self._is_ready(host, host.load, model, tried):
            rank, ranking = (_LOAD, sorted(self.hosts, key=_LOAD)) if key is None else (SHARE, self._affinity.ranking)
            host = self._best(ranking, rank, model, name, tried)
        if host is not None:
            if name in (host.models or ()):
                host.loaded.add(name)
            if key is not None:
                self._affinity.remember(key, host)
        return host

    def _best(
        self, ranking: list[Host], rank: Callable[[Host], float], model: str, name: str, tried: Collection[Host]
    ) -> Host | None:
        """The first by `rank`. Among equals: one with the model loaded, and last one that must evict one in use."""
        best, least, listing = None, (3, 0.0), None
        for host in ranking:
            if best is not None and rank(host) > rank(best):
                break
            if not host.may_have(name) and host not in (listing := listing or self.having(model)):
                continue
            cost = 0 if name in host.loaded else 2 if host.activity else 1, host.load
            if cost < least and self._is_ready(host, cost[1], model, tried):
                if cost == (0, 0):
                    return host
                best, least = host, cost
        return best

    def _is_ready(self, host: Host, load: float, model: str, tried: Collection[Host]) -> bool:
        now = time.monotonic()
        if host in tried or host.resting(model, now):
            return False
        if load < LONG_QUEUE:
            return True
        others = [each.load for each in self.having(model) if each not in tried and not each.resting(model, now)]
        return load < LONG_QUEUE + min(others, default=math.inf)
