"""Writes requests for a server that speaks the Responses API.

Traits, beyond those of the chat dialect's flavors:
  functions_only    it ignores or refuses every kind of tool but `function`
  open_reasoning    it reads earlier reasoning as text, whoever made it
  chat_fields       it ignores `text.format` and `reasoning`, but hands the chat dialect's fields on to its chat
"""

from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects.openai_chat.backend import Embed
from tolka_codecs.dialects.openai_chat.errors import decode_error
from tolka_codecs.dialects.openai_chat.reasoning import effort_for, sampling_for
from tolka_codecs.dialects.openai_responses.decoder import ResponsesDecoder
from tolka_codecs.dialects.openai_responses.items import encode_message
from tolka_codecs.dialects.openai_responses.parts import DIALECT, VENDOR, Node, own_fields
from tolka_codecs.dialects.openai_responses.requests import ENCRYPTED, LOGPROBS, encode_format
from tolka_codecs.dialects.openai_responses.tools import Toolbox, encode_choice, encode_tools, keeps_shapes
from tolka_codecs.model import ChatRequest, Profile, Text, Usage, spelled
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import present

# OpenAI refuses a lower limit.
LEAST_OUTPUT_TOKENS = 16
_COUNTED = {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning"}
_COUNTED |= {"conversation", "truncation"}


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        return HttpRequest("/responses", msgspec.json.encode(_body(request, ctx)))

    def decoder(self, request: ChatRequest, ctx: Context) -> ResponsesDecoder:
        return ResponsesDecoder(ctx, request)


def encode_count(request: ChatRequest, ctx: Context) -> HttpRequest:
    body = {key: value for key, value in _body(request, ctx).items() if key in _COUNTED}
    return HttpRequest("/responses/input_tokens", msgspec.json.encode(body))


class _Counted(msgspec.Struct):
    input_tokens: int


def decode_count(body: bytes) -> Usage:
    return Usage(msgspec.json.decode(body, type=_Counted).input_tokens)


def _body(request: ChatRequest, ctx: Context) -> Node:
    native = request.extra is not None and request.extra.dialect == DIALECT
    own = own_fields(request.extra) if native else {}
    body: Node = {"model": ctx.model, "stream": request.stream or None}
    body |= _input(request, own.get("input", []) if keeps_shapes(ctx) else [], ctx)
    body |= _tools(request, native, ctx) | _answer(request, native, ctx) | sampling_for(request, ctx)
    include = list(own.get("include", ()))
    if request.logprobs is not None:
        body["top_logprobs"] = request.logprobs or None
        include += [] if LOGPROBS in include else [LOGPROBS]
    if not native:
        # Callers of other dialects send their whole history, and do not expect it to be kept.
        body["store"] = ctx.options.get("store", False)
        include += [ENCRYPTED] if ctx.profile.thinking and "open_reasoning" not in ctx.profile.traits else []
    body["include"] = include or None
    body = ctx.finish(present(body), request.extra)
    for name, default in ctx.options.items():
        given = body.get(name, default)
        body[name] = default | given if isinstance(default, dict) and isinstance(given, dict) else given
    return body


def _input(request: ChatRequest, added_tools: list[tuple[int, Raw]], ctx: Context) -> Node:
    items: list[Any] = []
    instructions = None
    waiting = added_tools[::-1]
    for index, message in enumerate(request.messages):
        while waiting and waiting[-1][0] <= index:
            items.append(waiting.pop()[1])
        if not index and spelled(message.extra, DIALECT, "instructions") and len(message.parts) == 1:
            assert isinstance(message.parts[0], Text)
            instructions = message.parts[0].text
        else:
            encode_message(message, items, ctx)
    items += [raw for _, raw in reversed(waiting)]
    match items:
        case [{"role": "user", "content": str(text)}] if spelled(request.extra, DIALECT, "string"):
            return {"instructions": instructions, "input": text}
    return {"instructions": instructions, "input": items}


def _tools(request: ChatRequest, native: bool, ctx: Context) -> Node:
    tools, hosted = request.tools or [], request.hosted_tools or []
    if not (tools or hosted):
        return {}
    restore = native and keeps_shapes(ctx)
    fields: Node = {"parallel_tool_calls": request.parallel_tools}
    if request.tool_choice:
        fields["tool_choice"] = encode_choice(request.tool_choice, Toolbox.holding(tools).origins if restore else {})
    if restore:
        # These go back into `input`.
        tools = [tool for tool in tools if not spelled(tool.extra, DIALECT, "added")]
        hosted = [tool for tool in hosted if not spelled(tool.extra, DIALECT, "added")]
    return fields | {"tools": encode_tools(tools, hosted, native, ctx) or None}


def _answer(request: ChatRequest, native: bool, ctx: Context) -> Node:
    traits, limit = ctx.profile.traits, request.max_output_tokens
    if limit and limit < LEAST_OUTPUT_TOKENS and ctx.profile.issuer == VENDOR and not native:
        ctx.notes.add("max_output_tokens", "changed", f"the provider's least limit is {LEAST_OUTPUT_TOKENS}")
        limit = LEAST_OUTPUT_TOKENS
    fields: Node = {"max_output_tokens": limit}
    if request.output:
        spec = present(encode_format(request.output))
        fields["text"] = {"format": spec}
        if "chat_fields" in traits:
            fields["response_format"] = {"type": spec["type"], "json_schema": spec}
    if thinking := request.thinking:
        # Without a summary, a caller who asked for thinking would see none.
        summary = "auto" if thinking.enabled and not native and "reasoning" not in ctx.options else None
        fields["reasoning"] = present({"effort": effort_for(thinking, ctx), "summary": summary})
        if "chat_fields" in traits:
            fields["chat_template_kwargs"] = {"enable_thinking": thinking.enabled}
    return fields


PROFILE = Profile(
    embeddings=True,
    deferred_tools=True,
    tool_name_pattern=r"[a-zA-Z0-9_-]{1,64}",
    call_id_pattern=r".{1,64}",
    thinking=True,
    issuer=VENDOR,
    documents=True,
    media_urls=True,
    media_in_results=True,
    sampling=frozenset({"temperature", "top_p"}),
    stop=False,
    logprobs=True,
    embedding_batch=2048,
)
BACKEND = Backend(PROFILE, decode_error, Chat(), Embed())
