"""Decoders say what they saw, and the sequencer turns that into events in the one legal order."""

from collections.abc import Hashable

import msgspec
from msgspec.structs import replace

from tolka_codecs.model import (
    Delta,
    End,
    Event,
    Extra,
    ForeignFrame,
    GatewayError,
    Logprob,
    Part,
    PartEnd,
    PartStart,
    Reasoning,
    Refusal,
    Seal,
    Start,
    Stop,
    Stopped,
    Text,
    ToolCall,
    Usage,
)

MAX_HELD_CHARACTERS = 16 * 2**20
MAX_TOKENS = 2**32
_COUNTS = ("input", "output", "cache_read", "cache_write", "reasoning")
_NO_USAGE = Usage()


class _Choice:
    __slots__ = ("arguments", "called", "held", "key", "open", "seal", "stopped")

    def __init__(self) -> None:
        self.open: type | None = None
        self.seal: Seal | None = None
        self.called = False
        self.stopped = False
        # The open call, and the parts that began before its JSON was finished.
        self.key: Hashable = None
        self.arguments: list[str] = []
        self.held: dict[Hashable, tuple[Part, list[Delta]]] = {}


class _Choices(dict[int, _Choice]):
    def __missing__(self, index: int) -> _Choice:
        return self.setdefault(index, _Choice())


class Sequencer:
    """Events pile up until `take` hands them over, so that those before an error are not lost with it."""

    __slots__ = ("_calls", "_choices", "_events", "_held_size", "_id", "_started", "ended", "usage")

    def __init__(self, request_id: str) -> None:
        self._id = request_id
        self._events: list[Event] = []
        self._choices = _Choices()
        self._calls = 0
        self._held_size = 0
        self._started = False
        self.usage = _NO_USAGE
        self.ended = False

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        if events and not self._started:
            self._started = True
            events.insert(0, Start(None if self.usage is _NO_USAGE else self.usage))
        return events

    def text(self, text: str, choice: int = 0, logprobs: list[Logprob] | None = None) -> None:
        if self._choices[choice].open is Text:
            self._events.append(Delta(text, choice, logprobs))
        else:
            self._switch(Text(""), Delta(text, choice, logprobs))

    def reasoning(self, text: str, choice: int = 0, logprobs: list[Logprob] | None = None) -> None:
        if self._choices[choice].open is Reasoning:
            self._events.append(Delta(text, choice, logprobs))
        else:
            self._switch(Reasoning(""), Delta(text, choice, logprobs))

    def refusal(self, text: str, choice: int = 0, logprobs: list[Logprob] | None = None) -> None:
        if self._choices[choice].open is Refusal:
            self._events.append(Delta(text, choice, logprobs))
        else:
            self._switch(Refusal(""), Delta(text, choice, logprobs))

    def call(self, key: Hashable, call: ToolCall, choice: int = 0) -> None:
        """Begin a call, which `arguments` then names by `key`. One without an id gets one."""
        self._calls += 1
        first = call.arguments
        call = replace(call, id=call.id or f"call_{self._id}_{self._calls}", arguments="")
        state = self._choices[choice]
        if self._inside_arguments(state):
            state.held[key] = call, []
        else:
            self.open(call, choice)
            state.key = key
        self.arguments(key, first, choice)

    def arguments(self, key: Hashable, text: str, choice: int = 0) -> None:
        state = self._choices[choice]
        if not text:
            return
        if key in state.held:
            self._hold(state.held[key][1], Delta(text, choice))
        elif state.open is ToolCall and key == state.key:
            state.arguments.append(text)
            self._events.append(Delta(text, choice))
        elif text.strip():
            raise GatewayError("bad_upstream", "The provider sent arguments for a tool call that is not open.")

    def open(self, part: Part, choice: int = 0) -> None:
        """Begin a part at a boundary that the provider drew. For calls that stream, use `call`."""
        self.close(choice)
        state = self._choices[choice]
        if state.stopped:
            raise GatewayError("bad_upstream", "The provider sent more of a reply that it had finished.")
        state.open = type(part)
        state.called |= state.open is ToolCall
        self._events.append(PartStart(part, choice))

    def whole(self, part: Part, choice: int = 0) -> None:
        """Add a finished part."""
        if isinstance(part, ToolCall):
            self.call(object(), part, choice)
        elif isinstance(part, Text | Reasoning | Refusal) and part.text:
            self.open(replace(part, text=""), choice)
            self._events.append(Delta(part.text, choice))
        else:
            self.open(part, choice)
        self.close(choice)

    def close(self, choice: int = 0, seal: Seal | None = None) -> None:
        """End the open part, if there is one, and let out what was held back behind it."""
        state = self._choices[choice]
        if state.open is None:
            return
        if state.open is ToolCall and not state.arguments:
            self._events.append(Delta("{}", choice))
        self._events.append(PartEnd(choice, seal))
        state.open, state.arguments = None, []
        held, state.held = state.held, {}
        for part, deltas in held.values():
            self.open(part, choice)
            self._events += deltas
            state.arguments = [delta.text for delta in deltas]
            self.close(choice)

    def foreign(self, frame: ForeignFrame) -> None:
        self._events.append(frame)

    def stop(self, stop: Stop, choice: int = 0, extra: Extra | None = None) -> None:
        self.close(choice)
        state = self._choices[choice]
        if state.stopped:
            return
        if state.called and stop.reason == "end":
            stop = replace(stop, reason="tool_calls")
        state.stopped = True
        self._events.append(Stopped(stop, choice, extra))

    def count(self, usage: Usage) -> None:
        """Later counts replace earlier ones, and a missing count erases nothing."""
        for name in _COUNTS:
            if (count := getattr(usage, name)) and not 0 < count <= MAX_TOKENS:
                # Limits and bills would add it up, so it is better estimated.
                usage = replace(usage, **{name: None})
        if self.usage is not _NO_USAGE:
            counts = msgspec.structs.asdict(usage)
            usage = replace(self.usage, **{name: count for name, count in counts.items() if count is not None})
        self.usage = usage

    @property
    def choices(self) -> int:
        return len(self._choices)

    @property
    def stopped(self) -> bool:
        return bool(self._choices) and all(state.stopped for state in self._choices.values())

    def end(self, raw: bytes | None = None, extra: Extra | None = None) -> None:
        """Call this only on the provider's own end marker, which vouches for choices that gave no reason."""
        for choice in list(self._choices) or [0]:
            if not self._choices[choice].stopped:
                self.stop(Stop("end"), choice)
        self._events.append(End(self.usage, raw, extra))
        self.ended = True

    def _switch(self, part: Part, delta: Delta) -> None:
        state = self._choices[delta.choice]
        if self._inside_arguments(state):
            self._hold(state.held.setdefault(type(part), (part, []))[1], delta)
        else:
            self.open(part, delta.choice)
            self._events.append(delta)

    def _hold(self, deltas: list[Delta], delta: Delta) -> None:
        deltas.append(delta)
        self._held_size += len(delta.text)
        if self._held_size > MAX_HELD_CHARACTERS:
            raise GatewayError("bad_upstream", "The provider interleaved more tool call text than can be held.")

    @staticmethod
    def _inside_arguments(state: _Choice) -> bool:
        if state.open is not ToolCall:
            return False
        if state.held:
            return True
        try:
            msgspec.json.decode("".join(state.arguments), type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return True
        return False
