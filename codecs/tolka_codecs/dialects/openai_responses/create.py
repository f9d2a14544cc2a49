"""Answers `POST /v1/responses`, and counts the tokens of such a request."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Raw

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_responses import history, shapes
from tolka_codecs.dialects.openai_responses.conversation import parse_item
from tolka_codecs.dialects.openai_responses.requests import decode_request, read_tools, repeat
from tolka_codecs.dialects.openai_responses.response import Response, ResponseStream
from tolka_codecs.model import CountRequest, Reply, Usage
from tolka_codecs.protocols import ChatExchange, Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import Parser

_parse = Parser(shapes.Body).request


class Create(ChatExchange):
    """It has a `request` once the stored items that it names have been supplied."""

    def __init__(self, http: HttpRequest) -> None:
        body = self._body = _parse(http.body)
        raws = body.input or []
        if isinstance(raws, str):
            raws = [Raw(msgspec.json.encode({"type": "message", "role": "user", "content": raws}))]
        self._items = [(raw, parse_item(raw, index)) for index, raw in enumerate(raws)]
        self._references = {
            index: f"item:{item.id}" for index, (_, item) in enumerate(self._items) if type(item) is shapes.Reference
        }
        self._chain = history.Chain(body.previous_response_id or None)
        self._response: Response | None = None
        if not (self._references or body.previous_response_id):
            self._decode(self._items)

    def wanted(self) -> Sequence[str]:
        return [*dict.fromkeys(self._references.values()), *self._chain.wanted()]

    def supply(self, records: Mapping[str, bytes]) -> None:
        history.check_size(sum(len(records.get(key, b"")) for key in self._references.values()))
        for index, key in self._references.items():
            if key not in records:
                raise history.not_stored("Item", key.removeprefix("item:"), "input")
            self._items[index] = Raw(records[key]), parse_item(Raw(records[key]), index)
        self._references = {}
        self._chain.supply(records)
        if not self._chain.wanted():
            earlier = [(raw, parse_item(raw, index)) for index, raw in enumerate(self._chain.items())]
            self._decode(earlier + self._items)

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        self._response = Response(ctx, self._settings, self._box.origins)
        return HttpResponse(self._response.whole(answer))

    def stream(self, ctx: ReplyContext) -> ResponseStream:
        stream = self._response = ResponseStream(ctx, self._settings, self._box.origins)
        return stream

    def records(self) -> Mapping[str, bytes | None]:
        response = self._response
        if self._body.store is False or response is None or response.body is None:
            return {}
        asked = [raw for raw, _ in self._items]
        return history.records_of(response.id, response.body, list(self._chain.turns), asked, response.items)

    def _decode(self, items: list[tuple[Raw, shapes.Item]]) -> None:
        body = self._body
        shared, tools = read_tools(body.tools)
        # The conversation may add tools.
        self._box = shared.copy()
        self.request = decode_request(body, items, self._box)
        self._settings = repeat(body, self.request, tools)


class CountInput(Exchange[Usage]):
    def __init__(self, http: HttpRequest) -> None:
        self._create = Create(http)
        self._adopt()

    def wanted(self) -> Sequence[str]:
        return self._create.wanted()

    def supply(self, records: Mapping[str, bytes]) -> None:
        self._create.supply(records)
        self._adopt()

    def reply(self, answer: Usage, ctx: ReplyContext) -> HttpResponse:
        return json_response({"object": "response.input_tokens", "input_tokens": answer.input})

    def _adopt(self) -> None:
        if not self.wanted():
            self.request = CountRequest(self._create.request)
