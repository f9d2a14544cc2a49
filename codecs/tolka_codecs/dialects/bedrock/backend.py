"""Writes requests for Bedrock's Converse API."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic.schemas import fitted
from tolka_codecs.dialects.arguments import object_schema
from tolka_codecs.dialects.bedrock.decoder import ConverseDecoder
from tolka_codecs.dialects.bedrock.embeddings import Embed
from tolka_codecs.dialects.bedrock.errors import decode_error
from tolka_codecs.dialects.bedrock.families import BASE_MODEL, PROFILE, foundation_model, path_of
from tolka_codecs.dialects.bedrock.history import Block, History, cache_point
from tolka_codecs.dialects.bedrock.inference import inference_fields
from tolka_codecs.dialects.turns import split_instructions
from tolka_codecs.model import CacheMark, ChatRequest, Extra, Output, Tool, Usage
from tolka_codecs.protocols import Backend, HttpRequest
from tolka_codecs.wire import present

MODEL_FIELDS = "additionalModelRequestFields"
# A route's options by these names are Converse's own. Any other is the model's.
_CONVERSE_OPTIONS = ("guardrailConfig", "performanceConfig", "serviceTier", "requestMetadata", "projectIdentifier")
_COUNTED = ("messages", "system", "toolConfig", MODEL_FIELDS)
_DISPLAY, _AUTOMATIC_CACHE = ("thinking", "display"), ("cache_control",)


class Chat:
    def encode_request(self, request: ChatRequest, ctx: Context) -> HttpRequest:
        path = path_of(ctx.model, "converse-stream" if request.stream else "converse")
        return HttpRequest(path, msgspec.json.encode(_body(request, ctx)))

    def decoder(self, request: ChatRequest, ctx: Context) -> ConverseDecoder:
        return ConverseDecoder(ctx)


def encode_count(request: ChatRequest, ctx: Context) -> HttpRequest:
    """Only a foundation model counts, not an inference profile."""
    counted = {key: value for key, value in _body(request, ctx).items() if key in _COUNTED}
    path = path_of(foundation_model(ctx.options.get(BASE_MODEL, ctx.model)), "count-tokens")
    return HttpRequest(path, msgspec.json.encode({"input": {"converse": counted}}))


class _Counted(msgspec.Struct, rename="camel"):
    input_tokens: int


def decode_count(body: bytes) -> Usage:
    return Usage(msgspec.json.decode(body, type=_Counted).input_tokens)


def _body(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    if request.completion:
        raise ctx.unsupported("prompt", "it has no text endpoint.")
    translated = _translated_extras(request.extra, ctx)
    common, own = inference_fields(request, translated.get(_DISPLAY), ctx)
    instructions, turns = split_instructions(request.messages)
    history = History(ctx)
    body: dict[str, Any] = {
        "system": history.instructions(instructions) or None,
        "messages": history.turns(turns),
        "inferenceConfig": common or None,
        "toolConfig": _tool_config(request, ctx),
        "outputConfig": request.output and _output_config(request.output, ctx),
    }
    if isinstance(control := translated.get(_AUTOMATIC_CACHE), dict):
        last = body["messages"][-1]["content"]
        if "cachePoint" not in last[-1]:
            last.append(cache_point(CacheMark(control.get("ttl")), ctx))
    if request.stop and "claude" in ctx.profile.traits:
        body["additionalModelResponseFieldPaths"] = ["/stop_sequence"]
    for name, value in ctx.options.items():
        if name in _CONVERSE_OPTIONS:
            body[name] = value
        elif name != BASE_MODEL:
            own = (value if name == MODEL_FIELDS else {name: value}) | own
    return present(body | {MODEL_FIELDS: own or None})


def _translated_extras(extra: Extra | None, ctx: Context) -> dict[tuple[str, ...], Any]:
    """Those of Anthropic's fields that Converse can express. The others are accounted for."""
    if extra is None:
        return {}
    usable = {_DISPLAY: "claude" in ctx.profile.traits, _AUTOMATIC_CACHE: ctx.profile.cache_marks}
    found = {carried.path: carried.value for carried in extra.fields if usable.get(carried.path)}
    ctx.leave_out(replace(extra, fields=tuple(carried for carried in extra.fields if carried.path not in found)))
    return found


def _output_config(output: Output, ctx: Context) -> dict[str, Any]:
    if output.schema is None:
        raise ctx.unsupported("response_format", "its structured output needs a schema.")
    schema = str(fitted(output.schema, ctx.notes, "output.schema"), "utf-8")
    definition = present({"schema": schema, "name": output.name or "response", "description": output.description})
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": definition}}}


def _tool_config(request: ChatRequest, ctx: Context) -> dict[str, Any] | None:
    for hosted in request.hosted_tools or ():
        ctx.admit(hosted, "tools[]")
    tools, choice = request.tools or [], request.tool_choice
    config: dict[str, Any] = {}
    if choice and choice.mode == "required" and choice.names and len(choice.names) == 1:
        config["toolChoice"] = {"tool": {"name": choice.names[0]}}
    elif choice:
        if choice.mode == "required":
            config["toolChoice"] = {"any": {}}
        if choice.names is not None:
            ctx.notes.add("tool_choice", "emulated", "the target is offered only the allowed tools")
            allowed = set(choice.names)
            tools = [tool for tool in tools if tool.name in allowed]
    nodes = config["tools"] = []
    for tool in tools:
        nodes.append(_tool(tool, ctx))
        if tool.cache is not None and "cached_tools" in ctx.profile.traits:
            nodes.append(cache_point(tool.cache, ctx))
        elif tool.cache is not None:
            ctx.notes.add("tools[].cache_control", "dropped", "the model takes no cache point among its tools")
    return config if nodes else None


def _tool(tool: Tool, ctx: Context) -> Block:
    if tool.extra is not None:
        ctx.leave_out(tool.extra, "tools[]")
    schema = object_schema(tool.schema)
    spec: dict[str, Any] = {"name": tool.name, "inputSchema": {"json": Raw(schema)}}
    if tool.strict:
        spec |= {"strict": True, "inputSchema": {"json": fitted(schema, ctx.notes, "tools[].schema")}}
    if tool.description and not tool.description.isspace():
        spec["description"] = tool.description
    return {"toolSpec": spec}


BACKEND = Backend(PROFILE, decode_error, Chat(), Embed())
