"""The gateway inside a Python program, with no server in between."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec

from tolka.config import ConfigSource, load
from tolka.engine.callers import ANYONE
from tolka.engine.engine import Engine
from tolka.engine.job import Job
from tolka_codecs.dialects.arguments import arguments_object
from tolka_codecs.dialects.openai_chat.chat import Chat
from tolka_codecs.dialects.openai_chat.completions import TextCompletion
from tolka_codecs.dialects.openai_chat.embeddings import Embed
from tolka_codecs.dialects.openai_chat.parts import FINISH_REASONS
from tolka_codecs.model import Delta, Event, GatewayError, Reasoning, Refusal, Reply, Text, ToolCall, invalid
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.stream.collect import Collector

Dicts = Sequence[Mapping[str, Any]]


class ChatReply:
    def __init__(self, reply: Reply, job: Job) -> None:
        parts, notes = reply.choices[0].parts, job.ctx.notes
        # The answer alone.
        self.content = "".join(part.text for part in parts if isinstance(part, Text | Refusal))
        self.thinking = "".join(part.text for part in parts if isinstance(part, Reasoning)) or None
        self.tool_calls: list[dict[str, Any]] | None = [
            {"id": part.id, "function": {"name": part.name, "arguments": _as_dict(part, job)}}
            for part in parts
            if isinstance(part, ToolCall)
        ] or None
        self.finish_reason = FINISH_REASONS[reply.choices[0].stop.reason]
        self.logprobs = reply.choices[0].logprobs
        # The name that was asked for, and the PROVIDER/MODEL that answered.
        self.model, self.target = job.ctx.model, job.ctx.target
        self.usage = reply.usage
        self.notes = list(notes)
        self._raw = reply.raw

    @cached_property
    def raw(self) -> Any:
        """The provider's own reply, whole. `None` for one that was streamed."""
        return self._raw and msgspec.json.decode(self._raw)

    def __repr__(self) -> str:
        return f"ChatReply({self.content!r}, tool_calls={self.tool_calls!r}, finish_reason={self.finish_reason!r})"


@dataclass(slots=True)
class ChatChunk:
    """A piece of the answer or of the thinking. The last chunk has the whole `reply`, with any tool calls."""

    content: str = ""
    thinking: str = ""
    reply: ChatReply | None = None


class Gateway:
    """`messages`, `tools` and any further `settings` have the shapes of OpenAI's API. Failures are `GatewayError`s."""

    def __init__(self, config: ConfigSource = None) -> None:
        self._engine = Engine(load(config))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        return cls(path)

    async def __aenter__(self) -> Self:
        await self._engine.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._engine.stop()

    async def complete_chat(
        self, model: str, messages: Dicts, tools: Dicts | None = None, **settings: Any
    ) -> ChatReply:
        with self._job() as job:
            request = Chat(_http(settings, model=model, messages=messages, tools=tools, stream=False)).request
            return ChatReply(await self._engine.answer(job, request), job)

    async def complete(self, model: str, prompt: str, **settings: Any) -> str:
        """Continue a text, with no chat template around it where the provider has a text endpoint."""
        with self._job() as job:
            request = TextCompletion(_http(settings, model=model, prompt=[prompt], stream=False)).request
            return ChatReply(await self._engine.answer(job, request), job).content

    async def embed(self, model: str, texts: Sequence[str], **settings: Any) -> list[list[float]]:
        with self._job() as job:
            request = Embed(_http(settings, model=model, input=texts)).request
            assert request is not None
            vectors: list[list[float]] = (await self._engine.answer(job, request)).vectors
            return vectors

    async def stream_chat(
        self, model: str, messages: Dicts, tools: Dicts | None = None, **settings: Any
    ) -> AsyncGenerator[ChatChunk, None]:
        """Closing the generator early cancels the provider's work."""
        with self._job() as job:
            request = Chat(_http(settings, model=model, messages=messages, tools=tools, stream=True)).request
            batches: asyncio.Queue[list[Event] | None] = asyncio.Queue()

            async def deliver(events: list[Event]) -> None:
                job.committed = job.writing = True
                batches.put_nowait(events)
                await batches.join()
                job.writing = False

            task = asyncio.create_task(self._engine.chat(job, request, deliver))
            task.add_done_callback(lambda _: batches.put_nowait(None))
            collector = Collector()
            try:
                while (events := await batches.get()) is not None:
                    for chunk in _chunks(events, collector):
                        yield chunk
                    batches.task_done()
                await task
            finally:
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
            assert collector.reply is not None
            last = ChatChunk(reply=ChatReply(collector.reply, job))
        yield last

    @contextmanager
    def _job(self) -> Iterator[Job]:
        if not self._engine.started:
            raise GatewayError("internal", "Open the gateway first: `async with Gateway(...) as gateway:`.")
        job = self._engine.open("library", ANYONE)
        try:
            yield job
        except GatewayError as error:
            job.error = error
            raise
        except (asyncio.CancelledError, GeneratorExit):
            job.cancelled = True
            raise
        finally:
            self._engine.close(job)


def _http(settings: Mapping[str, Any], **fields: Any) -> HttpRequest:
    """Going through JSON gives the library the very checks that the server has."""
    if settings.get("n") not in (None, 1):
        raise invalid("n", "a reply holds one choice here. Run several calls with asyncio.gather.")
    if settings.get("stream"):
        raise invalid("stream", "to stream, call `stream_chat`.")
    try:
        return HttpRequest("", msgspec.json.encode({**settings, **fields}))
    except (TypeError, ValueError, RecursionError) as error:
        raise GatewayError("invalid_request", f"The request cannot be written as JSON: {error}") from None


def _as_dict(call: ToolCall, job: Job) -> Any:
    arguments = arguments_object(call.arguments, job.ctx.notes)
    return arguments if isinstance(arguments, dict) else msgspec.json.decode(arguments)


def _chunks(events: list[Event], collector: Collector) -> Iterator[ChatChunk]:
    for event in events:
        collector.add(event)
        if type(event) is Delta:
            kind = type(collector.drafts[0].parts[-1])
            if kind is not ToolCall:
                yield ChatChunk(thinking=event.text) if kind is Reasoning else ChatChunk(event.text)
