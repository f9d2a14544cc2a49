"""The base of the filters that rewrite one choice of a reply."""

from typing import Any

import msgspec

from tolka_codecs.model import Delta, End, Event, Part, PartEnd, PartStart, Reasoning, Stopped
from tolka_codecs.protocols import PARSE_ERRORS

NOT_JSON = object()


class Rewriter:
    """Each method passes its event on to `out` unless it is overridden. Setting `aside` passes on all the rest."""

    aside = False
    # The type of the part that is open upstream, and whether any part so far was reasoning.
    open: type | None = None
    thought = False
    out: list[Event]

    def feed(self, events: list[Event]) -> list[Event]:
        if self.aside:
            return events
        out = self.out = []
        remaining = iter(events)
        for event in remaining:
            if type(event) is Delta:
                self.delta(event)
            elif type(event) is PartStart:
                self.open = type(event.part)
                self.thought |= self.open is Reasoning
                self.start(event)
            elif type(event) is PartEnd:
                self.end(event)
            elif type(event) is Stopped:
                self.stop(event)
            elif type(event) is End:
                self.finish(event)
            else:
                out.append(event)
            if self.aside:
                out += remaining
        return out

    def start(self, event: PartStart) -> None:
        self.out.append(event)

    def delta(self, event: Delta) -> None:
        self.out.append(event)

    def end(self, event: PartEnd) -> None:
        self.out.append(event)

    def stop(self, event: Stopped) -> None:
        self.out.append(event)

    def finish(self, event: End) -> None:
        self.out.append(event)

    def whole(self, part: Part, text: str) -> None:
        self.out += PartStart(part), Delta(text), PartEnd()


def text_of(events: list[Any]) -> str:
    return "".join([event.text for event in events if type(event) is Delta])


def read_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except PARSE_ERRORS:
        return NOT_JSON
