"""A reply as it unfolds. Each choice has at most one open part, so events name the choice alone.

    Start  ( PartStart  Delta*  PartEnd )*  Stopped  End

The middle repeats for each choice, and choices may interleave. `ForeignFrame` may come anywhere before `End`.
"""

from typing import Any

from msgspec import Struct

from tolka_codecs.model.extra import Extra
from tolka_codecs.model.parts import Part, Seal
from tolka_codecs.model.reply import Logprob, Stop, Usage


class Start(Struct, gc=False):
    usage: Usage | None = None


class PartStart(Struct, gc=False):
    """Text, reasoning, refusals and calls open empty and grow by deltas. Other parts arrive whole."""

    part: Part
    choice: int = 0


class Delta(Struct, gc=False):
    text: str
    choice: int = 0
    logprobs: list[Logprob] | None = None


class PartEnd(Struct, gc=False):
    choice: int = 0
    # For a seal that the provider gives only after the text.
    seal: Seal | None = None


class Stopped(Struct, gc=False):
    stop: Stop
    choice: int = 0
    extra: Extra | None = None


class End(Struct, gc=False):
    usage: Usage
    raw: bytes | None = None
    extra: Extra | None = None


class ForeignFrame(Struct, gc=False):
    dialect: str
    name: str
    raw: dict[str, Any]


Event = Start | PartStart | Delta | PartEnd | Stopped | End | ForeignFrame
