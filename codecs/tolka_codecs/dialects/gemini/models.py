"""Models as resources: their names and paths, and the answers to listing and getting them."""

from typing import Any
from urllib.parse import quote

from tolka_codecs.context import ReplyContext
from tolka_codecs.model import ListModels, ModelInfo, Profile, ShowModel, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import present

VERSION = "v1beta"
MAX_PAGE = 1000
_USUAL_PAGE = 50


def resource_name(model: str) -> str:
    return f"models/{model.removeprefix('models/')}"


def method_path(model: str, method: str) -> str:
    """A caller can choose the name through a pattern, so it is quoted into one segment."""
    return f"/{VERSION}/models/{quote(model.removeprefix('models/'), safe='')}:{method}"


class ModelList(Exchange[list[ModelInfo]]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ListModels()
        self._size = min(_number(http, "pageSize", "page_size") or _USUAL_PAGE, MAX_PAGE)
        self._start = _number(http, "pageToken", "page_token")

    def reply(self, answer: list[ModelInfo], ctx: ReplyContext) -> HttpResponse:
        end = self._start + self._size
        models = [*map(_entry, answer[self._start : end])]
        return json_response(present({"models": models, "nextPageToken": str(end) if end < len(answer) else None}))


class OneModel(Exchange[ModelInfo]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ShowModel(http.params["model"])

    def reply(self, answer: ModelInfo, ctx: ReplyContext) -> HttpResponse:
        return json_response(_entry(answer))


def _number(http: HttpRequest, name: str, other_spelling: str) -> int:
    text = http.query.get(name) or http.query.get(other_spelling) or "0"
    if not text.isdecimal() or len(text) > 9:
        raise invalid(name, "expected a whole number.")
    return int(text)


def _entry(model: ModelInfo) -> dict[str, Any]:
    profile = model.profile or Profile()
    methods = ["generateContent", "countTokens"] * profile.chat
    methods += ["embedContent", "batchEmbedContents"] * profile.embeddings
    fields = {
        "name": f"models/{model.name}",
        "baseModelId": model.name,
        "version": "001",
        "displayName": model.name,
        "inputTokenLimit": profile.context_window,
        "outputTokenLimit": profile.max_output_tokens,
        "supportedGenerationMethods": methods,
        "thinking": profile.thinking,
    }
    return present(fields)
