"""Stop sequences that the gateway looks for itself."""

from msgspec.structs import replace

from tolka_codecs.adapt.rewriter import Rewriter
from tolka_codecs.adapt.step import BadOutput, Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Delta, Event, Logprob, PartEnd, PartStart, Stop, Stopped, Text, ToolCall, invalid

MAX_SEQUENCES = 64
MAX_SEQUENCE_LENGTH = 1000


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    if not request.stop:
        return
    taken = [each for each in request.stop if profile.stop and (profile.blank_stops or not each.isspace())]
    taken = taken[: profile.max_stops]
    if taken and request.tells_stops_apart and not profile.reports_stop:
        if ctx.strict:
            taken = []
        else:
            plan.undo_with(_Unreported(ctx))
    if taken != request.stop:
        emulate(plan, ctx)
        # With these the provider at least ends the reply as early as it can.
        plan.change(stop=taken or None)
    elif profile.needs_mending and (profile.thinking or request.tools):
        plan.for_each_choice(lambda: _TooEarly(ctx, may_call=bool(request.tools)))


def emulate(plan: Plan, ctx: Context) -> None:
    if sequences := [*filter(None, plan.request.stop or ())]:
        if len(sequences) > MAX_SEQUENCES or max(map(len, sequences)) > MAX_SEQUENCE_LENGTH:
            raise invalid("stop", f"at most {MAX_SEQUENCES} sequences of {MAX_SEQUENCE_LENGTH} characters are allowed.")
        ctx.notes.add("stop", "emulated", "the gateway cuts the reply; usage counts all that the model wrote")
        plan.change(stop=None)
        plan.for_each_choice(lambda: _Cut(sequences))


def undecided(text: str, marker: str) -> int:
    """Where the end of `text` begins that may yet grow into `marker`; the length of `text` if nowhere."""
    at = text.find(marker[0], max(0, len(text) - len(marker) + 1))
    while at >= 0 and not marker.startswith(text[at:]):
        at = text.find(marker[0], at + 1)
    return len(text) if at < 0 else at


class _Unreported:
    """Only a provider that is sent no sequences would show which matched, and then its model would write on."""

    def __init__(self, ctx: Context) -> None:
        self._notes = ctx.notes

    def feed(self, events: list[Event]) -> list[Event]:
        for event in events:
            if type(event) is Stopped and event.stop.reason == "end":
                self._notes.add("reply.stop_sequence", "dropped", "the provider does not say if one ended the reply")
        return events


class _TooEarly(Rewriter):
    """Ollama also looks for the sequences in reasoning and in calls, and one there leaves the reply with nothing."""

    def __init__(self, ctx: Context, may_call: bool) -> None:
        self._ctx = ctx
        self._may_call = may_call

    def start(self, event: PartStart) -> None:
        self.out.append(event)
        self.aside = self.open in (Text, ToolCall)

    def stop(self, event: Stopped) -> None:
        if event.stop.reason == "end" and (self.thought or self._may_call):
            # On the second try the gateway looks for them, and only in the answer.
            self._ctx.profile = replace(self._ctx.profile, stop=False)
            raise BadOutput(f"A `stop` sequence ended the reasoning or a call of {self._ctx.model}, before any answer.")
        self.out.append(event)


class _Cut(Rewriter):
    def __init__(self, sequences: list[str]) -> None:
        self._sequences = sequences
        self._matched: str | None = None
        self._held = ""
        self._logprobs: list[Logprob] = []

    def start(self, event: PartStart) -> None:
        if self._matched is None:
            self.out.append(event)

    def delta(self, event: Delta) -> None:
        if self._matched is not None:
            return
        if self.open is not Text:
            super().delta(event)
            return
        text = self._held + event.text
        self._logprobs += event.logprobs or ()
        # The one that is complete first, so that the result does not depend on how the text was cut into pieces.
        if found := [(at + len(each), at, each) for each in self._sequences if (at := text.find(each)) >= 0]:
            _, at, self._matched = min(found)
            self._write(text[:at])
            self.out.append(PartEnd())
        else:
            at = min(undecided(text, each) for each in self._sequences)
            self._write(text[:at])
            self._held = text[at:]

    def end(self, event: PartEnd) -> None:
        if self._matched is None:
            self._write(self._held)
            self._held = ""
            self.out.append(event)

    def stop(self, event: Stopped) -> None:
        matched = self._matched
        self.out.append(event if matched is None else replace(event, stop=Stop("stop_sequence", sequence=matched)))

    def _write(self, text: str) -> None:
        if text:
            self.out.append(Delta(text, 0, self._logprobs or None))
            self._logprobs = []
