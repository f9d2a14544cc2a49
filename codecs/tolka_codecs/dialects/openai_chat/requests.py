"""Reads the requests of OpenAI clients."""

from msgspec.structs import replace

from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.dialects.openai_chat.parts import DIALECT, decode_cache, decode_messages
from tolka_codecs.dialects.tool_lists import read_once
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Completion,
    Foreign,
    Message,
    Output,
    Sampling,
    Text,
    Thinking,
    Tool,
    ToolChoice,
    invalid,
)
from tolka_codecs.wire import ABSENT, Parser, Unknown, extra_of, object_text

_parse_tools = Parser[shapes.Tools](shapes.Tools).request  # type: ignore[arg-type]


def decode_chat(body: shapes.ChatBody) -> ChatRequest:
    fields = _leftovers(body)
    request = _generation(body, decode_messages(body.messages))
    if body.tools is not ABSENT:
        request.tools, request.hosted_tools = _read_tools(body.tools)
    if body.functions:
        if request.tools or request.hosted_tools:
            raise invalid("functions", "send `tools` or `functions`, not both.")
        request.tools = [_tool(shapes.FunctionTool(function)) for function in body.functions]
    if (choice := body.tool_choice or body.function_call) is not None:
        request.tool_choice = _tool_choice(choice, fields)
    # A reply in the legacy shape has room for one call.
    request.parallel_tools = False if body.functions else body.parallel_tool_calls
    if body.response_format is not None:
        request.output = _output(body.response_format, fields)
    request.max_output_tokens = body.max_completion_tokens or body.max_tokens
    request.thinking = _thinking(body, fields)
    if body.logprobs or body.top_logprobs:
        request.logprobs = body.top_logprobs or 0
    spelling = ["max_completion_tokens"] * bool(body.max_completion_tokens) + ["reasoning"] * bool(body.reasoning)
    request.extra = extra_of(DIALECT, fields, spelling)
    return request


def decode_completion(body: shapes.CompletionBody) -> ChatRequest:
    given = [body.prompt] if isinstance(body.prompt, str) else body.prompt
    prompts = [prompt for prompt in given if isinstance(prompt, str)]
    if not prompts or len(prompts) < len(given):
        raise invalid("prompt", "expected text, or a list of texts. Token ids mean nothing to another model.")
    request = _generation(body, [Message("user", [Text(prompt)]) for prompt in prompts])
    request.completion = Completion(body.suffix or None, bool(body.echo))
    request.logprobs = body.logprobs
    request.extra = extra_of(DIALECT, _leftovers(body))
    return request


def _generation(body: shapes.Generation, messages: list[Message]) -> ChatRequest:
    stop = [body.stop] if isinstance(body.stop, str) else body.stop
    return ChatRequest(
        body.model,
        messages,
        sampling=Sampling(
            body.temperature,
            body.top_p,
            body.top_k,
            body.min_p,
            body.seed,
            body.frequency_penalty,
            body.presence_penalty,
            body.repetition_penalty,
        ),
        max_output_tokens=body.max_tokens,
        stop=[*filter(None, stop)] or None if stop else None,
        n=body.n,
        stream=bool(body.stream),
    )


def _leftovers(body: shapes.Generation) -> list[Carried]:
    fields = body.leftovers()
    if body.stream and body.stream_options:
        fields += body.stream_options.leftovers("stream_options")
    return fields


@read_once
def _read_tools(text: bytes) -> tuple[list[Tool] | None, list[Foreign] | None]:
    tools, hosted = [], []
    for wire in _parse_tools(text, "tools") or ():
        if isinstance(wire, Unknown):
            # The caller runs a custom tool itself, and so depends on it.
            hosted.append(Foreign(DIALECT, wire.raw, required=wire.raw["type"] == "custom"))
        else:
            tools.append(_tool(wire))
    return tools or None, hosted or None


def _tool(wire: shapes.FunctionTool) -> Tool:
    function = wire.function
    schema = object_text(function.parameters, "tools[].function.parameters")
    cache = decode_cache(wire.cache_control)
    extra = extra_of(DIALECT, wire.leftovers() + function.leftovers("function"))
    return Tool(function.name, function.description, schema, function.strict, cache=cache, extra=extra)


def _tool_choice(choice: object, fields: list[Carried]) -> ToolChoice | None:
    match choice:
        case "auto" | "none" | "required":
            return ToolChoice(choice)
        case shapes.Named(name=name) | shapes.NamedChoice(function=shapes.Named(name=name)):
            return ToolChoice("required", (name,))
        case shapes.AllowedChoice(allowed_tools=allowed):
            return ToolChoice(allowed.mode, tuple(tool.function.name for tool in allowed.tools))
        case Unknown():
            fields.append(Carried(("tool_choice",), choice.raw, "contract"))
    return None


def _output(wire: shapes.ResponseFormat, fields: list[Carried]) -> Output | None:
    fields += wire.leftovers("response_format")
    if wire.type != "json_schema":
        return Output() if wire.type == "json_object" else None
    spec = wire.json_schema
    if spec is None or (schema := object_text(spec.schema, "response_format.json_schema.schema")) is None:
        raise invalid("response_format.json_schema.schema", "the type `json_schema` needs a schema.")
    fields += spec.leftovers("response_format", "json_schema")
    return Output(schema, spec.name, spec.description, spec.strict)


def _thinking(body: shapes.ChatBody, fields: list[Carried]) -> Thinking | None:
    options = body.reasoning or _NO_OPTIONS
    if options.rest:
        fields += options.leftovers("reasoning")
    for level in (body.reasoning_effort, options.effort, body.think, options.enabled):
        if level is not None:
            return replace(Thinking.of(level), budget=options.max_tokens)
    return Thinking(True, budget=options.max_tokens) if options.max_tokens else None


_NO_OPTIONS = shapes.ReasoningOptions()
