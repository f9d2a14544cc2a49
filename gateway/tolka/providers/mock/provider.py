"""Plays the mock's replies at the configured pace, and fails when told to."""

import asyncio
import hashlib
import math
import random
import re
from collections.abc import Iterator
from functools import partial

import msgspec

from tolka.providers.base import Call, Chats, Embeds, Emit, Reranks, Services
from tolka.providers.mock.script import compose
from tolka.providers.mock.settings import Failure, MockSettings
from tolka_codecs.adapt.estimate import prompt_tokens, text_tokens
from tolka_codecs.context import Context
from tolka_codecs.model import (
    ChatRequest,
    EmbeddingRequest,
    Embeddings,
    Foreign,
    GatewayError,
    ModelInfo,
    Profile,
    Ranking,
    Reasoning,
    RerankRequest,
    Stop,
    Text,
    ToolCall,
    Usage,
    upstream_error,
)
from tolka_codecs.stream.sequencer import Sequencer

_TOKEN = re.compile(r"\s*\S{1,16}|\s+")
_WORD = re.compile(r"\w+")
# With no delay, this many tokens leave together, and then other requests get a turn.
_TOKENS_AT_ONCE = 512


class MockProvider(Chats, Embeds, Reranks):
    Settings = MockSettings
    dialect = "mock"
    settings: MockSettings

    def __init__(self, name: str, settings: MockSettings, endpoint: None, services: Services) -> None:
        super().__init__(name, settings, endpoint, services)
        self._random = random.Random(settings.seed)
        self._profile = Profile(
            reports_stop=True,
            completion=True,
            insert=True,
            embeddings=True,
            rerank=True,
            thinking=True,
            documents=True,
            audio=True,
            media_urls=True,
            media_in_results=True,
            embedding_width=settings.embedding_width,
        )

    async def profile(self, model: str) -> Profile:
        return self._profile

    async def models(self) -> list[ModelInfo]:
        return [ModelInfo(name, self.name) for name in dict.fromkeys(("echo", *self.settings.replies))]

    async def chat(self, request: ChatRequest, call: Call, emit: Emit) -> None:
        _account_for_extras(request, call.ctx)
        parts = compose(request, self.settings.replies.get(call.ctx.model), call.ctx)
        stop = _cut_at_stop(parts, request.stop or [])
        failure = await self._begin(call.ctx)
        out, count = Sequencer(call.ctx.id), 0
        rate = self.settings.tokens_per_second
        for write in _tokens(parts, out):
            if count == request.max_output_tokens:
                stop = Stop("length")
                break
            if failure and count in (failure.cut_after, failure.stall_after):
                break
            if count and (rate or count % _TOKENS_AT_ONCE == 0):
                await emit(out.take())
                await self._pause(1 / rate if rate else 0)
            write()
            count += 1
        if failure:
            await emit(out.take())
            await _break_off(failure)
        out.count(Usage(prompt_tokens(request), count))
        out.stop(stop)
        out.end(None if request.stream else msgspec.json.encode({"parts": parts}))
        await emit(out.take())

    async def embed(self, request: EmbeddingRequest, call: Call) -> Embeddings:
        call.ctx.leave_out(request.extra)
        if failure := await self._begin(call.ctx):
            await _break_off(failure)
        width = min(request.dimensions or math.inf, self.settings.embedding_width)
        vectors = []
        for text in request.texts:
            values = [byte - 127.5 for byte in hashlib.shake_128(text.encode()).digest(int(width))]
            length = math.hypot(*values)
            vectors.append([value / length for value in values])
        return Embeddings(vectors, Usage(sum(map(text_tokens, request.texts))))

    async def rerank(self, request: RerankRequest, call: Call) -> Ranking:
        """A document's score is the share of the query's words that it has."""
        call.ctx.leave_out(request.extra)
        if failure := await self._begin(call.ctx):
            await _break_off(failure)
        asked = set(_WORD.findall(request.query.casefold()))
        shared = (len(asked.intersection(_WORD.findall(document.casefold()))) for document in request.documents)
        scores = [(index, count / max(len(asked), 1)) for index, count in enumerate(shared)]
        return Ranking(scores, Usage(sum(map(text_tokens, (request.query, *request.documents)))))

    async def _begin(self, ctx: Context) -> Failure | None:
        ctx.refuse_losses()
        failure = next((each for each in self.settings.fail if self._random.random() < each.probability), None)
        if failure and failure.status:
            error = upstream_error(failure.status, f"The mock was told to fail with HTTP {failure.status}.")
            error.retry_after = failure.retry_after
            raise error
        if self.settings.time_to_first_token:
            await self._pause(self.settings.time_to_first_token)
        return failure

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * (1 + self.settings.jitter * self._random.uniform(-1, 1)))


def _tokens(parts: list[Reasoning | Text | ToolCall], out: Sequencer) -> Iterator[partial[None]]:
    """For each token, the step that writes it."""
    for index, part in enumerate(parts):
        if isinstance(part, ToolCall):
            first, *rest = _TOKEN.findall(part.arguments)
            yield partial(out.call, index, ToolCall(part.id, part.name, first))
            yield from (partial(out.arguments, index, token) for token in rest)
        else:
            write = out.text if isinstance(part, Text) else out.reasoning
            yield from (partial(write, token[0]) for token in _TOKEN.finditer(part.text))


def _cut_at_stop(parts: list[Reasoning | Text | ToolCall], stops: list[str]) -> Stop:
    for index, part in enumerate(parts):
        if isinstance(part, Text) and (found := [(part.text.index(stop), stop) for stop in stops if stop in part.text]):
            position, stop = min(found)
            parts[index:] = [Text(part.text[:position])]
            return Stop("stop_sequence", sequence=stop)
    return Stop("end")


def _account_for_extras(request: ChatRequest, ctx: Context) -> None:
    ctx.leave_out(request.extra)
    for hosted in request.hosted_tools or ():
        ctx.admit(hosted, "tools[]")
    for tool in request.tools or ():
        ctx.leave_out(tool.extra, "tools[]")
    for message in request.messages:
        ctx.leave_out(message.extra, "messages[]")
        for part in message.parts:
            ctx.leave_out(part.extra, "messages[].content[]")
            if isinstance(part, Foreign):
                ctx.admit(part, "messages[].content[]")


async def _break_off(failure: Failure) -> None:
    if failure.stall_after is not None:
        await asyncio.Event().wait()
    raise GatewayError("bad_upstream", "The mock was told to cut its reply off.", code="upstream_truncated")
