"""What a caller can ask for. `None` means unset, and a request is never mutated: every attempt starts from it."""

from typing import Literal

from msgspec import Struct

from tolka_codecs.model.extra import Extra
from tolka_codecs.model.parts import CacheMark, Foreign, Message

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]


class Tool(Struct, frozen=True, gc=False):
    name: str
    description: str | None = None
    # JSON text: most requests need never parse it, and it is its own cache key.
    schema: bytes | None = None
    strict: bool | None = None
    # The model is to see this tool only once a tool search has found it.
    deferred: bool | None = None
    cache: CacheMark | None = None
    extra: Extra | None = None


class ToolChoice(Struct, frozen=True, gc=False):
    """`names` narrows the choice, so a named tool is `required` with one name."""

    mode: Literal["auto", "none", "required"]
    names: tuple[str, ...] | None = None


class Output(Struct, frozen=True, gc=False):
    """The answer must be JSON: any object, or a value that fits `schema` (JSON text)."""

    schema: bytes | None = None
    name: str | None = None
    description: str | None = None
    strict: bool | None = None


class Sampling(Struct, frozen=True, omit_defaults=True, gc=False):
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repeat_penalty: float | None = None


class Thinking(Struct, frozen=True, gc=False):
    enabled: bool
    effort: Effort | None = None
    budget: int | None = None

    @classmethod
    def of(cls, level: bool | Effort | Literal["none"]) -> "Thinking":
        if isinstance(level, bool):
            return cls(level)
        return cls(False) if level == "none" else cls(True, level)


class Completion(Struct, frozen=True, gc=False):
    """Marks a request as text to continue: each user message is a prompt of its own, and gets `n` choices."""

    suffix: str | None = None
    echo: bool = False
    # Wrap the prompt, with any system message and images, in the model's template.
    templated: bool = False


class ChatRequest(Struct, gc=False):
    model: str
    messages: list[Message]
    tools: list[Tool] | None = None
    # Tools that the provider runs itself, such as web search.
    hosted_tools: list[Foreign] | None = None
    tool_choice: ToolChoice | None = None
    parallel_tools: bool | None = None
    output: Output | None = None
    sampling: Sampling = Sampling()
    max_output_tokens: int | None = None
    stop: list[str] | None = None
    thinking: Thinking | None = None
    n: int | None = None
    # How many alternatives to give for each token; 0 gives the chosen token alone.
    logprobs: int | None = None
    completion: Completion | None = None
    # The least context window that the caller wants.
    window: int | None = None
    stream: bool = False
    # The caller's dialect can hand seals back, so the gateway need not store them.
    keeps_seals: bool = False
    # The caller's dialect hands the ids of calls back. If not, those in the history are minted by position.
    keeps_ids: bool = True
    # The caller's dialect tells a stop sequence from a natural end.
    tells_stops_apart: bool = False
    extra: Extra | None = None


class CountRequest(Struct, gc=False):
    """How many input tokens would this take? Answered by a `Usage`."""

    chat: ChatRequest


class EmbeddingRequest(Struct, gc=False):
    """Answered by `Embeddings`. Has `texts` or, until the engine has decoded them, cl100k `token_ids`."""

    model: str
    texts: list[str]
    token_ids: list[list[int]] | None = None
    dimensions: int | None = None
    truncate: bool | None = None
    purpose: Literal["query", "document", "classification", "clustering", "similarity"] | None = None
    extra: Extra | None = None
    # The least context window that the caller wants.
    window: int | None = None


class RerankRequest(Struct, gc=False):
    """Answered by a `Ranking`."""

    model: str
    query: str
    documents: list[str]
    top_n: int | None = None
    truncate: bool | None = None
    extra: Extra | None = None


class LoadRequest(Struct, gc=False):
    """Bring a model into memory, or with `unload` put it out. Answered by `None`."""

    model: str
    unload: bool = False
    window: int | None = None
    extra: Extra | None = None


class ListModels(Struct, gc=False):
    """Answered by a list of `ModelInfo`."""

    loaded_only: bool = False


class ShowModel(Struct, gc=False):
    """Answered by a `ModelInfo`."""

    model: str


Request = ChatRequest | CountRequest | EmbeddingRequest | RerankRequest | LoadRequest | ListModels | ShowModel
