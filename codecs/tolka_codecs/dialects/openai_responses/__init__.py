"""OpenAI's Responses API."""

from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

OpenAIResponsesCodec = Codec("openai-responses", "v1", sse.MEDIA_TYPE)
