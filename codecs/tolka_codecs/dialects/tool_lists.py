"""An agent sends the same tools on every turn, so a frontend leaves the list unparsed and reads each one once."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw

from tolka_codecs.schema_cache import SchemaCache

T = TypeVar("T")

# What is made of a text takes about this many times its size.
_GROWTH = 4


def read_once(decode: Callable[[bytes], T]) -> Callable[[Raw], T]:
    """Requests of all callers share the result, so nothing may change it."""
    cache = SchemaCache(decode, lambda text, _: _GROWTH * len(text))
    return lambda raw: cache[bytes(raw)]
