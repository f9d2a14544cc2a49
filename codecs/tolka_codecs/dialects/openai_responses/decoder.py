"""Reads a provider's response, whole or as events.

Servers other than OpenAI leave out indexes and whole events, and end an item only after the next has begun.
"""

from collections.abc import Hashable
from typing import Any

import msgspec
from msgspec import Struct

from tolka_codecs.context import Context
from tolka_codecs.dialects.openai_chat.errors import classify
from tolka_codecs.dialects.openai_responses.conversation import WHOLE_ITEM
from tolka_codecs.dialects.openai_responses.parts import DIALECT, VENDOR, Node, WireUsage, decode_usage, encode_usage
from tolka_codecs.dialects.openai_responses.tools import Toolbox, custom_arguments, keeps_shapes
from tolka_codecs.framing.sse import SseFramer
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Extra,
    Foreign,
    ForeignFrame,
    GatewayError,
    Logprob,
    Reasoning,
    Refusal,
    Seal,
    Stop,
    StopReason,
    Text,
    ToolCall,
    Usage,
)
from tolka_codecs.protocols import Decoder
from tolka_codecs.wire import extra_of, present, shallow

_REASONS: dict[str, StopReason] = {"content_filter": "filtered", "max_output_tokens": "length"}
_CALLS = ("function_call", "custom_tool_call")
_THOUGHTS = {"response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta"}
_ENDS = {"response.completed", "response.incomplete", "response.failed"}
# Events that only repeat what others say.
_REDUNDANT = {"response.created", "response.queued", "response.in_progress", "keepalive", "ping"} | {
    f"response.{name}"
    for name in (
        *("content_part.added", "content_part.done", "output_text.done", "refusal.done"),
        *("reasoning_summary_part.added", "reasoning_summary_part.done", "reasoning_summary_text.done"),
        *("reasoning_text.done", "reasoning.done", "function_call_arguments.done", "custom_tool_call_input.done"),
    )
}
# Fields that the gateway words itself, or that belong to its own account with the provider.
_RESPONSE_FIELDS = {
    *("id", "object", "created_at", "completed_at", "status", "error", "incomplete_details", "model", "output"),
    *("output_text", "usage", "instructions", "previous_response_id", "tools", "tool_choice", "text", "store"),
    *("metadata", "background"),
}
_USAGE_FIELDS = encode_usage(Usage())


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    refusal: str = ""
    logprobs: list[Logprob] | None = None


class _Item(Struct, gc=False):
    """The fields of the kinds of item that the canonical model has."""

    type: str
    id: str | None = None
    role: Any = None
    status: Any = None
    content: list[_Block] | None = None
    summary: list[_Block] | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    arguments: str | None = None
    input: str | None = None


class _Reason(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[Node] | None = None
    usage: WireUsage | None = None
    error: Any = None
    incomplete_details: _Reason | None = None


class _Event(Struct, gc=False):
    type: str = "error"
    delta: Any = None
    output_index: int | None = None
    item_id: str | None = None
    content_index: int = 0
    summary_index: int = 0
    logprobs: list[Logprob] | None = None


class _Whole(Struct, gc=False):
    item: Node = {}
    response: Node = {}


_parse_event = msgspec.json.Decoder(_Event).decode
_parse_whole = msgspec.json.Decoder(_Whole).decode
_parse_object = msgspec.json.Decoder(Node).decode
_ITEM_FIELDS = set(_Item.__struct_fields__) - {"id"}


class ResponsesDecoder(Decoder[bytes]):
    def __init__(self, ctx: Context, request: ChatRequest) -> None:
        super().__init__(ctx, SseFramer())
        self._request = request
        # Items are known by their index or, without one, their id.
        self._announced: dict[Hashable, Node] = {}
        self._begun: set[Hashable] = set()
        self._ended: set[Hashable] = set()
        self._with_arguments: set[Hashable] = set()
        self._open: Hashable = None
        # The type and place of the last delta.
        self._last: tuple[Any, ...] = ()

    def frame(self, frame: bytes) -> None:
        if frame == b"[DONE]":
            return
        event = _parse_event(frame)
        kind, text = event.type, event.delta
        key = event.item_id if event.output_index is None else event.output_index
        if type(text) is str and (not text or self._delta(kind, key, text, event)):
            return
        if kind in ("response.output_item.added", "response.output_item.done"):
            item = _parse_whole(frame).item
            key = str(item.get("id") or item.get("call_id")) if key is None else key
            (self._added if kind.endswith("added") else self._done)(key, item)
        elif kind in _ENDS:
            self._finish(_parse_whole(frame).response, kind.removeprefix("response."))
        elif kind in ("error", "response.error"):
            fields = _parse_object(frame)
            raise classify(fields.get("error") or fields)
        elif kind not in _REDUNDANT:
            self.out.foreign(ForeignFrame(DIALECT, kind, shallow(_parse_object(frame))))

    def body(self, body: bytes) -> None:
        self._finish(_parse_object(body), None, body)

    def _delta(self, kind: str, key: Hashable, text: str, event: _Event) -> bool:
        out, place = self.out, (kind, key, event.content_index, event.summary_index)
        if kind == "response.output_text.delta":
            if place != self._last:
                self._begin(key, Text(""))
            out.text(text, 0, event.logprobs or None)
        elif kind in _THOUGHTS:
            if key not in self._begun or key != self._open:
                self._begin(key, Reasoning(""))
            elif place != self._last:
                out.reasoning("\n\n")
            out.reasoning(text)
        elif kind == "response.function_call_arguments.delta":
            self._arguments(key, text)
        elif kind == "response.custom_tool_call_input.delta":
            opening = "" if key in self._with_arguments else '{"input":"'
            self._arguments(key, opening + msgspec.json.encode(text)[1:-1].decode())
        elif kind == "response.refusal.delta":
            if place != self._last:
                self._begin(key, Refusal(""))
            out.refusal(text)
        else:
            return False
        self._last = place
        return True

    def _begin(self, key: Hashable, part: Text | Reasoning | Refusal) -> None:
        if key not in self._begun:
            part.extra = self._extra(self._announced.get(key, {}))
        self._begun.add(key)
        self._open = key
        self.out.open(part)

    def _arguments(self, key: Hashable, text: str) -> None:
        if text:
            self._with_arguments.add(key)
            self.out.arguments(key, text)

    def _added(self, key: Hashable, raw: Node) -> None:
        self._announced[key] = shallow(raw)
        if raw.get("type") in _CALLS:
            item = msgspec.convert(raw, _Item)
            box = Toolbox.holding(self._request.tools or [] if keeps_shapes(self.ctx) else [])
            name = box.flat_name(item.namespace, item.name)
            self.out.call(key, ToolCall(item.call_id or "", name, "", extra=self._extra(raw)))
            self._begun.add(key)
            self._open, self._last = key, ()
        elif raw.get("type") not in ("message", "reasoning"):
            self._close()
            self.out.foreign(ForeignFrame(DIALECT, "response.output_item.added", {"item": raw}))

    def _done(self, key: Hashable, raw: Node) -> None:
        raw = shallow(raw)
        kind = raw.get("type")
        self._ended.add(key)
        if kind not in ("message", "reasoning", *_CALLS):
            self._begun.add(key)
            self._close()
            return self.out.whole(Foreign(DIALECT, raw, extra=WHOLE_ITEM))
        item = msgspec.convert(raw, _Item)
        if kind in _CALLS:
            return self._end_call(key, item, raw)
        if key not in self._begun:
            self._begun.add(key)
            self._close()
            return self._whole_message(item, raw) if kind == "message" else self._whole_reasoning(item, raw)
        if key == self._open:
            self._amend(key, raw)
            return self._close(self._seal(item))
        if seal := self._seal(item):
            self._close()
            self.out.whole(Reasoning("", seal=seal))
        return None

    def _close(self, seal: Seal | None = None) -> None:
        self._open, self._last = None, ()
        self.out.close(0, seal)

    def _amend(self, key: Hashable, raw: Node) -> None:
        early = self._announced.get(key, {})
        late = {name: value for name, value in _unknown(raw, _ITEM_FIELDS).items() if early.get(name) != value}
        late.pop("id", None)
        if raw["type"] == "message" and any(blocks := [_block_rest(block) for block in raw.get("content") or ()]):
            late["content"] = blocks
        if late:
            late |= present({"call_id": raw.get("call_id")})
            self.out.foreign(ForeignFrame(DIALECT, "response.output_item.done", {"item": late}))

    def _end_call(self, key: Hashable, item: _Item, raw: Node) -> None:
        """The call stays open until the next part begins, since the calls behind it may still be streaming."""
        if key not in self._begun:
            self._added(key, raw)
        if key not in self._with_arguments:
            self._arguments(key, item.arguments or "" if item.input is None else custom_arguments(item.input))
        elif item.type == "custom_tool_call":
            self._arguments(key, '"}')
        self._amend(key, raw)

    def _whole_message(self, item: _Item, raw: Node) -> None:
        for position, (block, fields) in enumerate(zip(item.content or (), raw.get("content") or (), strict=True)):
            extra = self._extra({} if position else raw, _block_rest(fields))
            if block.type == "refusal":
                self.out.whole(Refusal(block.refusal, extra=extra))
            elif block.type not in ("output_text", "text"):
                self.out.whole(Foreign(DIALECT, fields, extra=extra))
            elif block.text:
                self.out.open(Text("", extra=extra))
                self.out.text(block.text, 0, block.logprobs or None)
        self._close()

    def _whole_reasoning(self, item: _Item, raw: Node) -> None:
        thoughts = (*(item.content or ()), *(item.summary or ()))
        text = "\n\n".join(dict.fromkeys(thought.text for thought in thoughts if thought.text))
        self.out.whole(Reasoning(text, seal=self._seal(item), extra=self._extra(raw)))

    def _extra(self, item: Node, block: Node | None = None) -> Extra | None:
        own = _unknown(item, _ITEM_FIELDS)
        if item.get("type") == "reasoning" and self.ctx.profile.issuer != VENDOR:
            # OpenAI would refuse another's id in a later turn. A seal keeps it for the provider that made it.
            own.pop("id", None)
        fields = [Carried((name,), value, "inert") for name, value in own.items()]
        fields += [Carried(("content", name), value, "inert") for name, value in (block or {}).items()]
        return extra_of(DIALECT, fields)

    def _seal(self, item: _Item) -> Seal | None:
        issuer = self.ctx.profile.issuer
        return Seal(issuer, item.encrypted_content, item_id=item.id) if issuer and item.encrypted_content else None

    def _finish(self, raw: Node, status: str | None, body: bytes | None = None) -> None:
        response = msgspec.convert(raw, _Response)
        status = status or response.status or ("completed" if response.output is not None else None)
        if response.usage:
            self.out.count(decode_usage(response.usage, _usage_extra(raw["usage"])))
        if response.error or status == "failed":
            raise classify(response.error or "The provider's response failed, and it gave no reason.")
        if status not in ("completed", "incomplete"):
            raise GatewayError("bad_upstream", f"The provider's response is not finished: its status is {status}.")
        # Ids may differ from those in the stream, so only an index shows which items it did not finish.
        if all(type(key) is int for key in self._begun):
            for index, item in enumerate(response.output or ()):
                if index not in self._ended:
                    self._done(index, item)
        self.out.stop(self._stop(response, status, "incomplete_details" in raw))
        fields = [Carried((name,), shallow(value)) for name, value in _unknown(raw, _RESPONSE_FIELDS).items()]
        self.out.end(body, extra_of(DIALECT, fields))

    def _stop(self, response: _Response, status: str, reports_cuts: bool) -> Stop:
        if status == "incomplete" or response.status == "incomplete":
            reason = response.incomplete_details.reason if response.incomplete_details else None
            # Whatever else ended it, the reply is cut short.
            return Stop(_REASONS.get(reason or "", "length"), reason)
        # llama.cpp calls a reply complete even if the limit cut it.
        limit = self._request.max_output_tokens
        cut = not reports_cuts and limit is not None and (self.out.usage.output or 0) >= limit
        return Stop("length" if cut else "end", status)


def _unknown(raw: Node, known: Any) -> Node:
    return {name: value for name, value in raw.items() if name not in known and value is not None}


def _block_rest(block: Node) -> Node:
    return {name: value for name, value in _unknown(block, _Block.__struct_fields__).items() if value != []}


def _usage_extra(usage: Node) -> Extra | None:
    fields = [Carried((name,), value) for name, value in _unknown(usage, _USAGE_FIELDS).items()]
    for group in ("input_tokens_details", "output_tokens_details"):
        details = _unknown(usage.get(group) or {}, _USAGE_FIELDS[group])
        fields += [Carried((group, name), value) for name, value in details.items()]
    return extra_of(DIALECT, fields)
