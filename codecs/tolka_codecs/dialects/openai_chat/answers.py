"""The JSON that servers of OpenAI's dialect answer with. Fields that come with every token are declared."""

from typing import Any

from msgspec import Struct

from tolka_codecs.model import Logprob
from tolka_codecs.wire import Inert, Wire


class Function(Wire):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class Call(Wire):
    index: int | None = None
    id: str | None = None
    type: str | None = None
    function: Function | None = None
    custom: dict[str, str] | None = None


class Piece(Struct, gc=False):
    """Mistral sends a list of these in place of text."""

    text: str = ""
    thinking: "str | list[Piece]" = ""


class Said(Wire):
    """A whole message, or a delta."""

    role: str | None = None
    content: str | list[Piece] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    thinking: str | None = None
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    annotations: list[Any] | None = None
    reasoning_details: list[Any] | None = None


class Logprobs(Struct, gc=False):
    content: list[Logprob] | None = None
    # The table of a text completion.
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float] | None] | None = None


class Choice(Wire):
    index: int = 0
    delta: Said | None = None
    message: Said | None = None
    text: str | None = None
    logprobs: Logprobs | None = None
    finish_reason: str | None = None
    error: Any = None
    stop_reason: Inert = None
    native_finish_reason: Inert = None
    token_ids: Inert = None
    content_filter_results: Inert = None


class InputDetails(Wire):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    audio_tokens: Inert = None


class OutputDetails(Wire):
    reasoning_tokens: int | None = None
    audio_tokens: Inert = None
    accepted_prediction_tokens: Inert = None
    rejected_prediction_tokens: Inert = None


class Tokens(Wire):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: InputDetails | None = None
    completion_tokens_details: OutputDetails | None = None
    prompt_cache_hit_tokens: Inert = None
    prompt_cache_miss_tokens: Inert = None


class Answer(Wire):
    """A whole reply, or a chunk."""

    choices: list[Choice] | None = None
    usage: Tokens | None = None
    error: Any = None
    id: Any = None
    object: Any = None
    created: Any = None
    model: Any = None
    # Padding of random length, under OpenAI's name and Mistral's.
    obfuscation: Any = None
    p: Any = None
    system_fingerprint: Inert = None
    service_tier: Inert = None
    provider: Inert = None
    timings: Inert = None
    x_groq: Inert = None
    prompt_filter_results: Inert = None
    prompt_token_ids: Inert = None
