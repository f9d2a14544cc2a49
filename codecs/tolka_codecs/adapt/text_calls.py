"""Turns a reply that is nothing but calls to declared tools, left in the text, into real calls."""

import json
import re
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tolka_codecs.adapt.rewriter import Rewriter, read_json, text_of
from tolka_codecs.context import Context
from tolka_codecs.model import Delta, Event, PartEnd, PartStart, Text, ToolCall
from tolka_codecs.protocols import PARSE_ERRORS

# What models put around their calls, longer spellings first.
_OPENERS = ("<tool_call>", "<tools>", "<function_call>", "[TOOL_CALLS]", "<|python_tag|>", "```json", "```", "[")
_CLOSERS = ("</tool_call>", "</tools>", "</function_call>", "]", ",", ";")
_FIRST_CHARACTERS = {"{", *(opener[0] for opener in _OPENERS)}
_WRAPPING = re.compile(rf"(?:\s+|{'|'.join(map(re.escape, _OPENERS + _CLOSERS))})*+")
_FUNCTION = re.compile(r"<function=([^>\n]+)>(.*?)</function>", re.S)
_PARAMETER = re.compile(r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>\s*", re.S)
_MAX_OPENING_PIECES = 128
_scan = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode


class TextCalls(Rewriter):
    """Steps aside at the first character that no call could have, so prose is never held back."""

    _likely = False

    def __init__(self, ctx: Context, names: Collection[str]) -> None:
        self._ctx = ctx
        self._names = names
        self._held: list[Event] = []

    def start(self, event: PartStart) -> None:
        (self._held if self.open is Text else self.out).append(event)
        self.aside = self.open is ToolCall

    def delta(self, event: Delta) -> None:
        if self.open is not Text:
            super().delta(event)
            return
        self._held.append(event)
        if not self._likely:
            verdict = _opens_a_call(text_of(self._held), self._names)
            self._likely = bool(verdict)
            if verdict is False or (verdict is None and len(self._held) > _MAX_OPENING_PIECES):
                self.out += self._held
                self.aside = True

    def end(self, event: PartEnd) -> None:
        if self.open is not Text:
            super().end(event)
            return
        calls = _read_calls(text_of(self._held)) if self._likely else []
        if calls and all(name in self._names for name, _ in calls):
            self._ctx.notes.add("reply.tool_calls", "repaired", "calls that the model wrote as text became real calls")
            for index, (name, arguments) in enumerate(calls):
                self.whole(ToolCall(f"call_{self._ctx.id}_t{index}", name, ""), arguments)
        else:
            self.out += *self._held, event
        self.aside = True


def _opens_a_call(text: str, names: Collection[str]) -> bool | None:
    """`None` while it is too early to say."""
    text = text.lstrip()
    if text and text[0] not in _FIRST_CHARACTERS:
        return False
    head = "".join(text[:256].split())
    openings = ['{"arguments":', '{"parameters":', '{"type":"function"']
    openings += [form % name for name in names for form in ('{"name":"%s"', "<function=%s>")]
    while not head.startswith(tuple(openings)):
        if any(each.startswith(head) for each in (*_OPENERS, *openings)):
            return None
        if (opener := next(filter(head.startswith, _OPENERS), None)) is None:
            return False
        head = head.removeprefix(opener)
    return True


class _Written(Struct, forbid_unknown_fields=True):
    name: str
    arguments: Raw = Raw()
    parameters: Raw = Raw()
    type: Any = None
    id: Any = None


def _read_calls(text: str) -> list[tuple[str, str]]:
    """Names and arguments; none unless the whole text is calls."""
    calls, at = [], 0
    try:
        while (wrapping := _WRAPPING.match(text, at)) and (at := wrapping.end()) < len(text):
            if tagged := _FUNCTION.match(text, at):
                name, arguments, at = tagged[1], _tagged_arguments(tagged[2]), tagged.end()
            else:
                start, at = at, _scan(text, at)[1]
                call = msgspec.json.decode(text[start:at], type=_Written)
                name, arguments = call.name, str(call.arguments or call.parameters, "utf-8")
            if type(value := read_json(arguments)) is str:
                arguments, value = value, read_json(value)
            if type(value) is not dict:
                return []
            calls.append((name, arguments))
    except (*PARSE_ERRORS, ValueError):
        return []
    return calls


def _tagged_arguments(body: str) -> str:
    """Either JSON, or a tag for each argument, whose values are text until the schema says otherwise."""
    values, at = {}, 0
    while parameter := _PARAMETER.match(body, at):
        values[parameter[1]], at = parameter[2], parameter.end()
    return body.strip() if body[at:].strip() else msgspec.json.encode(values).decode()
