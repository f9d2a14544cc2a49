"""Embeddings, both ways."""

from typing import Any, Literal

import msgspec

from tolka_codecs.context import Context, ReplyContext
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.models import method_path, resource_name
from tolka_codecs.dialects.gemini.parts import DIALECT
from tolka_codecs.dialects.gemini.spelling import LenientParser
from tolka_codecs.model import Carried, EmbeddingRequest, Embeddings, Extra, Usage, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import present

MAX_BATCH = 100
_PURPOSES: dict[str, Literal["query", "document", "classification", "clustering", "similarity"]] = {
    "QUESTION_ANSWERING": "query",
    "FACT_VERIFICATION": "query",
    "CODE_RETRIEVAL_QUERY": "query",
    "RETRIEVAL_QUERY": "query",
    "RETRIEVAL_DOCUMENT": "document",
    "CLASSIFICATION": "classification",
    "CLUSTERING": "clustering",
    "SEMANTIC_SIMILARITY": "similarity",
}
_TASKS = {purpose: task for task, purpose in _PURPOSES.items()}

_parse_one = LenientParser(shapes.EmbedBody).request
_parse_batch = LenientParser(shapes.BatchEmbedBody).request


class Embed(Exchange[Embeddings]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = _decode_request([_parse_one(http.body)], http.params["model"])

    def reply(self, answer: Embeddings, ctx: ReplyContext) -> HttpResponse:
        return json_response({"embedding": {"values": answer.vectors[0]}, **_usage(answer)})


class BatchEmbed(Exchange[Embeddings]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse_batch(http.body)
        if body.rest:
            raise invalid(next(iter(body.rest))[:100], "a batch has only `requests`, and each holds its settings.")
        self.request = _decode_request(body.requests, http.params["model"])

    def reply(self, answer: Embeddings, ctx: ReplyContext) -> HttpResponse:
        return json_response({"embeddings": [{"values": vector} for vector in answer.vectors], **_usage(answer)})


def _usage(answer: Embeddings) -> dict[str, Any]:
    return {} if answer.usage.input is None else {"usageMetadata": {"promptTokenCount": answer.usage.input}}


def _decode_request(items: list[shapes.EmbedBody], model: str) -> EmbeddingRequest:
    first, texts = items[0], []
    # By text, since a provider may get the batch in several pieces.
    titles: dict[str, str | None] = {}
    for index, item in enumerate(items):
        if item.model and item.model.removeprefix("models/") != model:
            raise invalid(f"requests[{index}].model", "it must be the model in the path.")
        texts.append(text := _text(item.content))
        same = (item.task_type, item.output_dimensionality) == (first.task_type, first.output_dimensionality)
        if not same or item.rest != first.rest or titles.setdefault(text, item.title) != item.title:
            raise invalid(f"requests[{index}]", "its settings differ from an earlier one's. Send it in another batch.")
    fields, purpose = first.leftovers(), _PURPOSES.get((first.task_type or "").upper())
    if first.task_type:
        fields.append(Carried(("taskType",), first.task_type, "inert" if purpose else "hint"))
    if any(titles.values()):
        fields.append(Carried(("title",), titles))
    extra = Extra(DIALECT, tuple(fields))
    return EmbeddingRequest(model, texts, dimensions=first.output_dimensionality, purpose=purpose, extra=extra)


def _text(content: shapes.Content) -> str:
    texts = [part.text for part in content.parts or () if part.text is not None]
    if not any(texts) or len(texts) < len(content.parts or ()):
        raise invalid("content.parts", "expected text: nothing else can be embedded.")
    return "\n".join(texts)


class _Vector(msgspec.Struct, gc=False):
    values: list[float]


class _Counted(msgspec.Struct, rename="camel"):
    prompt_token_count: int | None = None


class _Batch(msgspec.Struct, rename="camel"):
    embeddings: list[_Vector]
    usage_metadata: _Counted | None = None


class EmbeddingBatches:
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        shared = present({"model": resource_name(ctx.model), "outputDimensionality": request.dimensions})
        titles = ctx.finish(shared, request.extra).pop("title", None)
        if request.purpose:
            shared.setdefault("taskType", _TASKS[request.purpose])
        items = [shared | {"content": {"parts": [{"text": text}]}} for text in request.texts]
        if titles:
            items = [present(item | {"title": titles[text]}) for item, text in zip(items, request.texts, strict=True)]
        return HttpRequest(method_path(ctx.model, "batchEmbedContents"), msgspec.json.encode({"requests": items}))

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings:
        batch = msgspec.json.decode(body, type=_Batch)
        tokens = batch.usage_metadata.prompt_token_count if batch.usage_metadata else None
        return Embeddings([vector.values for vector in batch.embeddings], Usage(tokens))
