"""Amazon Bedrock's Converse API, and its embedding models."""

from tolka_codecs.dialects.bedrock.backend import BACKEND
from tolka_codecs.framing import eventstream
from tolka_codecs.protocols import Codec

BedrockCodec = Codec("bedrock", "2023-09-30", eventstream.MEDIA_TYPE, backend=BACKEND)
