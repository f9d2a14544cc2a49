"""All that a codec may know beyond the bytes in front of it, so that its output is deterministic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from tolka_codecs.model import Carried, Extra, Foreign, GatewayError, Note, Notes, Part, Profile

MAX_NOTES_HEADER = 1024


@dataclass(slots=True)
class Context:
    """One attempt on one target, as adaptations and the backend see it."""

    id: str
    dialect: str
    # The provider's name for the model.
    model: str
    profile: Profile
    # The route's settings for this provider.
    options: Mapping[str, Any] = field(default_factory=dict)
    strict: bool = False
    notes: Notes = field(default_factory=Notes)

    def unsupported(self, param: str, problem: str) -> GatewayError:
        return GatewayError("unsupported", f"`{param}` cannot be served by {self.model}: {problem}", param=param)

    def finish(self, node: dict[str, Any], extra: Extra | None, at: str = "") -> dict[str, Any]:
        """The last step for each node of a request: write its extras, or account for each one left out."""
        if extra is None:
            return node
        if extra.dialect == self.dialect and self.profile.extras:
            return merge(node, extra, self.dialect)
        self.leave_out(extra, at)
        return node

    def leave_out(self, extra: Extra | None, at: str = "") -> None:
        """Account for the extras of a node that has no counterpart on the wire."""
        if extra is None:
            return
        for carried in extra.fields:
            if carried.weight == "contract":
                raise self.unsupported(_path(at, carried), "it has no such feature.")
            if carried.weight == "hint":
                self.notes.add(_path(at, carried), "dropped", "the target has no such field")

    def admit(self, foreign: Foreign, at: str) -> bool:
        """Whether the target can be sent this. If not, that is noted, or refused."""
        if foreign.dialect == self.dialect:
            return True
        path = f"{at}.{foreign.raw.get('type') or next(iter(foreign.raw), 'unknown')}"
        if foreign.required:
            raise self.unsupported(path, f"only a provider that speaks {foreign.dialect} understands it.")
        self.notes.add(path, "dropped", f"only a provider that speaks {foreign.dialect} understands it")
        return False

    def refuse_losses(self) -> None:
        """On a strict route, turn the first loss into a refusal. Call it just before sending."""
        if self.strict and (note := self.notes.first_loss()):
            raise self.unsupported(note.path, f"it would be {note.action} ({note.reason}), and the route is strict.")


@dataclass(slots=True)
class ReplyContext:
    """One request, as the frontend that answers it sees it."""

    id: str
    # Unix time.
    created: float
    # The name that the caller asked for.
    model: str = ""
    # PROVIDER/MODEL, and the notes of the attempt on it.
    target: str | None = None
    notes: Notes = field(default_factory=Notes)
    reasoning_field: str = "reasoning_content"
    # Seconds from the request's arrival to its first content and to its end, once they are known.
    first_token_seconds: float | None = None
    seconds: float | None = None
    _announced: tuple[str | None, tuple[Note, ...]] = (None, ())

    def leave_out(self, part: Part) -> None:
        """Account for a part of the reply that the caller's dialect has no place for."""
        kind = part.raw.get("type", "unknown") if isinstance(part, Foreign) else type(part).__name__.lower()
        self.notes.add(f"reply.{kind}", "dropped", "the caller's dialect has no place for it")

    def announce(self) -> list[tuple[bytes, bytes]]:
        """The reply's headers. What they cannot yet say is left for `trailer`."""
        headers = [(b"x-request-id", self.id.encode())]
        if self.target:
            headers.append((b"x-tolka-target", _header_safe(self.target)))
        notes = tuple(self.notes) if self.notes else ()
        if notes:
            listed = b", ".join(b"%b=%b" % (_header_safe(note.path[:80]), note.action.encode()) for note in notes)
            if len(listed) > MAX_NOTES_HEADER:
                listed = listed[: MAX_NOTES_HEADER - 5].rpartition(b", ")[0] + b", ..."
            headers.append((b"x-tolka-notes", listed))
        self._announced = self.target, notes
        return headers

    def with_trailer(self, event: dict[str, Any]) -> dict[str, Any]:
        """Add to a stream's last event what arose after its headers left."""
        target, notes = self._announced
        trailer: dict[str, Any] = {}
        if self.target != target:
            trailer["target"] = self.target
        if late := [note for note in self.notes if note not in notes]:
            trailer["notes"] = late
        if trailer:
            event["x_tolka"] = trailer
        return event


def merge(node: dict[str, Any], extra: Extra | None, dialect: str) -> dict[str, Any]:
    """Write the extras that belong to `dialect` into `node`, where what is already there wins."""
    if extra is not None and extra.dialect == dialect:
        for carried in extra.fields:
            parent: Any = node
            for key in carried.path[:-1]:
                parent = parent.setdefault(key, {}) if isinstance(parent, dict) else None
            if isinstance(parent, dict):
                parent.setdefault(carried.path[-1], carried.value)
    return node


def _path(at: str, carried: Carried) -> str:
    return ".".join((at, *carried.path) if at else carried.path)


@lru_cache(maxsize=256)
def _header_safe(text: str) -> bytes:
    return quote(text, safe="/:[]$@+", errors="replace").encode()
