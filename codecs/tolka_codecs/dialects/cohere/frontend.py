"""Answers `/v1/rerank` and `/v2/rerank`. Each takes the fields of both, as clients made for other servers mix them."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.model import GatewayError, Ranking, RerankRequest, invalid
from tolka_codecs.protocols import Exchange, Frontend, HttpRequest, HttpResponse, Route, json_response
from tolka_codecs.wire import Carry, Hint, Parser, Positive, Wire, check_nesting, extra_of

DIALECT = "cohere"
MAX_RANK_FIELDS = 64
# Among a ranking's extras: by a document's index, what Cohere said of it beyond its score.
DETAILS = ("results",)


class RerankBody(Wire):
    model: str
    query: Annotated[str, Meta(min_length=1)]
    documents: list[str | dict[str, Any]]
    top_n: Positive | None = None
    rank_fields: Annotated[list[str], Meta(max_length=MAX_RANK_FIELDS)] | None = None
    return_documents: bool | None = None
    # Not Cohere's: lets a provider rank only the beginning of a document that is too long.
    truncate: bool | None = None
    max_tokens_per_doc: Hint = None
    max_chunks_per_doc: Hint = None
    priority: Annotated[Any, Carry(inert=(0,))] = None


_parse = Parser(RerankBody).request


class Rerank(Exchange[Ranking]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse(http.body)
        fields = [*dict.fromkeys(body.rank_fields or ["text"])]
        texts = [each if isinstance(each, str) else _text(each, fields, at) for at, each in enumerate(body.documents)]
        truncate = True if body.truncate is None and body.max_tokens_per_doc else body.truncate
        extra = extra_of(DIALECT, body.leftovers())
        self.request = RerankRequest(body.model, body.query, texts, body.top_n, truncate, extra)
        self._echoed = body.documents if body.return_documents else None
        self._version = "1" if "/v1/" in http.path else "2"

    def reply(self, answer: Ranking, ctx: ReplyContext) -> HttpResponse:
        own = answer.extra.fields if answer.extra and answer.extra.dialect == DIALECT else ()
        details: dict[int, Any] = next((carried.value for carried in own if carried.path == DETAILS), {})
        results = [self._result(index, score, details) for index, score in answer.scores]
        meta: dict[str, Any] = {"api_version": {"version": self._version}}
        if answer.usage.input is not None:
            meta["tokens"] = {"input_tokens": answer.usage.input}
        return json_response(merge({"id": ctx.id, "results": results, "meta": meta}, answer.extra, DIALECT))

    def _result(self, index: int, score: float, details: dict[int, dict[str, Any]]) -> dict[str, Any]:
        result = {"index": index, "relevance_score": score, **details.get(index, {})}
        if self._echoed is not None:
            document = self._echoed[index]
            result["document"] = {"text": document} if isinstance(document, str) else document
        return result


def _text(document: dict[str, Any], fields: list[str], index: int) -> str:
    """Several fields become lines of `name: value`, the form that Cohere recommends for structured data."""
    at = f"documents[{index}]"
    check_nesting(document, at)
    values = {
        name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name in fields
        if (value := document.get(name)) is not None
    }
    if not values:
        raise invalid(at, "an object needs `text`, or one of the `rank_fields` if those are given.")
    return values[fields[0]] if len(fields) == 1 else "\n".join(f"{name}: {text}" for name, text in values.items())


def encode_error(error: GatewayError) -> HttpResponse:
    return json_response({"message": error.message, "code": error.code}, error.status)


FRONTEND = Frontend(
    [Route("POST", f"/{version}/rerank", Rerank, "Rank documents for a query", RerankBody) for version in ("v1", "v2")],
    encode_error,
)
