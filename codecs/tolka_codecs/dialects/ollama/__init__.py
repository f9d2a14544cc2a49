"""Ollama's native API."""

from tolka_codecs.dialects.ollama.backend import BACKEND
from tolka_codecs.dialects.ollama.frontend import API_VERSION, FRONTEND
from tolka_codecs.dialects.ollama.parts import DIALECT
from tolka_codecs.framing import ndjson
from tolka_codecs.protocols import Codec

OllamaCodec = Codec(DIALECT, API_VERSION, ndjson.MEDIA_TYPE, FRONTEND, BACKEND)
