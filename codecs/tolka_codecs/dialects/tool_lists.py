"""An agent sends the same tools on every turn, so a frontend reads a list once, and a backend writes a tool once."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from tolka_codecs.model import Tool
from tolka_codecs.schema_cache import SchemaCache

T = TypeVar("T")

# A text of tools and the objects that it stands for take about this many times its size.
_GROWTH = 5


def read_once(decode: Callable[[bytes], T]) -> Callable[[Raw], T]:
    """Requests of all callers share the result, so nothing may change it."""
    cache = SchemaCache(decode, lambda text, _: _GROWTH * len(text))
    return lambda raw: cache[bytes(raw)]


def write_once(encode: Callable[[Tool], dict[str, Any]]) -> Callable[[Tool], Raw]:
    """For tools without extras, which could not be keys."""

    def write(tool: Tool) -> Raw:
        return Raw(msgspec.json.encode(encode(tool)))

    return SchemaCache(write, lambda _, text: _GROWTH * len(text)).__getitem__
