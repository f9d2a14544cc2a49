"""Cohere's embeddings and rerank."""

from tolka_codecs.protocols import Codec

CohereCodec = Codec("cohere", "v2", None)
