"""The hosts of one provider, and the choice among them."""

import time
from collections.abc import Collection

from tolka.engine.affinity import Affinity
from tolka.engine.host import Host, plain_name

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

    def choose(self, model: str, conversation: int | None, tried: Collection[Host]) -> Host | None:
        """The best host that is neither resting nor tried."""
        now = time.monotonic()
        if len(self.hosts) == 1:
            return None if self.hosts[0] in tried or self.hosts[0].resting(model, now) else self.hosts[0]
        key = f"{conversation} {model}"
        host = self._affinity.host_of(key) if conversation is not None else None
        usable = host is not None and host in self.hosts and host not in tried and not host.resting(model, now)
        if host is None or not usable or host.load >= LONG_QUEUE:
            ready = [each for each in self.having(model) if each not in tried and not each.resting(model, now)]
            if not ready:
                return None
            longest = min(each.load for each in ready) + LONG_QUEUE
            if host is None or not usable or host.load >= longest:
                host = _best([each for each in ready if each.load < longest], model, conversation is not None)
        if conversation is not None:
            self._affinity.remember(key, host)
        host.loaded.add(plain_name(model))
        return host


def _best(hosts: list[Host], model: str, is_conversation: bool) -> Host:
    name = plain_name(model)

    def cost(host: Host) -> tuple[float, int, float]:
        loading = 0 if name in host.loaded else 2 if host.activity else 1
        return host.conversations / host.weight if is_conversation else host.load, loading, host.load

    return min(hosts, key=cost)
