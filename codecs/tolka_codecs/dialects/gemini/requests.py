"""Reads the requests of Gemini's clients."""

from typing import Literal, get_args

from msgspec import Raw
from msgspec.structs import replace

from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.conversation import decode_contents, decode_instructions
from tolka_codecs.dialects.gemini.parts import DIALECT
from tolka_codecs.dialects.gemini.schemas import JSON_SCHEMAS
from tolka_codecs.dialects.gemini.spelling import LenientParser
from tolka_codecs.dialects.tool_lists import read_once
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Effort,
    Extra,
    Foreign,
    Output,
    Sampling,
    Thinking,
    Tool,
    ToolChoice,
    invalid,
)
from tolka_codecs.wire import ABSENT, extra_of, object_text

_CONFIG = "generationConfig"
_EFFORTS: dict[str, Effort] = {effort: effort for effort in get_args(Effort)}
_MODES: dict[str, Literal["auto", "none", "required"]] = {
    "MODE_UNSPECIFIED": "auto",
    "AUTO": "auto",
    "VALIDATED": "auto",
    "ANY": "required",
    "NONE": "none",
}
_parse_tools = LenientParser[shapes.Tools](shapes.Tools).request  # type: ignore[arg-type]


def decode_request(body: shapes.GenerateBody, model: str, stream: bool) -> ChatRequest:
    fields, spelling = body.leftovers(), set[str]()
    messages = decode_instructions(body.system_instruction) + decode_contents(body.contents)
    request = ChatRequest(model, messages, stream=stream, keeps_seals=True, keeps_ids=False)
    if body.tools is not ABSENT:
        request.tools, request.hosted_tools = _read_tools(body.tools)
    if body.tool_config is not None:
        _add_choice(request, body.tool_config, fields, spelling)
    if body.generation_config is not None:
        _add_settings(request, body.generation_config, fields, spelling)
    request.extra = Extra(DIALECT, tuple(fields), frozenset(spelling))
    return request


@read_once
def _read_tools(text: bytes) -> tuple[list[Tool] | None, list[Foreign] | None]:
    tools: list[Tool] = []
    hosted = []
    for each in _parse_tools(text, "tools") or ():
        if others := each.leftovers():
            place = "beside" if each.function_declarations else "after" if tools else "before"
            raw = {carried.path[0]: carried.value for carried in others}
            required = any(carried.weight == "contract" for carried in others)
            hosted.append(Foreign(DIALECT, raw, required, extra=extra_of(DIALECT, spelling=(place,))))
        tools += map(_tool, each.function_declarations or ())
    return tools or None, hosted or None


def _tool(wire: shapes.Declaration) -> Tool:
    given = wire.parameters_json_schema_snake if wire.parameters_json_schema is ABSENT else wire.parameters_json_schema
    schema, fields = object_text(given, "tools[].parametersJsonSchema"), wire.leftovers()
    if wire.parameters is not ABSENT and (openapi := object_text(wire.parameters, "tools[].parameters")):
        if schema is not None:
            raise invalid("tools[].parameters", "give this or `parametersJsonSchema`, not both.")
        schema = JSON_SCHEMAS[openapi]
        fields.append(Carried(("parameters",), Raw(openapi), "inert"))
    return Tool(wire.name, wire.description, schema, extra=extra_of(DIALECT, fields))


def _add_choice(request: ChatRequest, config: shapes.ToolConfig, fields: list[Carried], spelling: set[str]) -> None:
    fields += config.leftovers("toolConfig")
    if (wire := config.function_calling_config) is None:
        return
    fields += wire.leftovers("toolConfig", "functionCallingConfig")
    if (word := (wire.mode or "AUTO").upper()) not in _MODES:
        raise invalid("toolConfig.functionCallingConfig.mode", "expected AUTO, ANY, NONE or VALIDATED.")
    request.tool_choice = ToolChoice(_MODES[word], tuple(wire.allowed_function_names or ()) or None)
    if word == "VALIDATED":
        spelling.add("validated")
        request.tools = request.tools and [replace(tool, strict=True) for tool in request.tools]


def _add_settings(
    request: ChatRequest, wire: shapes.GenerationConfig, fields: list[Carried], spelling: set[str]
) -> None:
    fields += wire.leftovers(_CONFIG)
    request.sampling = Sampling(
        wire.temperature,
        wire.top_p,
        None if wire.top_k is None else int(wire.top_k),
        seed=wire.seed,
        frequency_penalty=wire.frequency_penalty,
        presence_penalty=wire.presence_penalty,
    )
    request.n, request.max_output_tokens = wire.candidate_count, wire.max_output_tokens
    request.stop = [*filter(None, wire.stop_sequences or ())] or None
    if wire.response_logprobs:
        request.logprobs = wire.logprobs or 0
    elif wire.logprobs:
        raise invalid(f"{_CONFIG}.logprobs", "it needs `responseLogprobs: true`.")
    request.output = _output(wire, fields, spelling)
    if wire.thinking_config is not None:
        request.thinking = _thinking(wire.thinking_config, fields, spelling)


def _output(wire: shapes.GenerationConfig, fields: list[Carried], spelling: set[str]) -> Output | None:
    mime = wire.response_mime_type
    schema = object_text(wire.response_json_schema, f"{_CONFIG}.responseJsonSchema")
    openapi = object_text(wire.response_schema, f"{_CONFIG}.responseSchema")
    if schema and openapi:
        raise invalid(f"{_CONFIG}.responseSchema", "give this or `responseJsonSchema`, not both.")
    if mime == "application/json" or (not mime and (schema or openapi)):
        if openapi is None:
            return Output(schema)
        # A spelling, since as a field it would outlive an adaptation that takes the schema away.
        spelling.add(f"openapi:{openapi.decode()}")
        return Output(JSON_SCHEMAS[openapi])
    if mime:
        fields.append(Carried((_CONFIG, "responseMimeType"), mime, "inert" if mime == "text/plain" else "contract"))
    if text := schema or openapi:
        fields.append(Carried((_CONFIG, "responseJsonSchema" if schema else "responseSchema"), Raw(text), "contract"))
    return None


def _thinking(wire: shapes.ThinkingConfig, fields: list[Carried], spelling: set[str]) -> Thinking | None:
    at = (_CONFIG, "thinkingConfig")
    fields += wire.leftovers(*at)
    shown = wire.include_thoughts_snake if wire.include_thoughts is None else wire.include_thoughts
    budget = wire.thinking_budget_snake if wire.thinking_budget is None else wire.thinking_budget
    level = wire.thinking_level or wire.thinking_level_snake or ""
    effort = _EFFORTS.get(level.lower())
    if level and effort is None:
        fields.append(Carried((*at, "thinkingLevel"), level, "inert" if level.endswith("UNSPECIFIED") else "hint"))
    if shown:
        spelling.add("thoughts")
    elif shown is False:
        fields.append(Carried((*at, "includeThoughts"), False, "inert"))
    if not shown and budget is None and effort is None:
        return None
    spelling.add("thinking")
    if budget == -1:
        spelling.add("dynamic")
    return Thinking(False) if budget == 0 else Thinking(True, effort, None if budget == -1 else budget)
