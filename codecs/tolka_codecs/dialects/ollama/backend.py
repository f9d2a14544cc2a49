"""Writes requests for a real Ollama."""

from itertools import repeat
from operator import contains
from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects.media import FRAGILE
from tolka_codecs.dialects.ollama.decoder import OllamaDecoder
from tolka_codecs.dialects.ollama.errors import STRAY_IMAGE_TAG, decode_error
from tolka_codecs.dialects.ollama.parts import encode_content, encode_messages, encode_tools
from tolka_codecs.model import (
    ChatRequest,
    Completion,
    EmbeddingRequest,
    Embeddings,
    Extra,
    LoadRequest,
    Profile,
    Thinking,
    Timings,
    Usage,
)
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import present

_NEAREST_LEVEL = {"minimal": "low", "xhigh": "high"}


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        # Each flag covers one of the two ways in which Ollama would cut a prompt and still answer 200.
        body: dict[str, Any] = {"model": ctx.model, "stream": request.stream, "truncate": False, "shift": False}
        if request.completion:
            body |= _prompt(request, request.completion, ctx)
        else:
            body["messages"] = encode_messages(request.messages, ctx)
        if request.tools:
            body["tools"] = encode_tools(request.tools, ctx)
        for hosted in request.hosted_tools or ():
            ctx.admit(hosted, "tools[]")
        if request.output:
            body["format"] = Raw(request.output.schema) if request.output.schema else "json"
        if request.thinking:
            body["think"] = _think(request.thinking, ctx)
        if request.logprobs is not None:
            body |= {"logprobs": True, "top_logprobs": request.logprobs}
        body["options"] = _options(request, ctx)
        if request.extra is not None:
            _note_truncation(request.extra, ctx)
        path = "/api/generate" if request.completion else "/api/chat"
        encoded = msgspec.json.encode(_with_route_options(ctx.finish(body, request.extra), ctx))
        return HttpRequest(path, _without_image_tags(encoded, body, ctx) if ctx.profile.vision else encoded)

    def decoder(self, request: ChatRequest, ctx: Context) -> OllamaDecoder:
        return OllamaDecoder(ctx)


def _without_image_tags(encoded: bytes, body: dict[str, Any], ctx: Context) -> bytes:
    """To a vision model `[img-0]` is the place of an image. Only a raw prompt can mean that."""
    has_images = "images" in body or any(map(contains, body.get("messages", ()), repeat("images")))
    at_risk = "raw" not in body if has_images else STRAY_IMAGE_TAG in ctx.profile.traits
    if not at_risk or b"[img-" not in encoded:
        return encoded
    ctx.notes.add("messages[].content", "changed", "`[img-` became `[img_`, or Ollama would put an image there")
    return encoded.replace(b"[img-", b"[img_")


def _note_truncation(extra: Extra, ctx: Context) -> None:
    for carried in extra.fields:
        if carried.path in (("truncate",), ("shift",)) and carried.value and extra.dialect == ctx.dialect:
            ctx.notes.add(carried.path[0], "dropped", "a prompt is never cut")


def _prompt(request: ChatRequest, completion: Completion, ctx: Context) -> dict[str, Any]:
    system = encode_content({}, [part for m in request.messages if m.role == "system" for part in m.parts], ctx)
    prompt = encode_content({}, [part for m in request.messages if m.role != "system" for part in m.parts], ctx)
    if not prompt["content"]:
        raise ctx.unsupported("prompt", "Ollama answers an empty prompt by loading the model, and writes nothing.")
    fields = {
        "prompt": prompt["content"],
        "images": prompt.get("images"),
        "system": system["content"] or None,
        "suffix": completion.suffix,
        # Filling in before a suffix is the template's work.
        "raw": None if completion.templated or completion.suffix else True,
    }
    return present(fields)


def _think(thinking: Thinking, ctx: Context) -> bool | str:
    if thinking.budget is not None:
        ctx.notes.add("thinking.budget", "dropped", "Ollama has no budget for thinking")
    if not thinking.enabled or thinking.effort is None:
        return thinking.enabled
    level = _NEAREST_LEVEL.get(thinking.effort, thinking.effort)
    if level != thinking.effort:
        ctx.notes.add("thinking.effort", "changed", f"Ollama's nearest level is {level}")
    return level


def _options(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    options: dict[str, Any] = msgspec.to_builtins(request.sampling)
    if request.max_output_tokens is not None:
        options["num_predict"] = request.max_output_tokens
    if request.window is not None:
        options["num_ctx"] = request.window
    if request.stop:
        # A request's list replaces the model's, which would then run on past the end of its turn.
        options["stop"] = [*dict.fromkeys((*request.stop, *ctx.options.get("stop", ()), *ctx.profile.own_stop))]
    return options


def _with_route_options(body: dict[str, Any], ctx: Context) -> dict[str, Any]:
    """The route's options are defaults: the caller's own values win."""
    for name, value in ctx.options.items():
        (body if name == "keep_alive" else body.setdefault("options", {})).setdefault(name, value)
    return body


class _Embedded(msgspec.Struct, gc=False):
    embeddings: list[list[float]]
    prompt_eval_count: int = 0
    total_duration: int | None = None
    load_duration: int | None = None


class Embed:
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        if request.purpose:
            ctx.notes.add("purpose", "dropped", "Ollama embeds every text alike")
        fields = {"input": request.texts, "truncate": bool(request.truncate), "dimensions": request.dimensions}
        options = {"num_ctx": request.window} if request.window else None
        body = ctx.finish({"model": ctx.model, **present(fields | {"options": options})}, request.extra)
        return HttpRequest("/api/embed", msgspec.json.encode(_with_route_options(body, ctx)))

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings:
        reply = msgspec.json.decode(body, type=_Embedded)
        timings = Timings(reply.total_duration, reply.load_duration)
        return Embeddings(reply.embeddings, Usage(reply.prompt_eval_count, timings=timings))


def encode_load(request: LoadRequest, ctx: Context) -> HttpRequest:
    """A request with nothing to work on loads its model."""
    if request.unload:
        return HttpRequest("/api/generate", msgspec.json.encode({"model": ctx.model, "keep_alive": 0}))
    body = {"model": ctx.model, "truncate": False, "shift": False, "options": present({"num_ctx": request.window})}
    path = "/api/generate" if ctx.profile.chat else "/api/embed"
    return HttpRequest(path, msgspec.json.encode(_with_route_options(ctx.finish(body, request.extra), ctx)))


PROFILE = Profile(
    completion=True,
    insert=True,
    embeddings=True,
    tool_choice=False,
    parallel_tools=False,
    strict_tools=False,
    whole_schemas=False,
    structured="grammar",
    structured_with_tools=False,
    needs_mending=True,
    thinking=True,
    image_types=frozenset({"image/png", "image/jpeg"}),
    system_anywhere=False,
    logprobs=True,
    sizes_window=True,
    traits=frozenset({FRAGILE}),
)
BACKEND = Backend(PROFILE, decode_error, Chat(), Embed())
