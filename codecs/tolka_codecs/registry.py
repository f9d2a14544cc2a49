"""Finds the installed codecs. The built-in ones register through the same entry points as plugins."""

from functools import cache
from importlib.metadata import entry_points

from tolka_codecs.protocols import Codec


@cache
def codecs() -> dict[str, Codec]:
    found: list[Codec] = [entry.load() for entry in entry_points(group="tolka.frontends")]
    return {codec.name: codec for codec in found}
