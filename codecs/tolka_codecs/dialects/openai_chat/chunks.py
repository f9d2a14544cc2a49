"""The frame of a stream of chunks, which chat and text completions share."""

from abc import ABC, abstractmethod
from typing import Any

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.openai_chat.errors import error_object
from tolka_codecs.dialects.openai_chat.parts import DIALECT, encode_usage
from tolka_codecs.framing import sse
from tolka_codecs.model import End, GatewayError, Stopped


def envelope(ctx: ReplyContext, prefix: str, kind: str) -> dict[str, Any]:
    return {"id": f"{prefix}-{ctx.id}", "object": kind, "created": int(ctx.created), "model": ctx.model}


class ChunkEncoder(ABC):
    """Finish reasons wait for the end, so that a stream that fails late never shows one."""

    media_type = sse.MEDIA_TYPE

    def __init__(self, ctx: ReplyContext, head: dict[str, Any], with_usage: bool) -> None:
        self.ctx = ctx
        self.stops: list[Stopped] = []
        self._head = head
        self._with_usage = with_usage

    @abstractmethod
    def last_choice(self, stopped: Stopped) -> dict[str, Any]: ...

    def chunk(self, choice: dict[str, Any]) -> bytes:
        return sse.frame({**self._head, "choices": [choice]})

    def end(self, end: End) -> bytes:
        chunks = [
            {**self._head, "choices": [merge(self.last_choice(stopped), stopped.extra, DIALECT)]}
            for stopped in self.stops
        ]
        if self._with_usage:
            chunks.append({**self._head, "choices": [], "usage": encode_usage(end.usage)})
        self.ctx.with_trailer(merge(chunks[-1], end.extra, DIALECT))
        return b"".join(map(sse.frame, chunks)) + b"data: [DONE]\n\n"

    def fail(self, error: GatewayError) -> bytes:
        return sse.frame(self.ctx.with_trailer({"error": error_object(error)}))
