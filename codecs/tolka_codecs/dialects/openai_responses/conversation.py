"""Reads a list of items as messages.

The assistant's neighbouring items become one message, since most dialects want a turn's reasoning, text and calls
together. So each of its parts has the extras of a whole item, with those of its block under `content`.
"""

from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs import seals
from tolka_codecs.dialects.openai_responses import shapes
from tolka_codecs.dialects.openai_responses.parts import DIALECT, VENDOR, Content, carry_id, decode_block
from tolka_codecs.dialects.openai_responses.tools import Toolbox, custom_arguments
from tolka_codecs.model import (
    Carried,
    Extra,
    Foreign,
    Message,
    Part,
    Reasoning,
    Seal,
    Text,
    ToolCall,
    ToolResult,
    invalid,
)
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.wire import Carry, Parser, Unknown, check_depth, extra_of

# Stands for a call's id, as the owner of a seal that belongs to the text before it.
TEXT_OWNER = "$text"
WHOLE_ITEM = Extra(DIALECT, spelling=frozenset({"item"}))
_INERT = Carry(inert=(...,))
_IN_LIST = Extra(DIALECT, spelling=frozenset({"list"}))
# What a provider did by itself. Another can go on without it, but not without any other item.
_DISPENSABLE = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
    | {"mcp_call", "mcp_list_tools", "tool_search_call", "tool_search_output"}
)

_decode_tagged = msgspec.json.Decoder(shapes.Item).decode
_decode_message = msgspec.json.Decoder(shapes.MessageItem).decode
_parse_item = Parser[shapes.Item](shapes.Item).request  # type: ignore[arg-type]


def parse_item(raw: Raw, index: int) -> shapes.Item:
    try:
        try:
            item: shapes.Item = _decode_tagged(raw)
        except msgspec.ValidationError:
            item = _decode_message(raw)
    except PARSE_ERRORS:
        return _parse_item(_tagged(raw), f"input[{index}]")
    return item


def _tagged(raw: Raw) -> Raw | bytes:
    try:
        fields = msgspec.json.decode(raw, type=dict[str, Raw])
    except PARSE_ERRORS:
        return raw
    if bytes(fields.get("type", b"null")) != b"null":
        return raw
    kind = "item_reference" if fields.keys() - {"type"} == {"id"} else "message"
    return msgspec.json.encode(fields | {"type": kind})


class Conversation:
    __slots__ = ("_box", "_calls", "_last_said", "_seals", "added_tools", "messages", "sealed")

    def __init__(self, box: Toolbox, messages: list[Message]) -> None:
        self._box = box
        self.messages = messages
        # Each `additional_tools` item, after so many messages.
        self.added_tools: list[tuple[int, Raw]] = []
        self.sealed = False
        # The name of each call so far, and the seals that came for calls, by id.
        self._calls: dict[str, str] = {}
        self._seals: dict[str, Seal] = {}
        self._last_said: Content | None = None

    def read(self, items: list[tuple[Raw, shapes.Item]]) -> None:
        for index, (raw, item) in enumerate(items):
            if type(item) is shapes.MessageItem:
                self._message(item, index)
            elif isinstance(item, shapes.FunctionOutput):
                self.messages.append(Message("user", [self._result(item, index)]))
            elif isinstance(item, shapes.FunctionCall | shapes.CustomCall):
                self._turn().append(self._call(item))
            elif type(item) is shapes.ReasoningItem:
                self._reasoning(item)
            elif type(item) is shapes.AdditionalTools:
                check_depth(bytes(raw), f"input[{index}]")
                self._box.add(item.tools, f"input[{index}].tools", ("added",))
                self.added_tools.append((len(self.messages), raw))
            elif isinstance(item, Unknown):
                fields = item.raw
                self._turn().append(Foreign(DIALECT, fields, fields["type"] not in _DISPENSABLE, extra=WHOLE_ITEM))
        if self._seals:
            for message in self.messages:
                message.parts = seals.return_to_owners(message.parts, self._seals)

    def _turn(self) -> list[Part]:
        messages = self.messages
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant", []))
        return messages[-1].parts

    def _message(self, item: shapes.MessageItem, index: int) -> None:
        fields = _leftovers(item) if item.phase or _marked(item) else []
        content = item.content
        if item.role == "assistant":
            return self._said(content, fields, index)
        if content is None:
            raise invalid(f"input[{index}].content", f"a {item.role} message needs content.")
        spelling = {"developer": item.role == "developer", "list": type(content) is list}
        extra = extra_of(DIALECT, fields, filter(spelling.get, spelling))
        parts: list[Any] = _content(content, f"input[{index}].content")
        return self.messages.append(Message("user" if item.role == "user" else "system", parts, extra))

    def _said(self, content: str | list[shapes.Block] | None, fields: list[Carried], index: int) -> None:
        if isinstance(content, str):
            if content:
                self._say(Text(content, extra=extra_of(DIALECT, fields)))
            return
        for position, block in enumerate(content or ()):
            own = [] if isinstance(block, Unknown) else block.leftovers("content")
            part = decode_block(block, f"input[{index}].content")
            if position:
                part.extra = extra_of(DIALECT, own, ("continues",))
            else:
                part.extra = extra_of(DIALECT, fields + own, ("list",)) if fields or own else _IN_LIST
            self._say(part)

    def _say(self, part: Content) -> None:
        self._turn().append(part)
        self._last_said = part

    def _call(self, item: shapes.FunctionCall | shapes.CustomCall) -> ToolCall:
        name = self._calls[item.call_id] = self._box.flat_name(item.namespace, item.name)
        if type(item) is shapes.FunctionCall and not (item.namespace or item.caller or _marked(item)):
            return ToolCall(item.call_id, name, item.arguments or "{}")
        fields, custom = _leftovers(item), isinstance(item, shapes.CustomCall)
        if item.namespace:
            fields += Carried(("name",), item.name, "inert"), Carried(("namespace",), item.namespace, "inert")
        arguments = custom_arguments(item.input) if isinstance(item, shapes.CustomCall) else item.arguments or "{}"
        return ToolCall(item.call_id, name, arguments, extra=extra_of(DIALECT, fields, ("custom",) if custom else ()))

    def _result(self, item: shapes.FunctionOutput, index: int) -> ToolResult:
        name, output = self._calls.get(item.call_id, ""), item.output
        plain = type(item) is shapes.FunctionOutput and type(output) is str
        if plain and not (item.name or item.namespace or item.caller or _marked(item)):
            return ToolResult(item.call_id, name, [Text(str(output))])
        if type(output) is list and any(type(block) is shapes.RefusalBlock for block in output):
            raise invalid(f"input[{index}].output", "a tool's output cannot hold a refusal.")
        spelling = {"custom": type(item) is shapes.CustomOutput, "list": type(output) is list}
        extra = extra_of(DIALECT, _leftovers(item), filter(spelling.get, spelling))
        parts: list[Any] = _content(output, f"input[{index}].output")
        return ToolResult(item.call_id, name, parts, extra=extra)

    def _reasoning(self, item: shapes.ReasoningItem) -> None:
        envelope = seals.unwrap(item.encrypted_content, VENDOR)
        seal = envelope.seal
        self.sealed |= seal is not None
        if seal is not None and envelope.owner == TEXT_OWNER:
            if self._last_said is not None:
                self._last_said.seal = seal
            return
        if seal is not None and envelope.owner is not None:
            self._seals[envelope.owner] = seal
            return
        text = "\n\n".join(thought.text for thought in item.content or item.summary or ())
        # The id of a sealed item goes only where the seal goes.
        fields = item.leftovers() if seal else _leftovers(item)
        if seal is not None and seal.item_id is None and seal.issuer == VENDOR:
            seal = msgspec.structs.replace(seal, item_id=item.id)
        # A provider gets its own item back as it was.
        if carry_id(item.id):
            for key, thoughts in (("summary", item.summary), ("content", item.content)):
                if thoughts is not None:
                    nodes = [{"type": each.type, "text": each.text} | (each.rest or {}) for each in thoughts]
                    fields.append(_INERT.carry((key,), nodes))
        if text or seal or carry_id(item.id):
            self._turn().append(Reasoning(text, seal=seal, extra=extra_of(DIALECT, fields)))


def _marked(item: shapes.Identified) -> bool:
    """Agents send hundreds of plain items, so those skip the search for leftovers."""
    return bool(item.id or item.status or item.passthrough or item.rest)


def _leftovers(item: shapes.Identified) -> list[Carried]:
    return carry_id(item.id) + item.leftovers()


def _content(content: str | list[shapes.Block], at: str) -> list[Content]:
    if isinstance(content, str):
        return [Text(content)]
    parts = [decode_block(block, at) for block in content]
    for block, part in zip(content, parts, strict=True):
        if type(block) is shapes.ImageBlock:
            part.extra = extra_of(DIALECT, block.leftovers(), ("as given",))
        elif not isinstance(block, Unknown):
            part.extra = extra_of(DIALECT, block.leftovers())
    return parts
