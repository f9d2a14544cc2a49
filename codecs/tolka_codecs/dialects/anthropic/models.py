"""Answers `/v1/models` for callers that send `anthropic-version`."""

from datetime import UTC, datetime
from typing import Any

from tolka_codecs.context import ReplyContext
from tolka_codecs.model import ListModels, ModelInfo, ShowModel, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response

MAX_PAGE = 1000


class ModelList(Exchange[list[ModelInfo]]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ListModels()
        self._query = http.query
        limit = http.query.get("limit", "20")
        self._limit = int(limit) if limit.isdecimal() and len(limit) < 9 else 0
        if not 1 <= self._limit <= MAX_PAGE:
            raise invalid("limit", f"expected a number from 1 to {MAX_PAGE}.")

    def reply(self, answer: list[ModelInfo], ctx: ReplyContext) -> HttpResponse:
        after, before = (self._position(answer, cursor) for cursor in ("after_id", "before_id"))
        within = answer[0 if after is None else after + 1 : before]
        page = within[: self._limit] if before is None else within[-self._limit :]
        first, last = (page[0].name, page[-1].name) if page else (None, None)
        more = len(page) < len(within)
        return json_response({"data": [*map(_entry, page)], "has_more": more, "first_id": first, "last_id": last})

    def _position(self, models: list[ModelInfo], cursor: str) -> int | None:
        if (name := self._query.get(cursor)) is None:
            return None
        names = [model.name for model in models]
        if name not in names:
            raise invalid(cursor, "no model in the list has this id.")
        return names.index(name)


class OneModel(Exchange[ModelInfo]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ShowModel(http.params["model"])

    def reply(self, answer: ModelInfo, ctx: ReplyContext) -> HttpResponse:
        return json_response(_entry(answer))


def _entry(model: ModelInfo) -> dict[str, Any]:
    return {
        "type": "model",
        "id": model.name,
        "display_name": model.name,
        "created_at": datetime.fromtimestamp(model.created or 0, UTC),
        "lifecycle": "active",
        "max_input_tokens": model.profile and model.profile.context_window,
        "max_tokens": model.profile and model.profile.max_output_tokens,
    }
