"""Writes requests for Anthropic, and for servers that speak its API."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic import claude
from tolka_codecs.dialects.anthropic.decoder import AnthropicDecoder
from tolka_codecs.dialects.anthropic.errors import decode_error
from tolka_codecs.dialects.anthropic.history import encode_instructions, encode_messages
from tolka_codecs.dialects.anthropic.parts import DIALECT, encode_cache
from tolka_codecs.dialects.anthropic.requests import BILLING
from tolka_codecs.dialects.anthropic.schemas import fitted
from tolka_codecs.dialects.arguments import object_schema
from tolka_codecs.dialects.turns import alternate, split_instructions
from tolka_codecs.model import ChatRequest, Tool, ToolChoice, Usage, spelled
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import present

VERSION = "2023-06-01"
HEADERS = {"anthropic-version": VERSION}
_NOT_COUNTED = ("max_tokens", "stream", "temperature", "top_p", "top_k", "stop_sequences", "metadata", "service_tier")


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        return HttpRequest("/v1/messages", msgspec.json.encode(_body(request, ctx)), _headers(request, ctx))

    def decoder(self, request: ChatRequest, ctx: Context) -> AnthropicDecoder:
        return AnthropicDecoder(ctx)


def encode_count(request: ChatRequest, ctx: Context) -> HttpRequest:
    # A count has no output, so the lack of a limit deserves no note.
    request = replace(request, max_output_tokens=request.max_output_tokens or claude.DEFAULT_MAX_TOKENS)
    body = {key: value for key, value in _body(request, ctx).items() if key not in _NOT_COUNTED}
    return HttpRequest("/v1/messages/count_tokens", msgspec.json.encode(body), _headers(request, ctx))


class _Counted(msgspec.Struct):
    input_tokens: int


def decode_count(body: bytes) -> Usage:
    return Usage(msgspec.json.decode(body, type=_Counted).input_tokens)


def _is_own(request: ChatRequest) -> bool:
    """Its sender wrote it for this API, so its turns and schemas are sent as they are."""
    return request.extra is not None and request.extra.dialect == DIALECT


def _headers(request: ChatRequest, ctx: Context) -> dict[str, str]:
    if request.extra and request.extra.headers and _is_own(request) and ctx.profile.extras:
        return HEADERS | dict(request.extra.headers)
    return HEADERS


def _body(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    if request.completion:
        raise ctx.unsupported("prompt", "it has no text endpoint.")
    settled = claude.settle(request, ctx)
    limit = 0 if spelled(request.extra, DIALECT, "no_output") else settled.max_tokens
    instructions, turns = split_instructions(request.messages)
    fields = {
        "model": ctx.model,
        "max_tokens": limit,
        "system": encode_instructions(instructions, ctx) or None if instructions else None,
        "messages": encode_messages(turns if _is_own(request) and turns else alternate(turns, ctx), ctx),
        "stream": request.stream or None,
        "stop_sequences": request.stop,
        "thinking": settled.thinking,
        "output_config": present({"effort": settled.effort, "format": _format(request, ctx)}) or None,
    }
    body: dict[str, Any] = present(fields) | msgspec.to_builtins(settled.sampling)
    if request.tools or request.hosted_tools or request.tool_choice:
        _add_tools(body, request, ctx)
    if request.extra is not None and request.extra.fields:
        ctx.finish(body, request.extra)
        _place_billing(body, ctx)
        _drop_orphans(body, request, ctx)
    for name, value in ctx.options.items():
        body.setdefault(name, value)
    return body


def _format(request: ChatRequest, ctx: Context) -> dict[str, Any] | None:
    output = request.output
    if output is None:
        return None
    if output.schema is None:
        raise ctx.unsupported("response_format", "its structured output needs a schema.")
    if output.description:
        ctx.notes.add("output.description", "dropped", "the target has no such field")
    as_given = "claude" not in ctx.profile.traits or (_is_own(request) and ctx.profile.tool_choice)
    schema = Raw(output.schema) if as_given else fitted(output.schema, ctx.notes, "output.schema")
    return {"type": "json_schema", "schema": schema}


def _add_tools(body: dict[str, Any], request: ChatRequest, ctx: Context) -> None:
    tools, choice = request.tools or [], request.tool_choice
    if choice and choice.names and (choice.mode != "required" or len(choice.names) > 1):
        ctx.notes.add("tool_choice", "emulated", "the target is offered only the allowed tools")
        allowed = set(choice.names)
        tools = [tool for tool in tools if tool.name in allowed]
    fit = "claude" in ctx.profile.traits and not _is_own(request)
    nodes = [_tool(tool, fit, ctx) for tool in tools]
    for hosted in request.hosted_tools or ():
        if ctx.admit(hosted, "tools[]"):
            # The frontend keeps its place among the tools as its spelling: their order is part of the cache's key.
            nodes.insert(int(min(hosted.extra.spelling)) if hosted.extra else len(nodes), hosted.raw)
    if not nodes:
        return
    body["tools"] = nodes
    if choice or request.parallel_tools is False:
        body["tool_choice"] = _choice(choice or ToolChoice("auto"), request.parallel_tools)


def _tool(tool: Tool, fit: bool, ctx: Context) -> dict[str, Any]:
    schema = object_schema(tool.schema)
    node: dict[str, Any] = {"name": tool.name, "input_schema": Raw(schema)}
    if tool.strict and fit and ctx.profile.strict_tools:
        node["input_schema"] = fitted(schema, ctx.notes, "tools[].schema")
    if tool.description is not None:
        node["description"] = tool.description
    if tool.strict is not None and ctx.profile.strict_tools:
        node["strict"] = tool.strict
    if tool.deferred is not None and ctx.profile.deferred_tools:
        node["defer_loading"] = tool.deferred
    if tool.cache is not None and ctx.profile.cache_marks:
        node["cache_control"] = encode_cache(tool.cache)
    return node if tool.extra is None else ctx.finish(node, tool.extra, "tools[]")


def _choice(choice: ToolChoice, parallel: bool | None) -> dict[str, Any]:
    node: dict[str, Any] = {"type": choice.mode}
    if choice.mode == "required":
        node = {"type": "tool", "name": choice.names[0]} if choice.names and len(choice.names) == 1 else {"type": "any"}
    if parallel is not None and choice.mode != "none":
        node["disable_parallel_tool_use"] = not parallel
    return node


def _place_billing(body: dict[str, Any], ctx: Context) -> None:
    if (line := body.pop(BILLING, None)) is None:
        return
    if "compatible" in ctx.profile.traits:
        ctx.notes.add(BILLING, "dropped", "only Anthropic reads it, and it would empty the prompt cache")
        return
    rest = body.get("system", [])
    body["system"] = [
        {"type": "text", "text": line},
        *([{"type": "text", "text": rest}] if type(rest) is str else rest),
    ]


def _drop_orphans(body: dict[str, Any], request: ChatRequest, ctx: Context) -> None:
    """Take out the caller's own fields that the route, or a setting that had to change, leaves no place for."""
    if body.pop("fallbacks", None) is not None:
        ctx.notes.add("fallbacks", "dropped", "only the route says which models may answer")
    if "tool_choice" in body and "type" not in body["tool_choice"]:
        del body["tool_choice"]
    if (thinking := body.get("thinking")) is None:
        return
    if "type" not in thinking:
        del body["thinking"]
    elif thinking["type"] == "disabled" and request.thinking and request.thinking.enabled:
        body["thinking"] = {"type": "disabled"}
    else:
        return
    _keep_thinking_unedited(body, ctx)


def _keep_thinking_unedited(body: dict[str, Any], ctx: Context) -> None:
    """The API refuses to clear thinking that is turned off."""
    match body.get("context_management"):
        case {"edits": list(edits), **rest}:
            kept = [e for e in edits if not (isinstance(e, dict) and str(e.get("type")).startswith("clear_thinking"))]
            if len(kept) < len(edits):
                ctx.notes.add("context_management.edits", "changed", "there is no thinking to clear")
                body["context_management"] = {**rest, "edits": kept}


BACKEND = Backend(claude.PROFILE, decode_error, Chat())
