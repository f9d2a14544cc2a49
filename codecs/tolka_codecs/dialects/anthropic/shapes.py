"""The JSON of the Messages API. What the official SDKs and Claude Code usually send is declared."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from tolka_codecs.wire import ABSENT, Carry, Hint, Inert, Int64, Positive, Unknown, Wire, later

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Contract = Annotated[Any, Carry(required=True)]


class CacheControl(Wire):
    type: Literal["ephemeral"] = "ephemeral"
    ttl: str | None = None
    scope: Inert = None


class Cacheable(Wire, kw_only=True):
    cache_control: CacheControl | None = None


class TextBlock(Cacheable, tag="text"):
    text: str
    citations: Annotated[Any, Carry(inert=([],))] = None


class Base64Source(Wire, tag="base64"):
    media_type: str
    data: str


class TextSource(Wire, tag="text"):
    data: str
    media_type: Literal["text/plain"] = "text/plain"


class UrlSource(Wire, tag="url"):
    url: str


class FileSource(Wire, tag="file"):
    file_id: str


class ImageBlock(Cacheable, tag="image"):
    source: Base64Source | UrlSource | FileSource | Unknown


class DocumentBlock(Cacheable, tag="document"):
    source: Base64Source | TextSource | UrlSource | FileSource | Unknown
    title: str | None = None
    context: Hint = None
    citations: Annotated[Any, Carry(inert=({"enabled": False},))] = None


class ThinkingBlock(Cacheable, tag="thinking"):
    thinking: str = ""
    signature: str | None = None


class RedactedBlock(Cacheable, tag="redacted_thinking"):
    data: str


class ToolUseBlock(Cacheable, tag="tool_use"):
    id: str
    name: str
    input: Raw = ABSENT
    caller: Annotated[Any, Carry(inert=({"type": "direct"},))] = None
    toolset_name: Hint = None


class ReferenceBlock(Cacheable, tag="tool_reference"):
    tool_name: str


class ToolResultBlock(Cacheable, tag="tool_result"):
    tool_use_id: str
    content: str | list[TextBlock | ImageBlock | DocumentBlock | ReferenceBlock | Unknown] | None = None
    is_error: bool | None = None


Block = (
    TextBlock
    | ImageBlock
    | DocumentBlock
    | ThinkingBlock
    | RedactedBlock
    | ToolUseBlock
    | ToolResultBlock
    | ReferenceBlock
    | Unknown
)


class Turn(Wire):
    role: Literal["user", "assistant", "system"]
    content: str | list[Block] | None = None
    # Only on a system message.
    output_config: Hint = None
    clear_at: Annotated[Any, Carry(inert=("never",))] = None


class ToolSpec(Cacheable):
    """With a `type` other than `custom` it is one of Anthropic's own tools, which have no schema."""

    type: str | None = None
    name: str | None = None
    description: str | None = None
    input_schema: Raw = ABSENT
    strict: bool | None = None
    defer_loading: bool | None = None
    eager_input_streaming: Inert = None
    input_examples: Hint = None
    allowed_callers: Annotated[Any, Carry(inert=(["direct"],))] = None


Tools = list[ToolSpec] | None


class ToolChoice(Wire):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class Thinking(Wire):
    type: str
    budget_tokens: Positive | None = None
    display: Annotated[Any, Carry(inert=("summarized",))] = None


class Format(Wire):
    type: Literal["json_schema"]
    schema: Raw


class OutputConfig(Wire):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: Format | None = None


class MessagesBody(Wire):
    model: str
    messages: Annotated[list[Turn], Meta(min_length=1)]
    max_tokens: Count | None = None
    system: str | list[TextBlock] | None = None
    stream: bool | None = None
    tools: Annotated[Raw, later(Tools)] = ABSENT
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    # Where older SDKs put `output_config.format`.
    output_format: Format | None = None
    stop_sequences: list[str] | None = None
    temperature: Share | None = None
    top_p: Share | None = None
    top_k: Int64 | None = None
    metadata: Annotated[Any, Carry(inert=({},))] = None
    cache_control: Hint = None
    context_management: Hint = None
    safeguards: Hint = None
    mcp_servers: Annotated[Any, Carry(inert=([],))] = None
    container: Hint = None
    service_tier: Annotated[Any, Carry(inert=("auto", "standard_only"))] = None
    speed: Annotated[Any, Carry(inert=("standard",))] = None
    inference_geo: Annotated[Any, Carry(inert=("global",), required=True)] = None
    # These stand for history that only Anthropic has.
    thread: Contract = None
    resumption: Contract = None


class Usage(Wire):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens_details: dict[str, Any] | None = None
    cache_creation: Inert = None
    server_tool_use: Inert = None
    service_tier: Inert = None
    inference_geo: Inert = None
    speed: Inert = None


class Ending(Wire):
    """The `delta` of a `message_delta` event."""

    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: Inert = None
    container: Inert = None


class Reply(Ending, kw_only=True):
    content: list[Block]
    id: str | None = None
    type: str | None = None
    role: str | None = None
    model: str | None = None
    usage: Usage | None = None
    context_management: Inert = None
    diagnostics: Inert = None


class MessageStart(Wire, tag="message_start"):
    message: Reply


class BlockStart(Wire, tag="content_block_start"):
    index: int
    content_block: Block


class MessageDelta(Wire, tag="message_delta"):
    delta: Ending
    usage: Usage | None = None
    context_management: Inert = None
