"""Fields that only one dialect knows. They travel with their node, and only that dialect's encoder writes them."""

from typing import Any, Literal

from msgspec import Struct


class Carried(Struct, frozen=True):
    """A field, by its path below the node.

    `weight` says what leaving it out means: nothing (inert), a note (hint) or a refusal (contract).
    """

    path: tuple[str, ...]
    value: Any
    weight: Literal["inert", "hint", "contract"] = "hint"


class Extra(Struct, frozen=True):
    dialect: str
    fields: tuple[Carried, ...] = ()
    # Which of several equal spellings the sender used, in words that the dialect chooses.
    spelling: frozenset[str] = frozenset()
    # Only those on the dialect's allow-list, and only on a request.
    headers: tuple[tuple[str, str], ...] = ()


def spelled(extra: Extra | None, dialect: str, spelling: str) -> bool:
    return extra is not None and extra.dialect == dialect and spelling in extra.spelling
