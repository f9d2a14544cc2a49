"""The JSON that clients of the Responses API send.

Items and tools are parsed one by one: a message may lack its tag, and one hosted tool should not cost a whole body
the strict parse.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, field

from tolka_codecs.dialects.openai_chat.shapes import Alternatives, InputAudio, Penalty, Share
from tolka_codecs.model import Effort
from tolka_codecs.wire import ABSENT, Carry, Hint, Inert, Positive, Unknown, Wire, later

Name = Annotated[str, Meta(min_length=1)]
Detail = Annotated[Any, Carry(inert=("auto",))]
Contract = Annotated[Any, Carry(required=True)]


class _Block(Wire, kw_only=True):
    prompt_cache_breakpoint: Hint = None


class InputText(_Block, tag="input_text"):
    text: str


class OutputText(_Block, tag="output_text"):
    text: str
    annotations: Inert = None
    logprobs: Inert = None
    # The Python SDK adds this to the replies that it parses, and callers send them back.
    parsed: Any = None


class RefusalBlock(_Block, tag="refusal"):
    refusal: str


class ImageBlock(_Block, tag="input_image"):
    image_url: str | None = None
    file_id: str | None = None
    detail: Detail = None


class FileBlock(_Block, tag="input_file"):
    file_data: str | None = None
    file_url: str | None = None
    file_id: str | None = None
    filename: str | None = None
    detail: Detail = None


class AudioBlock(_Block, tag="input_audio"):
    input_audio: InputAudio


Block = InputText | OutputText | RefusalBlock | ImageBlock | FileBlock | AudioBlock | Unknown


class Identified(Wire, kw_only=True):
    id: str | None = None
    status: Inert = None
    # Codex's, on every item that it sends to what it takes for OpenAI.
    passthrough: Inert = field(default=None, name="internal_chat_message_metadata_passthrough")


class MessageItem(Identified, tag="message"):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Block] | None = None
    phase: Inert = None


class Thought(Wire):
    text: str
    type: str = "summary_text"


class ReasoningItem(Identified, tag="reasoning"):
    summary: list[Thought] | None = None
    content: list[Thought] | None = None
    encrypted_content: str | None = None


class _Call(Identified, kw_only=True):
    call_id: Name
    name: Name
    namespace: str | None = None
    caller: Inert = None


class FunctionCall(_Call, tag="function_call"):
    arguments: str
    # Also the Python SDK's.
    parsed_arguments: Any = None


class CustomCall(_Call, tag="custom_tool_call"):
    input: str


class FunctionOutput(Identified, tag="function_call_output"):
    call_id: Name
    output: str | list[Block]
    name: Inert = None
    namespace: Inert = None
    caller: Inert = None


class CustomOutput(FunctionOutput, tag="custom_tool_call_output"):
    pass


class AdditionalTools(Identified, tag="additional_tools"):
    tools: list[Raw]
    role: str | None = None


class Reference(Wire, tag="item_reference"):
    id: str


Item = (
    MessageItem
    | ReasoningItem
    | FunctionCall
    | CustomCall
    | FunctionOutput
    | CustomOutput
    | AdditionalTools
    | Reference
    | Unknown
)


class _Tool(Wire, kw_only=True):
    name: Name
    description: str | None = None
    defer_loading: bool | None = None
    allowed_callers: Hint = None


class FunctionTool(_Tool, tag="function"):
    parameters: Raw = ABSENT
    strict: bool | None = None
    output_schema: Hint = None


class CustomTool(_Tool, tag="custom"):
    format: Annotated[Any, Carry(inert=({"type": "text"},))] = None


class Namespace(Wire, tag="namespace"):
    # Each of its tools repeats it.
    name: Annotated[str, Meta(min_length=1, max_length=256)]
    tools: list[FunctionTool | CustomTool]
    description: str | None = None


AnyTool = FunctionTool | CustomTool | Namespace | Unknown


Tools = list[Raw] | None


class Format(Wire):
    type: Literal["text", "json_object", "json_schema"]
    name: str | None = None
    description: str | None = None
    schema: Raw = ABSENT
    strict: bool | None = None


class TextOptions(Wire):
    format: Format | None = None
    verbosity: Annotated[Any, Carry(inert=("medium",))] = None


class ReasoningOptions(Wire):
    effort: Effort | Literal["none"] | None = None
    # Whatever reasoning a model shows becomes the summary.
    summary: Inert = None
    generate_summary: Inert = None
    context: Annotated[Any, Carry(inert=("auto", "all_turns"))] = None
    mode: Annotated[Any, Carry(inert=("standard",))] = None


class Body(Wire):
    model: str
    input: str | list[Raw] | None = None
    instructions: str | None = None
    previous_response_id: str | None = None
    tools: Annotated[Raw, later(Tools)] = ABSENT
    tool_choice: Literal["auto", "none", "required"] | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    max_output_tokens: Positive | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Share | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    top_logprobs: Alternatives | None = None
    stream: bool | None = None
    include: list[str] | None = None
    # The gateway itself sees to these.
    store: Annotated[bool | None, Carry(inert=(...,))] = None
    background: Annotated[bool | None, Carry(inert=(...,))] = None
    metadata: Inert = None
    stream_options: Inert = None
    conversation: Contract = None
    moderation: Contract = None
    prompt: Contract = None
    client_metadata: Hint = None
    context_management: Hint = None
    max_tool_calls: Hint = None
    prompt_cache_key: Hint = None
    prompt_cache_options: Hint = None
    prompt_cache_retention: Hint = None
    safety_identifier: Hint = None
    service_tier: Annotated[Any, Carry(inert=("auto", "default"))] = None
    truncation: Annotated[Any, Carry(inert=("disabled",))] = None
    user: Hint = None
