"""Voyage's embeddings and rerank."""

from tolka_codecs.dialects.voyage.backend import BACKEND
from tolka_codecs.protocols import Codec

VoyageCodec = Codec("voyage", "v1", None, backend=BACKEND)
