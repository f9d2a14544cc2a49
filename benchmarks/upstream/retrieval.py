"""Embeddings and rerank in each provider's dialect."""

import base64
from collections.abc import Callable
from functools import cache

import msgspec

from benchmarks.traffic.conversations import Json
from benchmarks.traffic.cue import PROMPT_TOKENS, packed_vector, relevance, vector, vector_seed
from benchmarks.upstream.chat import MODEL


@cache
def _rendered(seed: int, packed: bool) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(base64.b64encode(packed_vector(seed)).decode() if packed else vector(seed)))


def _vectors(texts: list[str], packed: bool = False) -> list[msgspec.Raw]:
    return [_rendered(vector_seed(text), packed) for text in texts]


def _embed(request: Json) -> Json:
    if "texts" in request:  # Cohere
        (kind,) = request.get("embedding_types", ["float"])
        meta = {"billed_units": {"input_tokens": PROMPT_TOKENS}}
        return {"id": "9f2k1x7c", "embeddings": {kind: _vectors(request["texts"], kind == "base64")}, "meta": meta}
    return {"model": MODEL, "embeddings": _vectors(request["input"]), "prompt_eval_count": PROMPT_TOKENS}


def _openai(request: Json) -> Json:
    vectors = _vectors(request["input"], request.get("encoding_format") == "base64")
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    usage = {"prompt_tokens": PROMPT_TOKENS, "total_tokens": PROMPT_TOKENS}
    return {"object": "list", "data": data, "model": MODEL, "usage": usage}


def _gemini(request: Json) -> Json:
    texts = [each["content"]["parts"][0]["text"] for each in request["requests"]]
    return {"embeddings": [{"values": values} for values in _vectors(texts)]}


def _rerank(request: Json) -> Json:
    ranked = sorted(enumerate(map(relevance, request["documents"])), key=lambda pair: -pair[1])
    return {"id": "9f2k1x7c", "results": [{"index": index, "relevance_score": score} for index, score in ranked]}


# By the last word of the path.
ANSWERS: dict[str, Callable[[Json], Json]] = {
    "embed": _embed,
    "embeddings": _openai,
    "batchEmbedContents": _gemini,
    "rerank": _rerank,
}
