"""Reads a request to `/v1/responses`, and words it again for the response, which repeats most of it."""

from typing import Any

import msgspec
from msgspec import Raw

from tolka_codecs.dialects.openai_responses import shapes
from tolka_codecs.dialects.openai_responses.conversation import Conversation
from tolka_codecs.dialects.openai_responses.parts import DIALECT, Node
from tolka_codecs.dialects.openai_responses.tools import Toolbox, decode_choice
from tolka_codecs.dialects.tool_lists import read_once
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Extra,
    GatewayError,
    Message,
    Output,
    Sampling,
    Text,
    Thinking,
    ToolChoice,
    invalid,
)
from tolka_codecs.wire import Carry, Parser, object_text

ENCRYPTED = "reasoning.encrypted_content"
LOGPROBS = "message.output_text.logprobs"
_INSTRUCTIONS = Extra(DIALECT, spelling=frozenset({"instructions"}))
_PLAIN_TEXT = Raw(b'{"format":{"type":"text"}}')
_NO_REASONING = shapes.ReasoningOptions()
_parse_tools = Parser[shapes.Tools](shapes.Tools).request  # type: ignore[arg-type]


@read_once
def read_tools(text: bytes) -> tuple[Toolbox, Raw]:
    """The body's own tools, and the list as a response repeats it."""
    box = Toolbox()
    return box, _on_one_line(box.add(_parse_tools(text, "tools") or [], "tools"))


def decode_request(body: shapes.Body, items: list[tuple[Raw, shapes.Item]], box: Toolbox) -> ChatRequest:
    """`items` is the whole conversation, and `box` has the body's own tools."""
    if body.background:
        problem = "`background` is not served: the gateway answers while the caller waits. Stream the response instead."
        raise GatewayError("unsupported", problem, param="background")
    fields = body.leftovers()
    leading = [Message("system", [Text(body.instructions)], _INSTRUCTIONS)] if body.instructions else []
    talk = Conversation(box, leading)
    talk.read(items)
    if not talk.messages and body.prompt is None and body.conversation is None:
        raise GatewayError("invalid_request", "`input` is required.", param="input", code="missing_required_parameter")
    if talk.added_tools:
        # A tool that is added again replaces the earlier one.
        box.tools = list({tool.name: tool for tool in box.tools}.values())
        fields.append(Carried(("input",), talk.added_tools, "inert"))
    include = body.include or ()
    if body.include is not None:
        # The other values ask about hosted tools and stored items, and are noted with those.
        fields.append(Carried(("include",), body.include, "inert"))
    request = ChatRequest(
        body.model,
        talk.messages,
        box.tools or None,
        box.hosted or None,
        _tool_choice(body.tool_choice, box, fields),
        body.parallel_tool_calls,
        _output(body.text, fields) if body.text else None,
        Sampling(body.temperature, body.top_p, None, None, None, body.frequency_penalty, body.presence_penalty),
        body.max_output_tokens,
        logprobs=body.top_logprobs or 0 if body.top_logprobs or LOGPROBS in include else None,
        stream=bool(body.stream),
        keeps_seals=ENCRYPTED in include or talk.sealed,
    )
    if body.reasoning:
        fields += body.reasoning.leftovers("reasoning")
        request.thinking = body.reasoning.effort and Thinking.of(body.reasoning.effort)
    request.extra = Extra(DIALECT, tuple(fields), frozenset({"string"} if type(body.input) is str else ()))
    return request


def _tool_choice(choice: Any, box: Toolbox, fields: list[Carried]) -> ToolChoice | None:
    if not isinstance(choice, dict):
        return ToolChoice(choice) if choice else None
    carried = Carry(required=True).carry(("tool_choice",), choice)
    if (decoded := decode_choice(choice, box)) is None:
        fields.append(carried)
    return decoded


def _output(text: shapes.TextOptions, fields: list[Carried]) -> Output | None:
    fields += text.leftovers("text")
    if (wire := text.format) is None:
        return None
    fields += wire.leftovers("text", "format")
    if wire.type == "text":
        fields.append(Carried(("text", "format", "type"), "text", "inert"))
        return None
    if wire.type == "json_object":
        return Output()
    if (schema := object_text(wire.schema, "text.format.schema")) is None:
        raise invalid("text.format.schema", "the type `json_schema` needs a schema.")
    return Output(schema, wire.name, wire.description, wire.strict)


def encode_format(output: Output) -> Node:
    if output.schema is None:
        return {"type": "json_object"}
    node = {"type": "json_schema", "name": output.name or "response", "schema": Raw(output.schema)}
    return node | {"description": output.description, "strict": output.strict}


def repeat(body: shapes.Body, request: ChatRequest, tools: Raw) -> Node:
    """The schemas want a value for each setting, so OpenAI's default stands in for one that was not given."""
    reasoning = body.reasoning or _NO_REASONING
    return {
        "instructions": body.instructions and Raw(msgspec.json.encode(body.instructions)),
        "previous_response_id": body.previous_response_id,
        "tools": tools,
        "tool_choice": body.tool_choice or "auto",
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "text": _repeat_text(body.text, request.output) if body.text else _PLAIN_TEXT,
        "reasoning": {"effort": reasoning.effort, "summary": reasoning.summary},
        "max_output_tokens": body.max_output_tokens,
        "max_tool_calls": body.max_tool_calls,
        "temperature": 1.0 if body.temperature is None else body.temperature,
        "top_p": 1.0 if body.top_p is None else body.top_p,
        "frequency_penalty": body.frequency_penalty or 0.0,
        "presence_penalty": body.presence_penalty or 0.0,
        "top_logprobs": body.top_logprobs or 0,
        "truncation": body.truncation or "disabled",
        "store": body.store is not False,
        "background": False,
        "service_tier": "default",
        "metadata": body.metadata or {},
        "safety_identifier": body.safety_identifier,
        "prompt_cache_key": body.prompt_cache_key,
    }


def _repeat_text(text: shapes.TextOptions, output: Output | None) -> Raw:
    node = encode_format(output) if output else {"type": "text"}
    if output and output.schema:
        node |= {"description": output.description or "", "strict": bool(output.strict)}
    return _on_one_line({"format": node, "verbosity": text.verbosity or "medium"})


def _on_one_line(value: object) -> Raw:
    """The caller's own JSON may be laid out in lines, which would end a frame of the stream."""
    return Raw(msgspec.json.encode(value).replace(b"\n", b"").replace(b"\r", b""))
