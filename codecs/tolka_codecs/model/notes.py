"""What translation did to a request or reply, so that nothing changes in silence."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

Action = Literal["dropped", "changed", "emulated", "repaired"]

# Callers choose the names of unknown fields, so the list needs a bound.
MAX_NOTES = 64


class Note(Struct, frozen=True, gc=False):
    """`path` names a field without indexes (`messages[].name`), and `reason` never quotes a prompt.

    dropped: left out. changed: sent as another value. Both are losses, which a strict route refuses.
    emulated: the meaning is kept by other means. repaired: the model's output was mended.
    """

    path: str
    action: Action
    reason: str


class Notes:
    """Notes in the order that they arose, one for each path and action."""

    __slots__ = ("_notes",)

    def __init__(self) -> None:
        self._notes: dict[tuple[str, Action], Note] = {}

    def add(self, path: str, action: Action, reason: str) -> None:
        if len(self._notes) >= MAX_NOTES:
            path, reason = "...", "more fields than can be listed"
        if (path, action) not in self._notes:
            self._notes[path, action] = Note(path, action, reason)

    def first_loss(self) -> Note | None:
        return next((note for note in self if note.action in ("dropped", "changed")), None)

    def __iter__(self) -> Iterator[Note]:
        return iter([*self._notes.values()])

    def __len__(self) -> int:
        return len(self._notes)
