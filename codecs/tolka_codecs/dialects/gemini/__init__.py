"""Google's Gemini API."""

from tolka_codecs.dialects.gemini.backend import BACKEND
from tolka_codecs.dialects.gemini.frontend import FRONTEND
from tolka_codecs.dialects.gemini.models import VERSION
from tolka_codecs.dialects.gemini.parts import DIALECT
from tolka_codecs.framing import sse
from tolka_codecs.protocols import Codec

GeminiCodec = Codec(DIALECT, VERSION, sse.MEDIA_TYPE, FRONTEND, BACKEND)
