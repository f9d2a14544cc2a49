"""Writes requests for Gemini."""

from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.context import Context
from tolka_codecs.dialects.gemini import families
from tolka_codecs.dialects.gemini.decoder import GeminiDecoder
from tolka_codecs.dialects.gemini.embeddings import EmbeddingBatches
from tolka_codecs.dialects.gemini.errors import decode_error
from tolka_codecs.dialects.gemini.history import encode_contents, encode_instructions
from tolka_codecs.dialects.gemini.models import method_path, resource_name
from tolka_codecs.dialects.gemini.parts import DIALECT
from tolka_codecs.dialects.gemini.schemas import JSON_SCHEMAS
from tolka_codecs.dialects.gemini.spelling import camel
from tolka_codecs.dialects.turns import alternate, split_instructions
from tolka_codecs.model import Carried, ChatRequest, Extra, Output, Thinking, Tool, Usage, spelled
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import extra_of, present

_MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        path = method_path(ctx.model, "streamGenerateContent?alt=sse" if request.stream else "generateContent")
        return HttpRequest(path, msgspec.json.encode(_body(request, ctx)))

    def decoder(self, request: ChatRequest, ctx: Context) -> GeminiDecoder:
        return GeminiDecoder(ctx)


def encode_count(request: ChatRequest, ctx: Context) -> HttpRequest:
    whole = _body(request, ctx) | {"model": resource_name(ctx.model)}
    return HttpRequest(method_path(ctx.model, "countTokens"), msgspec.json.encode({"generateContentRequest": whole}))


class _Counted(msgspec.Struct, rename="camel"):
    total_tokens: int


def decode_count(body: bytes) -> Usage:
    tokens = msgspec.json.decode(body, type=_Counted).total_tokens
    fields = [Carried((key,), value, "inert") for key, value in msgspec.json.decode(body).items()]
    return Usage(tokens, extra=extra_of(DIALECT, fields))


def _body(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    if request.completion:
        raise ctx.unsupported("prompt", "it has no text endpoint.")
    instructions, turns = split_instructions(request.messages)
    # Its sender wrote it for this API, so its turns are sent as they are.
    own = request.extra is not None and request.extra.dialect == DIALECT
    fields = {
        "systemInstruction": encode_instructions(instructions, ctx) if instructions else None,
        "contents": encode_contents(turns if own and turns else alternate(turns, ctx), ctx),
        "generationConfig": _settings(request, ctx) or None,
    }
    body: dict[str, Any] = present(fields)
    if request.tools or request.hosted_tools:
        _add_tools(body, request, ctx)
    ctx.finish(body, request.extra)
    for name, value in ctx.options.items():
        given = body.get(camel(name), value)
        body[camel(name)] = value | given if isinstance(value, dict) and isinstance(given, dict) else given
    return body


def _settings(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    config = {camel(name): value for name, value in msgspec.to_builtins(request.sampling).items()}
    if not -(2**31) <= config.get("seed", 0) < 2**31:
        ctx.notes.add("seed", "changed", "the target takes 32 bits")
        config["seed"] %= 2**31
    fields = {
        "maxOutputTokens": request.max_output_tokens,
        "stopSequences": request.stop,
        "candidateCount": request.n,
        "responseLogprobs": None if request.logprobs is None else True,
        "logprobs": request.logprobs or None,
        "thinkingConfig": request.thinking and _thinking(request.thinking, request.extra, ctx),
    }
    return config | present(fields) | (_format(request.output, request.extra, ctx) if request.output else {})


def _thinking(wish: Thinking, extra: Extra | None, ctx: Context) -> dict[str, Any]:
    if not spelled(extra, DIALECT, "thinking"):
        return families.thinking_config(wish, ctx)
    budget = 0 if not wish.enabled else -1 if spelled(extra, DIALECT, "dynamic") else wish.budget
    shown = spelled(extra, DIALECT, "thoughts") or None
    level = wish.effort and wish.effort.upper()
    return present({"includeThoughts": shown, "thinkingBudget": budget, "thinkingLevel": level})


def _format(output: Output, extra: Extra | None, ctx: Context) -> dict[str, Any]:
    config: dict[str, Any] = {"responseMimeType": "application/json"}
    if output.description:
        ctx.notes.add("output.description", "dropped", "the target has no such field")
    for spelling in extra.spelling if extra and extra.dialect == DIALECT else ():
        kind, _, given = spelling.partition(":")
        if kind == "openapi" and JSON_SCHEMAS[given.encode()] == output.schema:
            return config | {"responseSchema": Raw(given)}
    return config | {"responseJsonSchema": Raw(output.schema)} if output.schema else config


def _add_tools(body: dict[str, Any], request: ChatRequest, ctx: Context) -> None:
    tools, choice = request.tools or [], request.tool_choice
    if choice is not None:
        validated = choice.mode == "auto" and spelled(request.extra, DIALECT, "validated")
        calling: dict[str, Any] = {"mode": "VALIDATED" if validated else _MODES[choice.mode]}
        if choice.mode == "required" and not tools:
            raise ctx.unsupported("tool_choice", "it cannot be made to use a hosted tool.")
        if choice.names and (validated or choice.mode == "required"):
            calling["allowedFunctionNames"] = choice.names
        elif choice.names and choice.mode == "auto":
            ctx.notes.add("tool_choice", "emulated", "the target is offered only the allowed tools")
            allowed = set(choice.names)
            tools = [tool for tool in tools if tool.name in allowed]
        if tools:
            body["toolConfig"] = {"functionCallingConfig": calling}
    functions = {"functionDeclarations": [_declaration(tool, ctx) for tool in tools]} if tools else {}
    before: list[dict[str, Any]] = []
    after: list[dict[str, Any]] = []
    for hosted in request.hosted_tools or ():
        if not ctx.admit(hosted, "tools[]"):
            continue
        if spelled(hosted.extra, DIALECT, "beside"):
            functions |= hosted.raw
        else:
            (before if spelled(hosted.extra, DIALECT, "before") else after).append(hosted.raw)
    if nodes := [*filter(None, (*before, functions, *after))]:
        body["tools"] = nodes


def _declaration(tool: Tool, ctx: Context) -> dict[str, Any]:
    node: dict[str, Any] = {"name": tool.name}
    if tool.description is not None:
        node["description"] = tool.description
    if tool.extra is not None:
        ctx.finish(node, tool.extra, "tools[]")
    # Unlike `parameters`, this field takes every keyword. Other providers take `{}` for a tool without parameters.
    if tool.schema and tool.schema != b"{}" and "parameters" not in node:
        node["parametersJsonSchema"] = Raw(tool.schema)
    return node


BACKEND = Backend(families.PROFILE, decode_error, Chat(), EmbeddingBatches())
