"""Remembers which host holds each conversation in its prompt cache."""

import time
import zlib
from collections import OrderedDict

from tolka.engine.host import Host
from tolka_codecs.model import ChatRequest, Text

MAX_CONVERSATIONS = 50_000
RECENT_SECONDS = 600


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

    def host_of(self, key: str) -> Host | None:
        stale = time.monotonic() - RECENT_SECONDS
        while self._table and (len(self._table) >= MAX_CONVERSATIONS or next(iter(self._table.values()))[1] < stale):
            self._table.popitem(last=False)[1][0].conversations -= 1
        entry = self._table.get(key)
        return entry and entry[0]

    def remember(self, key: str, host: Host) -> None:
        if before := self._table.pop(key, None):
            before[0].conversations -= 1
        host.conversations += 1
        self._table[key] = host, time.monotonic()
