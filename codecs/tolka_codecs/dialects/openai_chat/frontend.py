"""The paths that OpenAI clients call."""

from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.dialects.openai_chat.chat import Chat
from tolka_codecs.dialects.openai_chat.completions import TextCompletion
from tolka_codecs.dialects.openai_chat.embeddings import Embed
from tolka_codecs.dialects.openai_chat.errors import encode_error
from tolka_codecs.dialects.openai_chat.models import ModelList, OneModel
from tolka_codecs.protocols import Frontend, Route

FRONTEND = Frontend(
    [
        Route("POST", "/v1/chat/completions", Chat, "Create a chat completion", shapes.ChatBody),
        Route("POST", "/v1/completions", TextCompletion, "Continue a text", shapes.CompletionBody),
        Route("POST", "/v1/embeddings", Embed, "Embed texts", shapes.EmbeddingBody),
        Route("GET", "/v1/models", ModelList, "List the models"),
        Route("GET", "/v1/models/{model:path}", OneModel, "Describe a model"),
    ],
    encode_error,
)
