"""Writes a conversation as Converse takes it."""

import re
from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects.arguments import arguments_object
from tolka_codecs.dialects.turns import PLACEHOLDER, alternate, is_blank
from tolka_codecs.model import (
    CacheMark,
    Foreign,
    Media,
    Message,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
    invalid,
)

Block = dict[str, Any]
_AT = "messages[].content[]"
_FILLER = {"text": PLACEHOLDER}
_IMAGES = {"image/png": "png", "image/jpeg": "jpeg", "image/gif": "gif", "image/webp": "webp"}
_DOCUMENTS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
    "text/plain": "txt",
}


def cache_point(mark: CacheMark, ctx: Context) -> Block:
    if mark.ttl == "1h" and "long_cache" in ctx.profile.traits:
        return {"cachePoint": {"type": "default", "ttl": "1h"}}
    if mark.ttl not in (None, "5m"):
        ctx.notes.add("cache_control.ttl", "changed", "the model's cache lasts five minutes")
    return {"cachePoint": {"type": "default"}}


class History:
    """Serves one request, in which each document needs a name of its own."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._documents = 0

    def instructions(self, messages: list[Message]) -> list[Block]:
        for message in messages:
            self._ctx.leave_out(message.extra, "system")
        parts = [part for message in messages for part in message.parts]
        if any(type(part) is Media for part in parts):
            raise self._ctx.unsupported("system", "its instructions can hold only text.")
        return self._blocks(parts)

    def turns(self, messages: list[Message]) -> list[Block]:
        nodes: list[Block] = []
        alone = "results_alone" in self._ctx.profile.traits
        for message in alternate(messages, self._ctx):
            if message.extra is not None:
                self._ctx.leave_out(message.extra, "messages[]")
            documents = self._documents
            # All that it held may have been left out, and the turns must still alternate.
            blocks = self._blocks(message.parts) or [_FILLER]
            if alone or self._documents > documents:
                nodes += self._apart(message.role, blocks, alone)
            else:
                nodes.append({"role": message.role, "content": blocks})
        return nodes

    def _apart(self, role: str, blocks: list[Block], alone: bool) -> list[Block]:
        """A document may not share a turn with results, and needs text in its own and before any cache point."""
        rest = next((at for at, block in enumerate(blocks) if not block.keys() & {"toolResult", "cachePoint"}), 0)
        nodes = []
        if rest and (alone or any("document" in block for block in blocks)):
            self._ctx.notes.add("messages", "emulated", "the model takes tool results only in a turn of their own")
            nodes = [{"role": role, "content": blocks[:rest]}, {"role": "assistant", "content": [_FILLER]}]
            blocks = blocks[rest:]
        has_text = any("text" in block for block in blocks)
        content = []
        for block, following in zip(blocks, [*blocks[1:], {}], strict=True):
            content.append(block)
            if "document" in block and ("cachePoint" in following or not has_text):
                content.append(_FILLER)
        return [*nodes, {"role": role, "content": content}]

    def _blocks(self, parts: list[Part]) -> list[Block]:
        blocks = []
        for part in parts:
            if (block := self._block(part)) is not None:
                blocks.append(block)
            mark = part.cache
            if type(part) is ToolResult:
                # A result has no room for a cache point inside it.
                for inner in part.parts:
                    mark = mark or inner.cache
            if mark is not None and blocks and not blocks[-1].keys() & {"cachePoint", "reasoningContent"}:
                blocks.append(cache_point(mark, self._ctx))
        return blocks

    def _block(self, part: Part) -> Block | None:
        if part.extra is not None:
            self._ctx.leave_out(part.extra, _AT)
        if type(part) is Text:
            return None if is_blank(part) else {"text": part.text}
        if type(part) is ToolCall:
            arguments = arguments_object(part.arguments, self._ctx.notes)
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": arguments}}
        if type(part) is ToolResult:
            return self._result(part)
        if type(part) is Reasoning:
            return self._reasoning(part)
        if type(part) is Media:
            return self._media(part)
        if type(part) is Refusal:
            return self._block(Text(part.text))
        assert type(part) is Foreign
        return part.raw if self._ctx.admit(part, _AT) else None

    def _result(self, result: ToolResult) -> Block:
        content = [block for part in result.parts if (block := self._block(part)) is not None]
        node = {"toolUseId": result.call_id, "content": content or [{"text": "(no output)"}]}
        if result.is_error and "result_status" in self._ctx.profile.traits:
            node["status"] = "error"
        elif result.is_error:
            self._ctx.notes.add(f"{_AT}.is_error", "emulated", "the result's text says so")
            node["content"] = [{"text": "Error:"}, *content]
        return {"toolResult": node}

    def _reasoning(self, part: Reasoning) -> Block | None:
        if (seal := part.seal) is None:
            self._ctx.notes.add("messages[].reasoning", "dropped", "the model takes back only reasoning that it signed")
            return None
        if not seal.redacted:
            return {"reasoningContent": {"reasoningText": {"text": part.text, "signature": seal.data}}}
        try:
            # msgspec writes bytes as base64.
            return {"reasoningContent": {"redactedContent": seal.data.encode("latin-1")}}
        except UnicodeError:
            raise invalid(f"{_AT}.data", "this is not redacted reasoning as the provider gave it.") from None

    def _media(self, media: Media) -> Block:
        if media.data is None:
            raise self._ctx.unsupported(_AT, "it takes a file only as data, not by address or id.")
        source = {"bytes": media.data}
        if media.mime in _IMAGES:
            return {"image": {"format": _IMAGES[media.mime], "source": source}}
        if media.mime not in _DOCUMENTS:
            raise self._ctx.unsupported(_AT, f"it takes no file of the type {media.mime[:100]}.")
        self._documents += 1
        words = re.findall(r"[A-Za-z0-9()\[\]-]+", (media.name or "")[:180]) or ["Document"]
        name = f"{' '.join(words)} ({self._documents})"
        return {"document": {"format": _DOCUMENTS[media.mime], "name": name, "source": source}}
