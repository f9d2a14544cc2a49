"""Reads the requests of Anthropic's clients."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw

from tolka_codecs import seals
from tolka_codecs.dialects.anthropic import shapes
from tolka_codecs.dialects.anthropic.parts import DIALECT, LISTED, VENDOR, decode_block, is_plain, marks
from tolka_codecs.dialects.tool_lists import read_once
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Extra,
    Foreign,
    Message,
    Output,
    Part,
    Reasoning,
    Sampling,
    Seal,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    invalid,
)
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.wire import ABSENT, Parser, check_depth, extra_of, object_text, present, value_of

# Claude Code opens its instructions with this line, whose end differs between conversations.
BILLING = "x-anthropic-billing-header"
# The `owner` of a seal that belongs to the text before the block that carries it.
TEXT_OWNER = ""
# Anthropic defines these tools, but the caller runs them, and so depends on them.
_CLIENT_TOOLS = ("bash_", "browser_", "computer_", "memory_", "text_editor_")
_MODES: dict[str, Literal["auto", "none", "required"]] = {"auto": "auto", "none": "none"}

_parse = Parser(shapes.MessagesBody).request
_parse_tools = Parser[shapes.Tools](shapes.Tools).request  # type: ignore[arg-type]


def decode_request(http: HttpRequest) -> ChatRequest:
    body = _parse(http.body)
    fields, spelling = body.leftovers(), set[str]()
    request = ChatRequest(
        body.model,
        _instructions(body.system, fields) + _messages(body.messages),
        sampling=Sampling(body.temperature, body.top_p, body.top_k),
        max_output_tokens=body.max_tokens,
        stop=[*filter(None, body.stop_sequences)] or None if body.stop_sequences else None,
        stream=bool(body.stream),
        keeps_seals=True,
        tells_stops_apart=True,
    )
    if body.stream is False:
        fields.append(Carried(("stream",), False, "inert"))
    if body.max_tokens == 0:
        # That only fills the cache. To other providers it is an error, or no limit at all.
        request.max_output_tokens = 1
        fields.append(Carried(("max_tokens",), 0))
        spelling.add("no_output")
    if body.tools is not ABSENT:
        request.tools, request.hosted_tools = _read_tools(body.tools)
    if body.tool_choice is not None:
        _add_choice(request, body.tool_choice, fields)
    if body.thinking or body.output_config or body.output_format:
        request.output = _output(body, fields)
        request.thinking = _thinking(body, fields, spelling)
    request.extra = Extra(DIALECT, tuple(fields), frozenset(spelling), _betas(http))
    return request


def _betas(http: HttpRequest) -> tuple[tuple[str, str], ...]:
    if not (betas := http.headers.get("anthropic-beta")):
        return ()
    if not re.fullmatch(r"[ -~]*", betas):
        raise invalid("anthropic-beta", "expected names in ASCII, with commas between them.")
    return (("anthropic-beta", betas),)


def _instructions(system: str | list[shapes.TextBlock] | None, fields: list[Carried]) -> list[Message]:
    if not system:
        return []
    if isinstance(system, str):
        return [Message("system", [Text(system)])]
    first = system[0].text
    if first.startswith(f"{BILLING}:") and "\n" not in first.rstrip():
        # As a field, it stays out of other providers' prompts, which then share a prefix in their caches.
        fields.append(Carried((BILLING,), first))
        system = system[1:]
    parts = [decode_block(block, {}) for block in system]
    return [Message("system", parts, LISTED if is_plain(parts) else None)] if parts else []


def _messages(turns: list[shapes.Turn]) -> list[Message]:
    messages: list[Message] = []
    calls: dict[str, str] = {}
    for turn in turns:
        role, content, extra = turn.role, turn.content, None
        if isinstance(content, str):
            parts: list[Part] = [Text(content)]
        elif content is not None:
            parts = []
            for block in content:
                part = decode_block(block, calls)
                if (owner := _OWNERS.get(type(part), role)) != role:
                    raise invalid(f"messages[{len(messages)}].content", f"it has a block that only the {owner} sends.")
                parts.append(part)
            if role == "assistant":
                parts = _unwrapped(parts)
            if is_plain(parts):
                extra = LISTED
        elif role == "system":
            parts = []
        else:
            raise invalid(f"messages[{len(messages)}].content", f"a message from the {role} needs content.")
        if role == "system" or turn.rest or turn.output_config or turn.clear_at:
            spelling = {role, *(extra.spelling if extra else ())}
            extra = extra_of(DIALECT, turn.leftovers(), spelling)
        messages.append(Message(role, parts, extra))
    return messages


_OWNERS: dict[type, str] = {Reasoning: "assistant", ToolCall: "assistant", ToolResult: "user"}


def _unwrapped(parts: list[Part]) -> list[Part]:
    """Open the envelopes among the signatures, and give each seal back to the part that it came with."""
    owned: dict[str, Seal] | None = None
    text = None
    for part in parts:
        if type(part) is Text:
            text = part
        elif type(part) is Reasoning and part.seal is not None and not part.seal.redacted:
            envelope = seals.unwrap(part.seal.data, VENDOR)
            part.seal = envelope.seal if envelope.owner is None else None
            owned = owned or {}
            if envelope.seal is not None and envelope.owner:
                owned[envelope.owner] = envelope.seal
            elif envelope.owner == TEXT_OWNER and text is not None:
                text.seal = envelope.seal
    return parts if owned is None else seals.return_to_owners(parts, owned)


@read_once
def _read_tools(text: bytes) -> tuple[list[Tool] | None, list[Foreign] | None]:
    tools, hosted = [], []
    raws = None
    for index, wire in enumerate(_parse_tools(text, "tools") or ()):
        if wire.type not in (None, "custom"):
            raws = raws or msgspec.json.decode(text, type=list[Raw])
            check_depth(bytes(raws[index]), "tools")
            raw: dict[str, Any] = value_of(raws[index], "tools")
            place = extra_of(DIALECT, spelling=(str(index),))
            hosted.append(Foreign(DIALECT, raw, raw["type"].startswith(_CLIENT_TOOLS), extra=place))
            continue
        if not wire.name:
            raise invalid(f"tools[{index}].name", "a tool needs a name.")
        schema = object_text(wire.input_schema, "tools[].input_schema")
        cache, extra = marks(wire, _TYPED if wire.type else None)
        tools.append(Tool(wire.name, wire.description, schema, wire.strict, wire.defer_loading, cache, extra))
    return tools or None, hosted or None


_TYPED = Extra(DIALECT, (Carried(("type",), "custom", "inert"),))


def _add_choice(request: ChatRequest, wire: shapes.ToolChoice, fields: list[Carried]) -> None:
    if wire.type == "tool" and not wire.name:
        raise invalid("tool_choice.name", "the type `tool` needs the name of one.")
    mode = _MODES.get(wire.type, "required")
    names = (wire.name,) if wire.type == "tool" and wire.name else None
    hosted = [tool.raw.get("name") for tool in request.hosted_tools or ()]
    if mode == "required" and hosted and (not request.tools or wire.name in hosted):
        raw = {"type": wire.type, "name": wire.name, "disable_parallel_tool_use": wire.disable_parallel_tool_use}
        fields.append(Carried(("tool_choice",), present(raw), "contract"))
    else:
        request.tool_choice = ToolChoice(mode, names)
        if wire.disable_parallel_tool_use is not None:
            request.parallel_tools = not wire.disable_parallel_tool_use
    fields += wire.leftovers("tool_choice")


def _output(body: shapes.MessagesBody, fields: list[Carried]) -> Output | None:
    config = body.output_config or _NO_CONFIG
    fields += config.leftovers("output_config")
    if (wire := config.format or body.output_format) is None:
        return None
    if (schema := object_text(wire.schema, "output_config.format.schema")) is None:
        raise invalid("output_config.format.schema", "the type `json_schema` needs a schema.")
    fields += wire.leftovers("output_config", "format")
    return Output(schema)


def _thinking(body: shapes.MessagesBody, fields: list[Carried], spelling: set[str]) -> Thinking | None:
    wire, effort = body.thinking, (body.output_config or _NO_CONFIG).effort
    if wire is None:
        spelling.add("effort_alone")
        return Thinking(True, effort) if effort else None
    fields += wire.leftovers("thinking")
    if wire.type in ("enabled", "adaptive"):
        spelling.add(wire.type)
        return Thinking(True, effort, wire.budget_tokens)
    if effort:
        fields.append(Carried(("output_config", "effort"), effort))
    if wire.type in ("disabled", "between_tools"):
        spelling.add(wire.type)
        return Thinking(False)
    unknown = present({"type": wire.type, "budget_tokens": wire.budget_tokens})
    fields += [Carried(("thinking", key), value) for key, value in unknown.items()]
    return None


_NO_CONFIG = shapes.OutputConfig()
