"""All the providers' hosts: made from the configuration, kept across reloads, and probed."""

import asyncio
import time

from tolka.config import Config
from tolka.config.providers import provider_class
from tolka.engine.attempt import Attempt
from tolka.engine.host import Host
from tolka.engine.pool import Pool
from tolka.providers.base import Loads, Provider, Services

SWEEP_SECONDS = 0.25
PROBE_SECONDS = 15
PROBE_DOWN_SECONDS = 2
# A host that is back answers in this time, and one that is switched off must not make a readiness check time out.
DOWN_WAIT_SECONDS = 0.5
# Discovery that began before a reload has this long to finish.
RETIRE_SECONDS = 60


class Fleet:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.pools: dict[str, Pool] = {}
        self._running: set[Attempt] = set()
        self._retired: list[tuple[float, Provider]] = []

    @property
    def hosts(self) -> list[Host]:
        return [host for pool in self.pools.values() for host in pool.hosts]

    def apply(self, config: Config) -> None:
        """A host that stays keeps its queue, health and conversations. On an error, nothing changes."""
        before = {(host.provider.name, host.address): host for host in self.hosts}
        made = []
        for name, settings in config.providers.items():
            for endpoint in settings.endpoints:
                address = endpoint.public_url if endpoint else ""
                host = before.get((name, address))
                if host is not None and host.provider.settings == settings:
                    provider = host.provider
                else:
                    provider = provider_class(settings.type)(name, settings, endpoint, self.services)
                made.append(
                    (host or Host(provider, address, self._running), provider, endpoint.weight if endpoint else 1)
                )
        kept = {provider for _, provider, _ in made}
        self._retired += [(time.monotonic(), host.provider) for host in before.values() if host.provider not in kept]
        hosts: dict[str, list[Host]] = {name: [] for name in config.providers}
        for host, provider, weight in made:
            host.use(provider)
            host.weight = weight
            host.count_conversations(0)
            host.slots.configure(provider.settings)
            hosts[provider.name].append(host)
        self.pools = {name: self.pools.get(name) or Pool(name) for name in hosts}
        for name, pool in self.pools.items():
            pool.use(hosts[name])

    async def watch(self) -> None:
        """Ends calls that are silent for too long, and probes the hosts that must be chosen among or are down.

        One sweep for all means that neither a request nor a token pays for a timer.
        """
        while True:
            now = time.monotonic()
            for attempt in [attempt for attempt in self._running if attempt.deadline < now]:
                attempt.cut_short()
            for pool in self.pools.values():
                for host in pool.hosts:
                    watched = host.down or len(pool.hosts) > 1 or isinstance(host.provider, Loads)
                    if watched and now - host.probed >= (PROBE_DOWN_SECONDS if host.down else PROBE_SECONDS):
                        host.probe()
            while self._retired and now - self._retired[0][0] > RETIRE_SECONDS:
                await self._retired.pop(0)[1].close()
            await asyncio.sleep(SWEEP_SECONDS)

    async def refresh(self) -> None:
        """Probe every host that is down or whose state is not fresh, and wait for the answers."""
        stale = time.monotonic() - PROBE_DOWN_SECONDS
        probes = [host.probe() for host in self.hosts if host.down is None and host.probed < stale]
        if doubtful := [host.probe() for host in self.hosts if host.down is not None]:
            await asyncio.wait(doubtful, timeout=DOWN_WAIT_SECONDS)
        if probes:
            await asyncio.wait(probes)

    async def close(self) -> None:
        for host in self.hosts:
            await host.close()
        while self._retired:
            await self._retired.pop()[1].close()
        await self.services.transport.close()
