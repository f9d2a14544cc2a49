"""Cohere's rerank in both directions and, towards Cohere, its embeddings and chat."""

from tolka_codecs.dialects.cohere.backend import BACKEND
from tolka_codecs.dialects.cohere.frontend import DIALECT, FRONTEND
from tolka_codecs.protocols import Codec

CohereCodec = Codec(DIALECT, "v2", None, FRONTEND, BACKEND)
