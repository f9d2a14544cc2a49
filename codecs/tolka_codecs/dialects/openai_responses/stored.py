"""Shows and deletes stored responses."""

from collections.abc import Mapping, Sequence

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_responses import history
from tolka_codecs.dialects.openai_responses.parts import Node, mint_id
from tolka_codecs.model import GatewayError, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import value_of

MAX_PAGE = 100


class Retrieve(Exchange[None]):
    # Any of these records will do.
    kinds: tuple[str, ...] = ("response",)

    def __init__(self, http: HttpRequest) -> None:
        if http.query.get("stream", "").lower() == "true":
            raise GatewayError("unsupported", "A stored response cannot be streamed again.", param="stream")
        self.id = http.params["response_id"]
        self.body = b""

    def wanted(self) -> Sequence[str]:
        return () if self.body else [f"{kind}:{self.id}" for kind in self.kinds]

    def supply(self, records: Mapping[str, bytes]) -> None:
        self.body = next(iter(records.values()), b"")
        if not self.body:
            raise history.not_stored("Response", self.id, "response_id")

    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        return HttpResponse(self.body)


class Delete(Retrieve):
    # A chain that is still in use keeps its turns for longer than their responses.
    kinds = ("response", "turn")

    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        return json_response({"id": self.id, "object": "response", "deleted": True})

    def records(self) -> Mapping[str, bytes | None]:
        return dict.fromkeys(history.keys_of(self.id, self.body))


class InputItems(Exchange[None]):
    """All that the model was given, earlier turns included."""

    def __init__(self, http: HttpRequest) -> None:
        limit, self._order = http.query.get("limit", "20"), http.query.get("order", "desc")
        if not (limit.isdecimal() and len(limit) < 4 and 1 <= int(limit) <= MAX_PAGE):
            raise invalid("limit", f"expected a number from 1 to {MAX_PAGE}.")
        if self._order not in ("asc", "desc"):
            raise invalid("order", "expected `asc` or `desc`.")
        self._limit, self._after = int(limit), http.query.get("after")
        self._id = http.params["response_id"]
        self._chain = history.Chain(self._id)

    def wanted(self) -> Sequence[str]:
        return self._chain.wanted()

    def supply(self, records: Mapping[str, bytes]) -> None:
        if not (records or self._chain.turns):
            raise history.not_stored("Response", self._id, "response_id")
        self._chain.supply(records)

    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        self._chain.turns[self._id].output = []
        raws = self._chain.items()
        items = [self._listed(value_of(raw, "input"), number) for number, raw in enumerate(raws)]
        if self._order == "desc":
            items.reverse()
        if self._after is not None:
            ids = [item["id"] for item in items]
            if self._after not in ids:
                raise invalid("after", "this response has no input item with that id.")
            items = items[ids.index(self._after) + 1 :]
        page = items[: self._limit]
        ends = {"first_id": page[0]["id"] if page else None, "last_id": page[-1]["id"] if page else None}
        return json_response({"object": "list", "data": page, **ends, "has_more": len(items) > len(page)})

    def _listed(self, item: Node, number: int) -> Node:
        """Input may leave out what a listed item must have."""
        item["type"] = item.get("type") or "message"
        item["id"] = item.get("id") or mint_id("in", self._id.removeprefix("resp_"), number)
        item["status"] = item.get("status") or "completed"
        if item["type"] == "message" and isinstance(text := item.get("content"), str):
            said = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
            item["content"] = [said if item["role"] == "assistant" else {"type": "input_text", "text": text}]
        return item
