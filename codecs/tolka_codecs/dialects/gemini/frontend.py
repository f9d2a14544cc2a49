"""The paths that Gemini's clients call."""

from tolka_codecs.dialects.gemini.embeddings import BatchEmbed, Embed
from tolka_codecs.dialects.gemini.errors import encode_error
from tolka_codecs.dialects.gemini.generate import CountTokens, Generate, StreamGenerate
from tolka_codecs.dialects.gemini.models import ModelList, OneModel
from tolka_codecs.dialects.gemini.shapes import BatchEmbedBody, CountBody, EmbedBody, GenerateBody
from tolka_codecs.protocols import Frontend, Route


def _routes(models: str, when_header: str | None = None) -> list[Route]:
    model = models + "/{model:path}"
    return [
        Route("POST", f"{model}:generateContent", Generate, "Generate content", GenerateBody),
        Route("POST", f"{model}:streamGenerateContent", StreamGenerate, "Stream content", GenerateBody),
        Route("POST", f"{model}:countTokens", CountTokens, "Count input tokens", CountBody),
        Route("POST", f"{model}:embedContent", Embed, "Embed a text", EmbedBody),
        Route("POST", f"{model}:batchEmbedContents", BatchEmbed, "Embed several texts", BatchEmbedBody),
        Route("GET", models, ModelList, "List the models", when_header=when_header),
        Route("GET", model, OneModel, "Describe a model", when_header=when_header),
    ]


FRONTEND = Frontend([*_routes("/v1beta/models"), *_routes("/v1/models", "x-goog-api-key")], encode_error)
