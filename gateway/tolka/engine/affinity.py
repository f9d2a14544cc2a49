"""Remembers which host holds each conversation in its prompt cache."""

import time
import zlib
from bisect import insort
from collections import OrderedDict
from operator import attrgetter

import msgspec

from tolka.engine.host import Host
from tolka.state import Shared
from tolka_codecs.model import ChatRequest, Text

MAX_CONVERSATIONS = 50_000
RECENT_SECONDS = 600
SHARED_PLACEMENTS = 64
_BATCH = 500
SHARE = attrgetter("share")

# A new conversation's key, its host's address and the time.
Placement = tuple[str, str, float]
_decode = msgspec.json.Decoder(list[Placement]).decode


def conversation_of(request: ChatRequest) -> int:
    """A checksum of the opening, up to the first answer: every turn repeats it, whatever a client does to the rest."""
    checksum = 0
    for message in request.messages:
        if message.role == "assistant":
            break
        for part in message.parts:
            if type(part) is Text:
                checksum = zlib.crc32(part.text.encode(), checksum)
    return checksum


class Affinity:
    """Keeps each host's count of recent conversations in step with its table."""

    def __init__(self) -> None:
        self._table: OrderedDict[str, tuple[Host, float]] = OrderedDict()
        # The least share first. Kept in order, so that a choice need not look at every host.
        self.ranking: list[Host] = []
        self._next_expiry = 0.0

    def rank(self, hosts: list[Host]) -> None:
        self.ranking = sorted(hosts, key=SHARE)

    def host_of(self, key: str) -> Host | None:
        if (now := time.monotonic()) >= self._next_expiry or len(self._table) >= MAX_CONVERSATIONS:
            self._forget_oldest(now)
        entry = self._table.get(key)
        return entry and entry[0]

    def remember(self, key: str, host: Host) -> None:
        before, _ = self._table.pop(key, (None, 0))
        if before is not host:
            if before is not None:
                self._count(before, -1)
            self._count(host, 1)
        self._table[key] = host, time.monotonic()

    async def learn(self, shared: Shared, pool: str, key: str, hosts: list[Host]) -> list[Placement] | None:
        """Take in where other replicas put this conversation. For a new one, take in and return their latest."""
        by_address = {host.address: host for host in hosts}
        if host := by_address.get(await shared.recall(f"affinity:{pool}:{key}", RECENT_SECONDS) or ""):
            self.remember(key, host)
            return None
        latest = _decode(await shared.recall(f"placements:{pool}", RECENT_SECONDS) or "[]")
        latest = [placement for placement in latest if placement[2] > time.time() - RECENT_SECONDS]
        for other, address, _ in latest:
            if other not in self._table and address in by_address:
                self.remember(other, by_address[address])
        return latest

    @staticmethod
    async def tell(shared: Shared, pool: str, key: str, host: Host, latest: list[Placement] | None) -> None:
        await shared.remember(f"affinity:{pool}:{key}", host.address, RECENT_SECONDS)
        if latest is not None:
            latest = [*latest[-SHARED_PLACEMENTS:], (key, host.address, time.time())]
            await shared.remember(f"placements:{pool}", msgspec.json.encode(latest).decode(), RECENT_SECONDS)

    def _forget_oldest(self, now: float) -> None:
        """A full table loses a batch, which puts the hosts in order once and not for each conversation."""
        table = self._table
        while table and (
            len(table) > MAX_CONVERSATIONS - _BATCH or next(iter(table.values()))[1] < now - RECENT_SECONDS
        ):
            table.popitem(last=False)[1][0].count_conversations(-1)
        self.rank(self.ranking)
        self._next_expiry = now + 1

    def _count(self, host: Host, change: int) -> None:
        host.count_conversations(change)
        ranking = self.ranking
        # A reload may have removed it.
        if host in ranking:
            ranking.remove(host)
            # Hosts of equal weight take turns, so this is the usual place.
            if ranking and host.share >= ranking[-1].share:
                ranking.append(host)
            else:
                insort(ranking, host, key=SHARE)
