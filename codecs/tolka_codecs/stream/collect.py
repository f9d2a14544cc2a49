"""Folds events into a reply, for callers that do not stream."""

from collections.abc import Iterable

from msgspec.structs import replace

from tolka_codecs.model import (
    Choice,
    Delta,
    End,
    Event,
    GatewayError,
    Logprob,
    Part,
    PartEnd,
    PartStart,
    Reasoning,
    Refusal,
    Reply,
    Seal,
    Stopped,
    Text,
    ToolCall,
)


class Draft:
    """One choice so far. The last of `parts` lacks its text while it is open."""

    __slots__ = ("logprobs", "parts", "pieces")

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.pieces: list[str] = []
        self.logprobs: list[Logprob] = []

    def end_part(self, seal: Seal | None = None) -> Part:
        part = self.parts[-1]
        if isinstance(part, ToolCall):
            part = replace(part, arguments="".join(self.pieces))
        elif isinstance(part, Text | Reasoning | Refusal):
            part = replace(part, text="".join(self.pieces))
        self.parts[-1] = replace(part, seal=seal) if seal else part
        self.pieces = []
        return self.parts[-1]


class Collector:
    __slots__ = ("_choices", "drafts", "reply")

    def __init__(self) -> None:
        self.drafts: dict[int, Draft] = {}
        self._choices: dict[int, Choice] = {}
        self.reply: Reply | None = None

    def add(self, event: Event) -> None:
        if type(event) is Delta:
            draft = self.drafts[event.choice]
            draft.pieces.append(event.text)
            if event.logprobs:
                draft.logprobs += event.logprobs
        elif type(event) is PartStart:
            self.drafts.setdefault(event.choice, Draft()).parts.append(event.part)
        elif type(event) is PartEnd:
            self.drafts[event.choice].end_part(event.seal)
        elif type(event) is Stopped:
            draft = self.drafts.get(event.choice) or Draft()
            self._choices[event.choice] = Choice(draft.parts, event.stop, draft.logprobs or None, event.extra)
        elif type(event) is End:
            choices = [self._choices[index] for index in sorted(self._choices)]
            self.reply = Reply(choices, event.usage, event.raw, event.extra)


def collect(events: Iterable[Event]) -> Reply:
    collector = Collector()
    for event in events:
        collector.add(event)
    if collector.reply is None:
        raise GatewayError("bad_upstream", "The reply was cut off before its end.", code="upstream_truncated")
    return collector.reply
