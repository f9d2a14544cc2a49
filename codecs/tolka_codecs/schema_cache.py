"""An agent sends the same schemas on every turn, so what is made from one is remembered."""

from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

MAX_CACHE_BYTES = 16 * 2**20
_BYTES_PER_ENTRY = 512


class SchemaCache(dict[K, T]):
    """`cache[key]` makes the value if need be. A full cache starts afresh, so that a hit is one plain lookup."""

    def __init__(self, make: Callable[[K], T], weigh: Callable[[K, T], int]) -> None:
        """`weigh` gives the bytes that a key and its value take together."""
        self._make = make
        self._weigh = weigh
        self.size = 0

    def __missing__(self, key: K) -> T:
        value = self._make(key)
        size = _BYTES_PER_ENTRY + self._weigh(key, value)
        if size > MAX_CACHE_BYTES:
            return value
        if self.size + size > MAX_CACHE_BYTES:
            self.clear()
            self.size = 0
        self.size += size
        self[key] = value
        return value
