"""What an adaptation works with: it may rewrite the request, and add a filter for the reply."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from msgspec.structs import replace

from tolka_codecs.model import ChatRequest, End, Event, ForeignFrame, GatewayError, Message, Start, Text


class Filter(Protocol):
    def feed(self, events: list[Event]) -> list[Event]:
        """May hold events back, until `End` at the latest, and may raise `BadOutput`."""


class BadOutput(GatewayError):
    """The model broke its contract. `retry` is the request to plan for the second try, if not the same one."""

    def __init__(self, message: str, retry: ChatRequest | None = None) -> None:
        super().__init__("bad_model_output", message)
        self.retry = retry


class Plan:
    __slots__ = ("filters", "has_media", "original", "plain", "request")

    def __init__(self, request: ChatRequest) -> None:
        self.original = self.request = request
        # In the order that the reply passes through them.
        self.filters: list[Filter] = []
        # The engine has media to fetch or check.
        self.has_media = False
        # The messages are known to hold no media and no cache mark.
        self.plain = False

    def change(self, **fields: Any) -> None:
        self.request = replace(self.request, **fields)

    def instruct(self, text: str) -> None:
        """Add to the opening of the conversation. A new system message would displace the model's own."""
        first, *rest = self.request.messages or [Message("user", [])]
        if first.role == "system":
            opening = [replace(first, parts=[*first.parts, Text(text)])]
        elif first.role == "user":
            opening = [replace(first, parts=[Text(text), *first.parts])]
        else:
            opening = [Message("user", [Text(text)]), first]
        self.change(messages=opening + rest)

    def undo_with(self, filter: Filter) -> None:
        """The last rewrite of the request is the first to be undone in the reply."""
        self.filters.insert(0, filter)

    def for_each_choice(self, make: Callable[[], Filter]) -> None:
        """Like `undo_with`, for a filter that knows only choice 0."""
        self.undo_with(_EachChoice(make) if (self.request.n or 1) > 1 else make())


class _EachChoice:
    def __init__(self, make: Callable[[], Filter]) -> None:
        self._filters: dict[int, Filter] = defaultdict(make)

    def feed(self, events: list[Event]) -> list[Event]:
        out: list[Any] = []
        for event in events:
            if isinstance(event, Start | End | ForeignFrame):
                out.append(event)
            else:
                choice, event.choice = event.choice, 0
                passed: list[Any] = self._filters[choice].feed([event])
                out += [replace(each, choice=choice) for each in passed]
        return out
