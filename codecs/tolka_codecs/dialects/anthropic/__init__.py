"""Anthropic's Messages API."""

from tolka_codecs.dialects.anthropic.backend import BACKEND, VERSION
from tolka_codecs.dialects.anthropic.frontend import FRONTEND
from tolka_codecs.dialects.anthropic.parts import DIALECT
from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

AnthropicCodec = Codec(DIALECT, VERSION, sse.MEDIA_TYPE, FRONTEND, BACKEND)
