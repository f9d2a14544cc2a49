"""The paths that Ollama clients call."""

from typing import NoReturn

from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.ollama import exchanges, models, shapes
from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import Exchange, Frontend, HttpRequest, HttpResponse, Route, json_response

# Clients turn features on by this.
API_VERSION = "0.24.0"


class Greeting(Exchange[None]):
    def __init__(self, http: HttpRequest) -> None:
        pass

    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        # Some clients look for these very words.
        return HttpResponse(b"Ollama is running", media_type="text/plain; charset=utf-8")


class Version(Greeting):
    def reply(self, answer: None, ctx: ReplyContext) -> HttpResponse:
        return json_response({"version": API_VERSION})


def refuse(http: HttpRequest) -> NoReturn:
    message = (
        "This is a Tolka gateway, which does not pull, push, create, copy or delete models. "
        "Do that on the Ollama behind it, and add a route if none matches. `ollama list` shows the models here."
    )
    raise GatewayError("forbidden", message, code="models_are_read_only")


def encode_error(error: GatewayError) -> HttpResponse:
    return json_response({"error": error.message}, error.status)


FRONTEND = Frontend(
    [
        Route("POST", "/api/chat", exchanges.chat, "Continue a conversation", shapes.ChatBody),
        Route("POST", "/api/generate", exchanges.generate, "Answer a prompt", shapes.GenerateBody),
        Route("POST", "/api/embed", exchanges.Embed, "Embed texts", shapes.EmbedBody),
        Route("POST", "/api/embeddings", exchanges.LegacyEmbed, "Embed one text", shapes.LegacyEmbedBody),
        Route("POST", "/api/show", models.Show, "Describe a model", shapes.ShowBody),
        Route("GET", "/api/ps", models.Running, "List the models in memory"),
        *(Route(method, "/api/tags", models.Tags, "List the models") for method in ("GET", "HEAD")),
        *(Route(method, "/", Greeting, "Say that the server is up", open=True) for method in ("GET", "HEAD")),
        *(Route(method, "/api/version", Version, "Give the API's version", open=True) for method in ("GET", "HEAD")),
        *(Route("POST", f"/api/{job}", refuse, "Refused") for job in ("pull", "push", "create", "copy", "blobs/{id}")),
        Route("DELETE", "/api/delete", refuse, "Refused"),
    ],
    encode_error,
)
