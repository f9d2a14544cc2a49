"""Anthropic's Messages API."""

from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

AnthropicCodec = Codec("anthropic", "2023-06-01", sse.MEDIA_TYPE)
