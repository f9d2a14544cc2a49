"""Google's Gemini API."""

from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

GeminiCodec = Codec("gemini", "v1beta", sse.MEDIA_TYPE)
