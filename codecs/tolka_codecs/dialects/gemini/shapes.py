"""The wire's objects. A field that ends in `_snake` is a second spelling, which the Python SDK sends."""

from typing import Annotated, Any

from msgspec import Meta, Raw, field

from tolka_codecs.wire import ABSENT, Carry, Hint, Inert, Int64, Positive, Wire, later

Contract = Annotated[Any, Carry(required=True)]


class Camel(Wire, rename="camel"):
    pass


class Source(Camel):
    """`inlineData` has `data`, and `fileData` an address."""

    data: str | None = None
    file_uri: str | None = None
    mime_type: str | None = None
    display_name: str | None = None
    file_uri_snake: str | None = field(default=None, name="file_uri")
    mime_type_snake: str | None = field(default=None, name="mime_type")


class FunctionCall(Camel):
    name: str
    args: Raw = ABSENT
    id: str | None = None


class Attachment(Camel):
    inline_data: Source | None = None
    file_data: Source | None = None
    inline_data_snake: Source | None = field(default=None, name="inline_data")


class FunctionResponse(Camel):
    name: str
    response: dict[str, Any] | None = None
    id: str | None = None
    parts: list[Attachment] | None = None


class Part(Attachment):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


class Content(Camel):
    parts: list[Part] | None = None
    role: str | None = None


class Declaration(Camel):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: Raw = ABSENT
    parameters_json_schema: Raw = ABSENT
    parameters_json_schema_snake: Raw = field(default=ABSENT, name="parameters_json_schema")
    response_json_schema: Hint = None
    response_json_schema_snake: Hint = field(default=None, name="response_json_schema")


class ToolSet(Camel):
    """Every field but the first is a hosted tool."""

    function_declarations: list[Declaration] | None = None
    google_search: Hint = None
    code_execution: Hint = None
    url_context: Hint = None
    computer_use: Contract = None


class CallingConfig(Camel):
    mode: str | None = None
    allowed_function_names: list[str] | None = None


class ToolConfig(Camel):
    function_calling_config: CallingConfig | None = None


Budget = Annotated[int, Meta(ge=-1, le=2**31)]


class ThinkingConfig(Camel):
    include_thoughts: bool | None = None
    thinking_budget: Budget | None = None
    thinking_level: str | None = None
    include_thoughts_snake: bool | None = field(default=None, name="include_thoughts")
    thinking_budget_snake: Budget | None = field(default=None, name="thinking_budget")
    thinking_level_snake: str | None = field(default=None, name="thinking_level")


class GenerationConfig(Camel):
    temperature: float | None = None
    top_p: float | None = None
    # The Python SDK writes it as `40.0`.
    top_k: Annotated[float, Meta(ge=0, le=2**31, multiple_of=1)] | None = None
    seed: Int64 | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    candidate_count: Positive | None = None
    max_output_tokens: Positive | None = None
    stop_sequences: list[str] | None = None
    response_logprobs: bool | None = None
    logprobs: Annotated[int, Meta(ge=0, le=20)] | None = None
    response_mime_type: str | None = None
    response_schema: Raw = ABSENT
    response_json_schema: Raw = ABSENT
    thinking_config: ThinkingConfig | None = None
    response_modalities: Annotated[Any, Carry(inert=([], ["TEXT"], ["Text"], ["text"]), required=True)] = None
    response_format: Contract = None
    media_resolution: Hint = None


Tools = list[ToolSet] | None


class GenerateBody(Camel):
    contents: Annotated[list[Content], Meta(min_length=1)]
    system_instruction: Content | None = None
    tools: Annotated[Raw, later(Tools)] = ABSENT
    tool_config: ToolConfig | None = None
    generation_config: GenerationConfig | None = None
    # The path names the model, so this is never read or passed on.
    model: str | None = None
    safety_settings: Annotated[Any, Carry(inert=([],))] = None
    labels: Hint = None
    cached_content: Contract = None
    continuation_token: Contract = None


class CountBody(Camel):
    contents: list[Content] | None = None
    generate_content_request: GenerateBody | None = None


class EmbedBody(Camel):
    content: Content
    model: str | None = None
    task_type: str | None = None
    title: str | None = None
    output_dimensionality: Positive | None = None


class BatchEmbedBody(Camel):
    requests: Annotated[list[EmbedBody], Meta(min_length=1)]


class Token(Camel):
    token: str = ""
    log_probability: float = 0
    token_id: int | None = None


class Alternatives(Camel):
    candidates: list[Token] = field(default_factory=list)


class Logprobs(Camel):
    chosen_candidates: list[Token] = field(default_factory=list)
    top_candidates: list[Alternatives] = field(default_factory=list)
    log_probability_sum: float | None = None


class Candidate(Camel):
    content: Content | None = None
    index: Annotated[int, Meta(ge=0)] = 0
    finish_reason: str | None = None
    logprobs_result: Logprobs | None = None
    finish_message: Inert = None
    avg_logprobs: Inert = None
    safety_ratings: Inert = None
    citation_metadata: Inert = None
    grounding_metadata: Inert = None


class Usage(Camel):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    cached_content_token_count: int | None = None
    total_token_count: int | None = None
    tool_use_prompt_token_count: Annotated[int | None, Carry(inert=(...,))] = None
    prompt_tokens_details: Inert = None
    candidates_tokens_details: Inert = None
    cache_tokens_details: Inert = None
    service_tier: Inert = None


class Response(Camel):
    """A whole reply, or one frame of a stream."""

    candidates: list[Candidate] | None = None
    usage_metadata: Raw = ABSENT
    model_version: str | None = None
    response_id: str | None = None
    prompt_feedback: Annotated[dict[str, Any] | None, Carry(inert=(...,))] = None
    error: Any = None
