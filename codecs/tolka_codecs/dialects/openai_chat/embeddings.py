"""Answers `/v1/embeddings`."""

import struct
from typing import Any

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.dialects.openai_chat.parts import DIALECT
from tolka_codecs.model import EmbeddingRequest, Embeddings, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response, unreadable
from tolka_codecs.wire import Parser, extra_of

_parse = Parser(shapes.EmbeddingBody).request


class Embed(Exchange[Embeddings]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse(http.body)
        items: list[Any] = [body.input] if isinstance(body.input, str) else body.input
        kinds = set(map(type, items))
        if len(kinds) != 1:
            raise invalid("input", "expected a text, or a list of one or more texts.")
        self.request = EmbeddingRequest(
            body.model,
            texts=items if str in kinds else [],
            token_ids=None if str in kinds else [items] if int in kinds else items,
            dimensions=body.dimensions,
            truncate=body.truncate,
            extra=extra_of(DIALECT, body.leftovers()),
        )
        self._base64 = body.encoding_format == "base64"

    def reply(self, answer: Embeddings, ctx: ReplyContext) -> HttpResponse:
        data = [
            # msgspec writes bytes as base64.
            {"object": "embedding", "index": index, "embedding": _float32(vector) if self._base64 else vector}
            for index, vector in enumerate(answer.vectors)
        ]
        usage = {"prompt_tokens": answer.usage.input or 0, "total_tokens": answer.usage.total}
        return json_response({"object": "list", "data": data, "model": ctx.model, "usage": usage})


def _float32(vector: list[float]) -> bytes:
    try:
        return struct.pack(f"<{len(vector)}f", *vector)
    except OverflowError as error:
        raise unreadable(error) from None
