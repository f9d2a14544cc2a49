"""The contract between the load generator and the fake upstream.

A request's last text ends in a cue, from which both sides derive the same reply. A gateway that loses part of the
request, or garbles the reply, therefore fails the run.
"""

import random
import zlib
from array import array
from dataclasses import astuple, dataclass
from functools import cache
from typing import Self

import msgspec

MARK = "(mark)"  # written into each part of a request, and counted by the upstream
PROMPT_TOKENS = 11
DIMENSIONS = 768

_VOCABULARY = (
    "the of and to in is that for with as on by at from it be this an or are not can will has if but all one when "
    "file value error return result function class import request stream token buffer index config handler parse "
    "write read open close check build test merge branch commit cache queue route model client server message "
    "window context schema argument timeout retry limit usage header payload offset length"
)
_WORDS = _VOCABULARY.split()
_RARE = [",", ".", ".\n\n", ' "', '"', " `", "`", " (", ")", ":\n", " café", " →", " 42", "\\"]


@dataclass(frozen=True)
class Cue:
    script: str = "text"  # or "tool" for a call, "fail" for a 500, "cut" for a reply that stops halfway
    tokens: int = 30
    gap_ms: int = 0
    seed: int = 0
    marks: int = 0

    def __str__(self) -> str:
        return f"(cue {' '.join(map(str, astuple(self)))})"

    @classmethod
    def find(cls, body: bytes) -> Self:
        start = body.rindex(b"(cue ") + len(b"(cue ")
        script, *numbers = body[start : body.index(b")", start)].decode().split()
        return cls(script, *map(int, numbers))


def words(rng: random.Random, count: int) -> list[str]:
    """Tokens of prose, a tenth of them punctuation, escapes or not ASCII."""
    return [rng.choice(_RARE) if rng.random() < 0.1 else " " + rng.choice(_WORDS) for _ in range(count)]


@cache
def reply_tokens(cue: Cue) -> list[str]:
    """The pieces of the reply's text, or of its tool call's arguments."""
    tokens = ["Well", *words(random.Random(cue.seed), cue.tokens - 2), "."]
    if cue.script != "tool":
        return tokens
    return ['{"path":"', *(msgspec.json.encode(token)[1:-1].decode() for token in tokens[1:-1]), '"}']


def vector_seed(text: str) -> int:
    return zlib.crc32(text.encode()) % 61


@cache
def vector(seed: int) -> list[float]:
    rng = random.Random(seed)
    return [round(rng.gauss(0, DIMENSIONS**-0.5), 9) for _ in range(DIMENSIONS)]


@cache
def packed_vector(seed: int) -> bytes:
    return array("f", vector(seed)).tobytes()


def relevance(document: str) -> float:
    return zlib.crc32(document.encode()) / 2**32
