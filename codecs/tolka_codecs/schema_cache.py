"""An agent sends the same schemas on every turn, so what is made from one is remembered."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

MAX_CACHE_BYTES = 16 * 2**20
_BYTES_PER_ENTRY = 512


class SchemaCache(dict[bytes, T]):
    """`cache[text]` makes the value if need be. A full cache starts afresh, so that a hit is one plain lookup."""

    def __init__(self, make: Callable[[bytes], T], weigh: Callable[[bytes, T], int]) -> None:
        self._make = make
        self._weigh = weigh
        self.size = 0

    def __missing__(self, text: bytes) -> T:
        value = self._make(text)
        size = _BYTES_PER_ENTRY + len(text) + self._weigh(text, value)
        if size > MAX_CACHE_BYTES:
            return value
        if self.size + size > MAX_CACHE_BYTES:
            self.clear()
            self.size = 0
        self.size += size
        self[text] = value
        return value
