"""OpenAI's chat completions, text completions, embeddings and models."""

from tolka_codecs.dialects.openai_chat.backend import BACKEND
from tolka_codecs.dialects.openai_chat.frontend import FRONTEND
from tolka_codecs.dialects.openai_chat.parts import DIALECT
from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

OpenAIChatCodec = Codec(DIALECT, "v1", sse.MEDIA_TYPE, FRONTEND, BACKEND)
