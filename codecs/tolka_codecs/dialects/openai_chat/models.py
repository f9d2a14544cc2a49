"""Answers `/v1/models`."""

from typing import Any

from tolka_codecs.context import ReplyContext
from tolka_codecs.model import ListModels, ModelInfo, ShowModel
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response


class ModelList(Exchange[list[ModelInfo]]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ListModels()

    def reply(self, answer: list[ModelInfo], ctx: ReplyContext) -> HttpResponse:
        return json_response({"object": "list", "data": [*map(_entry, answer)]})


class OneModel(Exchange[ModelInfo]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ShowModel(http.params["model"])

    def reply(self, answer: ModelInfo, ctx: ReplyContext) -> HttpResponse:
        return json_response(_entry(answer))


def _entry(model: ModelInfo) -> dict[str, Any]:
    entry = {"id": model.name, "object": "model", "created": model.created or 0, "owned_by": model.provider}
    if model.profile is not None:
        entry["capabilities"] = model.profile.capabilities
        if window := model.profile.context_window:
            # OpenAI has no such field. Clients look for OpenRouter's name or for vLLM's.
            entry |= {"context_length": window, "max_model_len": window}
    return entry
