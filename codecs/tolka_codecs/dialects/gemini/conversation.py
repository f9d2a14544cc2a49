"""Reads the `contents` that Gemini's clients send."""

from collections import defaultdict, deque

from tolka_codecs import seals
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.parts import DIALECT, MINTED, VENDOR, add_extra, decode_part
from tolka_codecs.model import Carried, Message, Part, Reasoning, Role, Text, ToolCall, ToolResult, invalid
from tolka_codecs.wire import extra_of

# Older clients give tool results a role of their own.
_ROLES: dict[str | None, Role] = {"model": "assistant"}
_ROLES |= dict.fromkeys(("user", "function", "tool", "", None), "user")
_OWNERS: dict[type, str] = {Reasoning: "assistant", ToolCall: "assistant", ToolResult: "user"}


def decode_instructions(content: shapes.Content | None) -> list[Message]:
    if content is None or not content.parts:
        return []
    parts = [*map(decode_part, content.parts)]
    if any(type(part) in _OWNERS for part in parts):
        raise invalid("systemInstruction", "it cannot hold thoughts, calls or their responses.")
    role = [Carried(("role",), content.role, "inert")] if content.role else []
    return [Message("system", parts, extra_of(DIALECT, content.leftovers() + role))]


def decode_contents(contents: list[shapes.Content]) -> list[Message]:
    messages: list[Message] = []
    calls = _Calls()
    previous = None
    for index, content in enumerate(contents):
        if (role := _ROLES.get(content.role)) is None:
            raise invalid(f"contents[{index}].role", "expected `user` or `model`.")
        parts = []
        for wire in content.parts or ():
            part = decode_part(wire)
            if _OWNERS.get(type(part), role) != role:
                raise invalid(
                    f"contents[{index}].role", "`model` sends thoughts and calls, and `user` their responses."
                )
            if type(part) is ToolCall:
                calls.add(part)
            elif type(part) is ToolResult:
                calls.answer(part, index)
            if wire.thought_signature:
                part.seal = seals.unwrap(wire.thought_signature, VENDOR).seal
            parts.append(part)
        if content.rest or content.role not in ("user", "model"):
            spelling = () if content.role else ("no_role",)
            messages.append(Message(role, parts, extra_of(DIALECT, content.leftovers(), spelling)))
        elif role == previous == "assistant":
            messages[-1].parts += parts
        else:
            messages.append(Message(role, parts))
        previous = role
    for message in messages:
        if message.role == "assistant" and _may_be_in_pieces(message.parts):
            message.parts = _joined(message.parts)
    return messages


class _Calls:
    """Pairs calls and responses. Ids are optional, so without them it is by name, in order."""

    __slots__ = ("_count", "_named", "_open")

    def __init__(self) -> None:
        self._count = 0
        self._named: dict[str, deque[str]] = defaultdict(deque)
        self._open: set[str] = set()

    def add(self, call: ToolCall) -> None:
        self._count += 1
        call.id = call.id or f"{MINTED}{self._count}"
        self._named[call.name].append(call.id)
        self._open.add(call.id)

    def answer(self, result: ToolResult, index: int) -> None:
        given = result.call_id
        waiting = self._named[result.name]
        while result.call_id not in self._open:
            if not waiting:
                problem = f"it has a response from `{result.name[:100]}`, but no call of that function awaits one."
                raise invalid(f"contents[{index}]", problem)
            result.call_id = waiting.popleft()
        self._open.remove(result.call_id)
        if not given and not result.call_id.startswith(MINTED):
            add_extra(result, [], "no_id")


def _may_be_in_pieces(parts: list[Part]) -> bool:
    return len(parts) > 2 or (len(parts) == 2 and type(parts[1]) is not ToolCall)


def _joined(parts: list[Part]) -> list[Part]:
    """Clients keep each frame of a stream as a part or a turn of its own. Other providers need the text whole again.

    A signature in an envelope came after its text, and signs all of it. Gemini's own must stay on their pieces.
    """
    joined: list[Part] = []
    growing: Text | Reasoning | None = None
    pieces: list[str] = []
    for part in parts:
        seal = part.seal
        words = part if isinstance(part, Text | Reasoning) and part.extra is None else None
        if words is not None and not words.text and seal is None:
            continue
        if growing and type(words) is type(growing) and (seal is None or not (seal.issuer == VENDOR or seal.redacted)):
            pieces.append(words.text if words else "")
            growing.seal = seal
            if seal is None:
                continue
        else:
            joined.append(part)
        if growing:
            growing.text = "".join(pieces)
        growing, pieces = (words, [words.text]) if words and seal is None else (None, [])
    if growing:
        growing.text = "".join(pieces)
    return joined
