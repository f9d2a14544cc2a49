"""Keeps a turn's seals, and reasoning that its target demands back, for clients whose dialect has no slot for them.

Only a turn with tool calls needs them. Its record is the reply's parts in order, without the text and arguments that
the client will send back itself.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tolka.engine.attempt import Attempt
from tolka_codecs.model import (
    ChatRequest,
    Event,
    GatewayError,
    Message,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.stream.collect import Collector

# A shorter id, or one such as `functions.search:0`, is a count that other conversations use too.
_RANDOM_ID_LENGTH = 16
_decode_parts = msgspec.json.Decoder(list[Part]).decode


class SealKeeper:
    """Serves one request on one target. A store that fails costs the seals and a note, not the reply."""

    def __init__(self, attempt: Attempt, request: ChatRequest) -> None:
        self._records = attempt.host.provider.services.records
        self._owner = attempt.job.caller.name
        self._notes = attempt.call.ctx.notes
        self._issuer = attempt.call.ctx.profile.issuer
        self._request = request
        self._prefix = f"seal:{self._issuer or ''}:"
        self._history = hashlib.sha256()
        self._hashed = 0
        self._collector = Collector()

    @classmethod
    def of(cls, attempt: Attempt, request: ChatRequest) -> "SealKeeper | None":
        profile = attempt.call.ctx.profile
        wanted = profile.needs_reasoning or (profile.issuer is not None and not request.keeps_seals)
        return cls(attempt, request) if wanted else None

    async def restore(self) -> ChatRequest:
        """The request, with each turn of calls as the provider gave it."""
        messages = self._request.messages
        keys = {index: self._key(call, index) for index, call in self._bare_turns()}
        if not keys:
            return self._request
        try:
            found = await self._records.get(self._owner, [*keys.values()])
        except GatewayError:
            self._notes.add("messages[].signature", "dropped", "the gateway's state store cannot be read")
            return self._request
        messages = messages.copy()
        for index, key in keys.items():
            if key in found:
                with suppress(*PARSE_ERRORS):
                    messages[index] = _rebuilt(messages[index], _decode_parts(found[key]))
        return replace(self._request, messages=messages)

    async def keep(self, events: list[Event]) -> None:
        """Call with each event before it goes out, so that the record is there by the time of the next request."""
        if not self._request.tools:
            return
        for event in events:
            self._collector.add(event)
        if self._collector.reply is None:
            return
        records = {}
        for choice in self._collector.reply.choices:
            call = next((part for part in choice.parts if type(part) is ToolCall), None)
            if call is not None and any(map(self._is_wanted, choice.parts)):
                key = self._key(call, len(self._request.messages))
                records[key] = msgspec.json.encode([*map(_outline, choice.parts)])
        try:
            if records:
                await self._records.put(self._owner, records)
        except GatewayError:
            self._notes.add("reply.signature", "dropped", "the gateway's state store cannot be written")

    def _is_wanted(self, part: Part) -> bool:
        return part.seal is not None or (self._issuer is None and type(part) is Reasoning)

    def _bare_turns(self) -> Iterator[tuple[int, ToolCall]]:
        """The place and first call of each turn that lacks what the target wants back."""
        plain = self._issuer is None
        for index, message in enumerate(self._request.messages):
            if message.role == "assistant":
                for part in message.parts:
                    if part.seal is not None or (plain and type(part) is Reasoning):
                        break
                    if type(part) is ToolCall:
                        yield index, part
                        break

    def _key(self, call: ToolCall, place: int) -> str:
        """By the call's id or, where that names no one call, by the call and all that the user said before it."""
        if self._request.keeps_ids and len(call.id) >= _RANDOM_ID_LENGTH and ":" not in call.id:
            return self._prefix + call.id
        for message in self._request.messages[self._hashed : place]:
            if message.role == "user":
                self._history.update(msgspec.json.encode([*_texts(message)]))
        self._hashed = place
        digest = self._history.copy()
        digest.update(call.name.encode())
        # Clients parse arguments and write them again, each in its own way.
        with suppress(*PARSE_ERRORS):
            digest.update(msgspec.json.encode(msgspec.json.decode(call.arguments), order="sorted"))
        return self._prefix + digest.hexdigest()


def _texts(message: Message) -> Iterator[str]:
    for part in message.parts:
        for inner in part.parts if type(part) is ToolResult else (part,):
            if type(inner) is Text:
                yield inner.text


def _outline(part: Part) -> Part:
    if isinstance(part, ToolCall):
        return ToolCall("", part.name, "", seal=part.seal)
    return Text("", seal=part.seal) if isinstance(part, Text | Refusal) else part


def _rebuilt(message: Message, outline: list[Part]) -> Message:
    """The client's own text and calls, in the places that the outline has for them."""
    calls = [part for part in message.parts if type(part) is ToolCall]
    words: list[Part] = [part for part in message.parts if type(part) not in (ToolCall, Reasoning)]
    has_text = any(type(place) is Text for place in outline)
    parts: list[Part] = []
    for place in outline:
        if type(place) is ToolCall:
            if not has_text:
                parts, words = parts + words, []
            if calls:
                call = calls.pop(0)
                parts.append(replace(call, seal=place.seal) if call.name == place.name else call)
        elif type(place) is not Text:
            parts.append(place)
        elif words:
            parts += [*words[:-1], replace(words[-1], seal=place.seal)]
            words = []
    return Message(message.role, [*parts, *words, *calls], message.extra)
