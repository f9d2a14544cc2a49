"""What an adaptation works with: it may rewrite the request, and add a filter for the reply."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec.structs import replace

from tolka_codecs.model import ChatRequest, Event, GatewayError


class Filter(Protocol):
    def feed(self, events: list[Event]) -> list[Event]:
        """May hold events back, until `End` at the latest, and may raise `BadOutput`."""


class BadOutput(GatewayError):
    """The model broke its contract. `retry` is the request to plan for the second try, if not the same one."""

    def __init__(self, message: str, retry: ChatRequest | None = None) -> None:
        super().__init__("bad_model_output", message)
        self.retry = retry


@dataclass(slots=True)
class Plan:
    request: ChatRequest
    # In the order that the reply passes through them.
    filters: list[Filter] = field(default_factory=list)

    def change(self, **fields: Any) -> None:
        self.request = replace(self.request, **fields)

    def undo_with(self, filter: Filter) -> None:
        """The last rewrite of the request is the first to be undone in the reply."""
        self.filters.insert(0, filter)
