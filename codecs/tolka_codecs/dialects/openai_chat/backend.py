"""Writes requests for a server that speaks OpenAI's dialect."""

import struct
from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects.openai_chat.decoder import ChatDecoder
from tolka_codecs.dialects.openai_chat.errors import decode_error
from tolka_codecs.dialects.openai_chat.flavors import PROFILE
from tolka_codecs.dialects.openai_chat.history import encode_messages, mark_cache
from tolka_codecs.dialects.openai_chat.parts import DIALECT
from tolka_codecs.dialects.openai_chat.reasoning import effort_for, sampling_for
from tolka_codecs.dialects.ranking import Rerank
from tolka_codecs.dialects.tool_lists import write_once
from tolka_codecs.model import (
    ChatRequest,
    EmbeddingRequest,
    Embeddings,
    GatewayError,
    Output,
    Thinking,
    Tool,
    ToolChoice,
    Usage,
    spelled,
)
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import present


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        completion, traits = request.completion, ctx.profile.traits
        body: dict[str, Any] = {"model": ctx.model}
        if as_text := completion is not None and (not completion.templated or completion.suffix is not None):
            assert completion is not None
            body |= {"prompt": _prompt(request, ctx), "suffix": completion.suffix, "echo": completion.echo or None}
            body |= {"logprobs": request.logprobs, "max_tokens": request.max_output_tokens}
        else:
            body |= _chat_fields(request, ctx)
        body |= _sampling(request, ctx) | {"stop": request.stop, "n": request.n, "stream": request.stream or None}
        if request.stream and "no_stream_options" not in traits:
            body["stream_options"] = {"include_usage": True}
        body = dict(ctx.options) | ctx.finish(present(body), request.extra)
        return HttpRequest("/completions" if as_text else "/chat/completions", msgspec.json.encode(body))

    def decoder(self, request: ChatRequest, ctx: Context) -> ChatDecoder:
        return ChatDecoder(ctx, request.n or 1)


def _prompt(request: ChatRequest, ctx: Context) -> str:
    if request.output:
        raise ctx.unsupported("format", "its text endpoint takes no schema.")
    if request.thinking and request.thinking.enabled:
        ctx.notes.add("thinking", "dropped", "a text endpoint does not think")
    nodes = encode_messages(request.messages, ctx)
    if len(nodes) != 1 or not isinstance(prompt := nodes[0]["content"], str):
        raise ctx.unsupported("prompt", "its text endpoint takes plain text alone.")
    return prompt


def _chat_fields(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    traits = ctx.profile.traits
    fields: dict[str, Any] = {"messages": encode_messages(request.messages, ctx)}
    tools = [_tool_with_more(t, ctx) if t.extra or t.cache else _plain_tool(t) for t in request.tools or ()]
    tools += [hosted.raw for hosted in request.hosted_tools or () if ctx.admit(hosted, "tools[]")]
    # OpenAI refuses these two without tools, where they mean nothing.
    if tools:
        fields["tools"] = tools
        fields["tool_choice"] = request.tool_choice and _tool_choice(request.tool_choice)
        fields["parallel_tool_calls"] = request.parallel_tools
    if request.output:
        fields["response_format"] = _format(request.output)
    if request.max_output_tokens:
        as_spelled = spelled(request.extra, DIALECT, "max_completion_tokens") and "max_tokens" not in traits
        name = "max_completion_tokens" if as_spelled or "max_completion_tokens" in traits else "max_tokens"
        fields[name] = request.max_output_tokens
    if request.logprobs is not None:
        fields |= {"logprobs": True, "top_logprobs": request.logprobs or None}
    if request.thinking:
        as_object = "as_spelled" in traits and spelled(request.extra, DIALECT, "reasoning")
        fields |= _thinking(request.thinking, as_object, ctx)
    return fields


def _tool(tool: Tool) -> dict[str, Any]:
    function: dict[str, Any] = {"name": tool.name}
    if tool.description is not None:
        function["description"] = tool.description
    if tool.schema is not None:
        function["parameters"] = Raw(tool.schema)
    if tool.strict is not None:
        function["strict"] = tool.strict
    return {"type": "function", "function": function}


_plain_tool = write_once(_tool)


def _tool_with_more(tool: Tool, ctx: Context) -> dict[str, Any]:
    return ctx.finish(mark_cache(_tool(tool), tool.cache, ctx), tool.extra, "tools[]")


def _tool_choice(choice: ToolChoice) -> str | dict[str, Any]:
    if choice.names is None or choice.mode == "none":
        return choice.mode
    named = [{"type": "function", "function": {"name": name}} for name in choice.names]
    if choice.mode == "required" and len(named) == 1:
        return named[0]
    return {"type": "allowed_tools", "allowed_tools": {"mode": choice.mode, "tools": named}}


def _format(output: Output) -> dict[str, Any]:
    if output.schema is None:
        return {"type": "json_object"}
    spec = {"name": output.name or "response", "description": output.description, "strict": output.strict}
    return {"type": "json_schema", "json_schema": present(spec) | {"schema": Raw(output.schema)}}


def _thinking(thinking: Thinking, as_object: bool, ctx: Context) -> dict[str, Any]:
    traits = ctx.profile.traits
    if as_object or "reasoning_object" in traits:
        enabled = None if thinking.effort or thinking.budget else thinking.enabled
        return {"reasoning": present({"enabled": enabled, "effort": thinking.effort, "max_tokens": thinking.budget})}
    if "thinking_object" not in traits and "template_thinking" not in traits:
        return {"reasoning_effort": effort_for(thinking, ctx)}
    if thinking.budget:
        ctx.notes.add("thinking.budget", "dropped", "the provider has no budget for thinking")
    if "thinking_object" in traits:
        return {
            "thinking": {"type": "enabled" if thinking.enabled else "disabled"},
            "reasoning_effort": thinking.effort,
        }
    return {"chat_template_kwargs": {"enable_thinking": thinking.enabled}, "reasoning_effort": thinking.effort}


def _sampling(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    sampling, traits = sampling_for(request, ctx), ctx.profile.traits
    if "seed" in sampling and "random_seed" in traits:
        sampling["random_seed"] = sampling.pop("seed")
    if "repeat_penalty" in sampling and ("repetition_penalty" in traits or "as_spelled" in traits):
        sampling["repetition_penalty"] = sampling.pop("repeat_penalty")
    return sampling


class _Vector(msgspec.Struct, gc=False):
    embedding: list[float] | bytes
    index: int = 0


class _Tokens(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Embedded(msgspec.Struct, gc=False):
    data: list[_Vector]
    usage: _Tokens | None = None


class Embed:
    def encode_request(self, request: EmbeddingRequest, ctx: Context) -> HttpRequest:
        if request.purpose:
            ctx.notes.add("purpose", "dropped", "the provider embeds every text alike")
        if request.truncate:
            ctx.notes.add("truncate", "dropped", "the provider refuses a text that is too long")
        packed = "base64" if "base64_embeddings" in ctx.profile.traits else "float"
        body = {"model": ctx.model, "input": request.texts, "dimensions": request.dimensions, "encoding_format": packed}
        return HttpRequest(
            "/embeddings", msgspec.json.encode(dict(ctx.options) | ctx.finish(present(body), request.extra))
        )

    def decode_reply(self, body: bytes, ctx: Context) -> Embeddings:
        reply = msgspec.json.decode(body, type=_Embedded)
        vectors = [_floats(entry.embedding) for entry in sorted(reply.data, key=lambda entry: entry.index)]
        return Embeddings(
            vectors, Usage(reply.usage.prompt_tokens or reply.usage.total_tokens if reply.usage else None)
        )


def _floats(vector: list[float] | bytes) -> list[float]:
    if isinstance(vector, list):
        return vector
    if len(vector) % 4:
        raise GatewayError("bad_upstream", "The provider sent a vector that is not made of 32-bit floats.")
    return list(struct.unpack(f"<{len(vector) // 4}f", vector))


BACKEND = Backend(PROFILE, decode_error, Chat(), Embed(), Rerank())
