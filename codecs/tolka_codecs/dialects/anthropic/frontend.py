"""The paths that Anthropic's clients call."""

from tolka_codecs.dialects.anthropic.errors import encode_error
from tolka_codecs.dialects.anthropic.messages import CountTokens, Messages
from tolka_codecs.dialects.anthropic.models import ModelList, OneModel
from tolka_codecs.dialects.anthropic.shapes import MessagesBody
from tolka_codecs.protocols import Frontend, Route

FRONTEND = Frontend(
    [
        Route("POST", "/v1/messages", Messages, "Create a message", MessagesBody),
        Route("POST", "/v1/messages/count_tokens", CountTokens, "Count a message's input tokens", MessagesBody),
        Route("GET", "/v1/models", ModelList, "List the models", when_header="anthropic-version"),
        Route("GET", "/v1/models/{model:path}", OneModel, "Describe a model", when_header="anthropic-version"),
    ],
    encode_error,
)
