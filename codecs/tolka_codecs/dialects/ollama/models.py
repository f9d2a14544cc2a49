"""Answers `/api/tags`, `/api/ps` and `/api/show`, for the models of any provider."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.ollama import shapes
from tolka_codecs.dialects.ollama.parts import DIALECT
from tolka_codecs.model import ListModels, ModelInfo, ShowModel, invalid
from tolka_codecs.protocols import Exchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import Parser

_parse_show = Parser(shapes.ShowBody).request
# Go's zero time, which the `ollama` command shows as "Never".
_NO_TIME = "0001-01-01T00:00:00Z"
_SHOWN = ("license", "modelfile", "parameters", "template", "details", "capabilities", "modified_at")


class Tags(Exchange[list[ModelInfo]]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ListModels()

    def reply(self, answer: list[ModelInfo], ctx: ReplyContext) -> HttpResponse:
        return json_response({"models": [*map(_entry, answer)]})


class Running(Exchange[list[ModelInfo]]):
    def __init__(self, http: HttpRequest) -> None:
        self.request = ListModels(loaded_only=True)

    def reply(self, answer: list[ModelInfo], ctx: ReplyContext) -> HttpResponse:
        unknown = {"expires_at": _NO_TIME, "size_vram": 0, "context_length": 0}
        return json_response({"models": [unknown | _entry(model) for model in answer]})


class Show(Exchange[ModelInfo]):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse_show(http.body)
        if not (name := body.model or body.name):
            raise invalid("model", "expected the name of a model.")
        self.request = ShowModel(name)
        self._verbose = body.verbose

    def reply(self, answer: ModelInfo, ctx: ReplyContext) -> HttpResponse:
        if self._verbose:
            ctx.notes.add("verbose", "dropped", "only Ollama itself lists a model's vocabulary and tensors")
        entry = _entry(answer)
        facts = {"general.architecture": entry["details"]["family"], **entry.get("model_info", {})}
        if profile := answer.profile:
            # Clients size their prompts by this, so it is the window that they can have and not the trained one.
            sizes = {"context_length": profile.context_window, "embedding_length": profile.embedding_width}
            facts |= {f"{facts['general.architecture']}.{name}": size for name, size in sizes.items() if size}
        return json_response({name: entry.get(name, "") for name in _SHOWN} | {"model_info": facts})


def _entry(model: ModelInfo) -> dict[str, Any]:
    """What a real Ollama said of the model, and for any other the fields that clients cannot do without."""
    entry: dict[str, Any] = {
        "modified_at": datetime.fromtimestamp(model.created, UTC) if model.created else _NO_TIME,
        "size": 0,
        "digest": hashlib.sha256(f"{model.provider}/{model.name}".encode()).hexdigest(),
        **merge({"name": model.name, "model": model.name}, model.extra, DIALECT),
    }
    blank = dict.fromkeys(("parent_model", "format", "parameter_size", "quantization_level"), "")
    details = {**blank, "family": model.provider, **entry.get("details", {})}
    entry["details"] = {"families": [details["family"]], **details}
    if model.profile is not None:
        # To an Ollama client, `embedding` marks a model that cannot chat.
        hidden = ("embedding", "rerank") if model.profile.chat else ()
        entry["capabilities"] = [name for name in model.profile.capabilities if name not in hidden]
    return entry
