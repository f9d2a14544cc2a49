"""Separates reasoning that a model leaves between think tags at the start of its text."""

import re

from tolka_codecs.adapt.rewriter import Rewriter, text_of
from tolka_codecs.adapt.step import Plan
from tolka_codecs.adapt.stops import undecided
from tolka_codecs.context import Context
from tolka_codecs.model import Delta, Event, Logprob, PartEnd, PartStart, Reasoning, Text

OPENER, CLOSER = "<think>", "</think>"
_CLOSER_ON_ITS_OWN = re.compile(f"\n{CLOSER}\n")


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    raw_text = request.completion is not None and not request.completion.templated
    if (profile.needs_mending or profile.starts_thinking) and not ctx.strict and not raw_text:
        # A grammar leaves no room for thought.
        inside = profile.starts_thinking and request.output is None
        plan.for_each_choice(lambda: _ThinkTags(ctx, inside, request.stream))


class _ThinkTags(Rewriter):
    """Holds the first text until it shows whether it opens with a tag, and steps aside if it does not."""

    def __init__(self, ctx: Context, inside: bool, stream: bool) -> None:
        self._ctx = ctx
        self._starts_inside = inside
        self._stream = stream
        self._held: list[Event] = []
        self._state = "opening"
        self._pending = ""
        self._writing: type | None = None
        self._logprobs: list[Logprob] = []

    def start(self, event: PartStart) -> None:
        if self.open is Text:
            self._held.append(event)
        else:
            self.out.append(event)

    def delta(self, event: Delta) -> None:
        if self.open is not Text:
            super().delta(event)
            return
        if event.logprobs:
            self._logprobs += event.logprobs
        if self._state == "opening":
            self._held.append(event)
            if not event.text.isspace():
                self._decide(text_of(self._held).lstrip())
        else:
            self._separate(event.text)

    def end(self, event: PartEnd) -> None:
        if self.open is not Text:
            super().end(event)
            return
        if self._state == "opening":
            self.out += *self._held, event
        else:
            self._write(Reasoning, self._pending)
            self.out += [event] if self._writing else []
        self.aside = True

    def _decide(self, text: str) -> None:
        if len(text) < len(OPENER) and OPENER.startswith(text):
            return
        if text.startswith(OPENER) or (not self.thought and (self._starts_inside or self._lacks_opener(text))):
            self._ctx.notes.add("reply.content", "repaired", "reasoning between think tags was set apart")
            self._state = "thinking"
            self._separate(text.removeprefix(OPENER))
        else:
            self.out += self._held
            self.aside = True

    def _lacks_opener(self, text: str) -> bool:
        """Only a reply that arrives whole can show this in time. In a code block, the tag is a quotation."""
        closer = None if self._stream else _CLOSER_ON_ITS_OWN.search(text)
        return bool(closer and text.find(CLOSER) > closer.start()) and not re.search(
            f"```|{OPENER}", text.partition(CLOSER)[0]
        )

    def _separate(self, text: str) -> None:
        if self._state == "thinking":
            thought, closed, text = (self._pending + text).partition(CLOSER)
            at = len(thought) if closed else undecided(thought, CLOSER)
            self._write(Reasoning, thought[:at])
            self._pending = thought[at:]
            if not closed:
                return
            self._state = "answering"
        self._write(Text, text)
        self.aside = self._writing is Text

    def _write(self, kind: type[Text | Reasoning], text: str) -> None:
        if self._writing is not kind and (text := text.lstrip()):
            self.out += [PartEnd()] if self._writing else []
            self.out.append(PartStart(kind("")))
            self._writing = kind
        if text:
            self.out.append(Delta(text, 0, self._logprobs or None))
            self._logprobs = []
