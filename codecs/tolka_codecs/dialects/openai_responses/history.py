"""What is stored of a response, and how a conversation is put together again from it.

    response:ID   the response as it was sent
    turn:ID       its own input and output, and the ids of the turns just before it
    item:ID       one item of its output

No record repeats an earlier turn, so a chain takes space in proportion to its length.
"""

from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from tolka_codecs.dialects.openai_responses.parts import Node
from tolka_codecs.model import GatewayError

# A chain is read this many turns at a time.
TURNS_AT_ONCE = 32
MAX_RECALLED_BYTES = 64 * 2**20
_WHY_MISSING = "It has expired or was deleted, was made with `store: false`, or belongs to another key."


class Turn(Struct, gc=False):
    # Newest first.
    earlier: list[str]
    input: list[Raw]
    output: list[Raw]


class _Stored(msgspec.Struct):
    """Skips the rest, which repeats the caller's JSON unparsed."""

    output: list[Node]


def records_of(response_id: str, body: bytes, earlier: list[str], asked: list[Raw], output: list[Node]) -> Node:
    items = {f"item:{item['id']}": msgspec.json.encode(item) for item in output if "id" in item}
    turn = {"earlier": earlier[:TURNS_AT_ONCE], "input": asked, "output": output}
    return {f"turn:{response_id}": msgspec.json.encode(turn), f"response:{response_id}": body, **items}


def keys_of(response_id: str, record: bytes) -> list[str]:
    """`record` is the response or its turn."""
    items = [f"item:{item['id']}" for item in msgspec.json.decode(record, type=_Stored).output if "id" in item]
    return [f"turn:{response_id}", f"response:{response_id}", *items]


def not_stored(kind: str, name: str, param: str, code: str = "not_found", status: int = 404) -> GatewayError:
    message = f"{kind} with id '{name[:100]}' not found. {_WHY_MISSING}"
    return GatewayError("invalid_request", message, param=param, code=code, status=status)


def check_size(size: int) -> None:
    if size > MAX_RECALLED_BYTES:
        problem = f"The stored conversation is larger than the limit of {MAX_RECALLED_BYTES // 2**20} MiB."
        raise GatewayError("too_large", problem)


class Chain:
    """Walks back from one response to the beginning of its conversation."""

    __slots__ = ("_next", "_size", "turns")

    def __init__(self, last: str | None) -> None:
        self._next = [] if last is None else [last]
        self._size = 0
        # By response id, newest first.
        self.turns: dict[str, Turn] = {}

    def wanted(self) -> list[str]:
        return [f"turn:{response_id}" for response_id in self._next]

    def supply(self, records: Mapping[str, bytes]) -> None:
        for response_id in self._next:
            if (record := records.get(f"turn:{response_id}")) is None:
                kind = "An earlier response of this conversation" if self.turns else "Previous response"
                raise not_stored(kind, response_id, "previous_response_id", "previous_response_not_found", 400)
            self._size += len(record)
            check_size(self._size)
            turn = self.turns[response_id] = msgspec.json.decode(record, type=Turn)
            self._next = turn.earlier

    def items(self) -> list[Raw]:
        return [item for turn in reversed(self.turns.values()) for item in (*turn.input, *turn.output)]
