"""The JSON that Ollama clients send. Every field of Ollama's own request types is declared."""

from typing import Annotated, Literal

from msgspec import Meta, Raw

from tolka_codecs.dialects.ollama.options import Options
from tolka_codecs.model import Effort
from tolka_codecs.wire import ABSENT, Carry, Inert, Wire, later


class Function(Wire):
    name: str
    arguments: Raw = ABSENT
    # The call's place in its message, which the order says too.
    index: int | None = None


class Call(Wire):
    function: Function
    id: str | None = None
    type: Literal["function", ""] | None = None


class ChatMessage(Wire):
    role: str
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Call] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    # Not Ollama's, but how many clients name the tool of a result.
    name: str | None = None


class Definition(Wire):
    name: str
    description: str | None = None
    parameters: Raw = ABSENT


class FunctionTool(Wire):
    function: Definition
    type: Literal["function", ""] | None = None


Tools = list[FunctionTool] | None


class ModelBody(Wire, kw_only=True):
    model: str
    options: Options | None = None
    # It means nothing to a provider that loads no models.
    keep_alive: Annotated[float | int | str | None, Carry(inert=(...,))] = None


class Generation(ModelBody, kw_only=True):
    stream: bool | None = None
    format: Raw = ABSENT
    think: bool | Effort | Literal["none"] | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Meta(ge=0, le=20)] | None = None
    truncate: Annotated[bool | None, Carry(inert=(False,))] = None
    shift: Annotated[bool | None, Carry(inert=(False,))] = None
    _debug_render_only: bool | None = None


class ChatBody(Generation, kw_only=True):
    messages: list[ChatMessage] | None = None
    tools: Annotated[Raw, later(Tools)] = ABSENT


class GenerateBody(Generation, kw_only=True):
    prompt: str | None = None
    system: str | None = None
    suffix: str | None = None
    images: list[str] | None = None
    raw: bool | None = None
    template: Annotated[str | None, Carry(inert=("",), required=True)] = None
    # The conversation so far, in the model's own tokens.
    context: Annotated[list[int] | None, Carry(inert=([],), required=True)] = None


class EmbedBody(ModelBody, kw_only=True):
    input: str | list[str] | None = None
    truncate: bool | None = None
    dimensions: Annotated[int, Meta(ge=0, le=2**31)] | None = None


class LegacyEmbedBody(ModelBody, kw_only=True):
    prompt: str | None = None


class ShowBody(Wire):
    model: str | None = None
    # The older spelling, which the `ollama` command still uses.
    name: str | None = None
    verbose: bool | None = None
    system: Inert = None
    template: Inert = None
    options: Inert = None
