"""Requests rendered once, each with the check of its reply."""

import base64
import os
from array import array
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from benchmarks.traffic.clients import CLIENTS
from benchmarks.traffic.conversations import NONCE, Conversation, Json
from benchmarks.traffic.cue import Cue, packed_vector, relevance, reply_tokens, vector_seed


class WrongReply(Exception):
    pass


@dataclass(frozen=True)
class Call:
    path: str
    template: list[bytes]  # the body, split where the nonce goes
    is_right: Callable[[bytes], bool]

    def body(self) -> bytes:
        return os.urandom(6).hex().encode().join(self.template)

    def check(self, status: int, reply: bytes) -> None:
        try:
            if status == 200 and self.is_right(reply):
                return
        except (LookupError, TypeError, msgspec.DecodeError):
            pass
        shown = reply if len(reply) < 1200 else reply[:600] + b" ... " + reply[-600:]
        raise WrongReply(f"{self.path} answered {status}: {shown.decode(errors='replace')}")


def _call(path: str, body: Json, is_right: Callable[[bytes], bool]) -> Call:
    return Call(path, msgspec.json.encode(body).split(NONCE.encode()), is_right)


def _frames(stream: bytes) -> list[Json]:
    lines = (line.removeprefix(b"data: ") for line in stream.split(b"\n"))
    return [msgspec.json.decode(line) for line in lines if line.startswith(b"{")]


def chat(frontend: str, model: str, talk: Conversation, cue: Cue, stream: bool) -> Call:
    client = CLIENTS[frontend]
    meaning = msgspec.json.decode if cue.script == "tool" else str
    expected = meaning("".join(reply_tokens(cue)))

    def is_right(reply: bytes) -> bool:
        if not stream:
            return bool(meaning(client.whole(msgspec.json.decode(reply))) == expected)
        frames = _frames(reply)
        return any(map(client.ends, frames[-2:])) and meaning("".join(map(client.piece, frames))) == expected

    return _call(*client.write(talk.cued(cue), model, stream), is_right)


def embed(model: str, texts: list[str]) -> Call:
    expected = [packed_vector(vector_seed(text)) for text in texts]

    def unwrap(embedding: str | list[float]) -> bytes:
        """Like OpenAI's SDK, takes floats too: LiteLLM gives no base64 from Ollama."""
        return base64.b64decode(embedding) if isinstance(embedding, str) else array("f", embedding).tobytes()

    def is_right(reply: bytes) -> bool:
        return [unwrap(item["embedding"]) for item in msgspec.json.decode(reply)["data"]] == expected

    return _call("/v1/embeddings", {"model": model, "input": texts, "encoding_format": "base64"}, is_right)


def rerank(model: str, documents: list[str]) -> Call:
    expected = sorted(range(len(documents)), key=lambda index: -relevance(documents[index]))

    def is_right(reply: bytes) -> bool:
        return [result["index"] for result in msgspec.json.decode(reply)["results"]] == expected

    return _call("/v2/rerank", {"model": model, "query": f"which one? {NONCE}", "documents": documents}, is_right)
