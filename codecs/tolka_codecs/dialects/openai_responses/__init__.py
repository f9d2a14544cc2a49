"""OpenAI's Responses API."""

from tolka_codecs.dialects.openai_responses.backend import BACKEND
from tolka_codecs.dialects.openai_responses.frontend import FRONTEND
from tolka_codecs.dialects.openai_responses.parts import DIALECT
from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

OpenAIResponsesCodec = Codec(DIALECT, "v1", sse.MEDIA_TYPE, FRONTEND, BACKEND)
