"""The JSON that OpenAI clients send. Every field of the published schemas is declared."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from tolka_codecs.model import Effort
from tolka_codecs.wire import ABSENT, Carry, Hint, Inert, Int64, Positive, Unknown, Wire, later

Alternatives = Annotated[int, Meta(ge=0, le=20)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
Share = Annotated[float, Meta(ge=0, le=1)]


class CacheControl(Wire):
    type: Literal["ephemeral"] = "ephemeral"
    ttl: str | None = None


class _Block(Wire, kw_only=True):
    # Not OpenAI's, but the way that clients of other gateways mark a cache for Claude.
    cache_control: CacheControl | None = None
    prompt_cache_breakpoint: Hint = None


class TextBlock(_Block, tag="text"):
    text: str


class RefusalBlock(_Block, tag="refusal"):
    refusal: str


class ImageUrl(Wire):
    url: str
    detail: Annotated[Any, Carry(inert=("auto",))] = None


class ImageBlock(_Block, tag="image_url"):
    image_url: ImageUrl | str


class InputAudio(Wire):
    data: str
    format: str


class AudioBlock(_Block, tag="input_audio"):
    input_audio: InputAudio


class File(Wire):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class FileBlock(_Block, tag="file"):
    file: File


Block = TextBlock | RefusalBlock | ImageBlock | AudioBlock | FileBlock | Unknown


class FunctionCall(Wire):
    name: str
    arguments: str | dict[str, Any] | None = None
    # The Python SDK adds this to the replies that it parses, and callers send them back.
    parsed_arguments: Inert = None


class Call(Wire):
    id: str | None = None
    type: Literal["function", "custom"] | None = None
    function: FunctionCall | None = None
    custom: dict[str, Any] | None = None
    index: int | None = None


class ChatMessage(Wire):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Block] | None = None
    name: str | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    function_call: FunctionCall | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    thinking: str | None = None
    audio: Annotated[Any, Carry(required=True)] = None
    annotations: Inert = None
    parsed: Inert = None


class Function(Wire):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: Raw = ABSENT
    strict: bool | None = None


class FunctionTool(Wire, tag="function"):
    function: Function
    cache_control: CacheControl | None = None


Tools = list[FunctionTool | Unknown] | None


class Named(Wire):
    name: str


class NamedChoice(Wire, tag="function"):
    function: Named


class AllowedTools(Wire):
    mode: Literal["auto", "required"]
    tools: list[NamedChoice]


class AllowedChoice(Wire, tag="allowed_tools"):
    allowed_tools: AllowedTools


class JsonSchema(Wire):
    name: str | None = None
    description: str | None = None
    schema: Raw = ABSENT
    strict: bool | None = None


class ResponseFormat(Wire):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(Wire):
    include_usage: bool | None = None
    include_obfuscation: Inert = None


class ReasoningOptions(Wire):
    effort: Effort | Literal["none"] | None = None
    enabled: bool | None = None
    max_tokens: Positive | None = None


class Generation(Wire, kw_only=True):
    """What chat and text completions have in common."""

    model: str
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Positive | None = None
    n: Positive | None = None
    stop: str | list[str] | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Share | None = None
    seed: Int64 | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    # Not OpenAI's, but most compatible servers take these three.
    top_k: Int64 | None = None
    min_p: Share | None = None
    repetition_penalty: float | None = None
    logit_bias: Annotated[Any, Carry(inert=({},))] = None
    user: Hint = None


class ChatBody(Generation, kw_only=True):
    messages: Annotated[list[ChatMessage], Meta(min_length=1)]
    tools: Annotated[Raw, later(Tools)] = ABSENT
    tool_choice: Literal["auto", "none", "required"] | NamedChoice | AllowedChoice | Unknown | None = None
    parallel_tool_calls: bool | None = None
    functions: list[Function] | None = None
    function_call: Literal["auto", "none"] | Named | None = None
    response_format: ResponseFormat | None = None
    max_completion_tokens: Positive | None = None
    logprobs: bool | None = None
    top_logprobs: Alternatives | None = None
    reasoning_effort: Effort | Literal["none"] | None = None
    # OpenRouter's and Ollama's spellings of the same wish.
    reasoning: ReasoningOptions | None = None
    think: bool | Effort | None = None
    audio: Annotated[Any, Carry(required=True)] = None
    modalities: Annotated[Any, Carry(inert=(["text"], []), required=True)] = None
    moderation: Annotated[Any, Carry(required=True)] = None
    web_search_options: Hint = None
    metadata: Annotated[Any, Carry(inert=({},))] = None
    prediction: Hint = None
    prompt_cache_key: Hint = None
    prompt_cache_options: Hint = None
    prompt_cache_retention: Hint = None
    safety_identifier: Hint = None
    service_tier: Annotated[Any, Carry(inert=("auto", "default"))] = None
    store: Annotated[Any, Carry(inert=(False,))] = None
    verbosity: Annotated[Any, Carry(inert=("medium",))] = None


class CompletionBody(Generation, kw_only=True):
    prompt: str | list[str | int | list[int]]
    suffix: str | None = None
    echo: bool | None = None
    logprobs: Alternatives | None = None
    best_of: Annotated[Any, Carry(inert=(1,))] = None


class EmbeddingBody(Wire):
    model: str
    input: str | list[str | int | list[int]]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: Positive | None = None
    # Not OpenAI's: cut a text that is too long, rather than refuse it.
    truncate: bool | None = None
    user: Hint = None
