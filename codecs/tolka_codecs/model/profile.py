"""What one model on one provider can do: the dialect's defaults, then discovery, then the configuration."""

from typing import Literal

from msgspec import Struct

from tolka_codecs.model.request import Sampling

ALL_SAMPLING = frozenset(Sampling.__struct_fields__)


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    chat: bool = True
    # A text endpoint, and filling in before a suffix.
    completion: bool = False
    insert: bool = False
    # The text endpoint can give the prompt back, with the probabilities of its tokens.
    echo: bool = False
    embeddings: bool = False
    rerank: bool = False

    tools: bool = True
    # The provider itself obeys `tool_choice`, `parallel_tools`, a tool's `strict` and `deferred`.
    tool_choice: bool = True
    parallel_tools: bool = True
    strict_tools: bool = True
    deferred_tools: bool = False
    # Tools can be sent that may not be called, and earlier calls can be sent without tools.
    idle_tools: bool = True
    # Tool schemas reach the model as they are sent.
    whole_schemas: bool = True
    # Regular expressions that tool names and call ids must match in full.
    tool_name_pattern: str | None = None
    call_id_pattern: str | None = None
    # native: the provider shows the schema to the model and enforces it.
    # grammar: it only constrains sampling, and the model can then call no tool. tool: only through a forced tool.
    structured: Literal["native", "grammar", "tool"] = "native"
    structured_with_tools: bool = True
    # Any JSON object can be asked for, with no schema. named: only if the prompt has the word "JSON".
    json_mode: Literal["free", "named", "none"] = "free"
    # The model may leave calls or think tags in its text, or give arguments of the wrong type.
    needs_mending: bool = False
    # The template opens the think tag itself, so the model's text is reasoning up to the closing tag.
    starts_thinking: bool = False

    thinking: bool = False
    # An earlier turn of calls is refused without its reasoning.
    needs_reasoning: bool = False
    # Whose seals this target takes back.
    issuer: str | None = None

    vision: bool = True
    documents: bool = False
    audio: bool = False
    # The provider fetches media by address itself.
    media_urls: bool = False
    image_types: frozenset[str] = frozenset({"image/png", "image/jpeg", "image/webp", "image/gif"})
    media_in_results: bool = False

    # A system message may follow other messages, and there may be several.
    system_anywhere: bool = True
    sampling: frozenset[str] = ALL_SAMPLING
    stop: bool = True
    # A reply says whether a stop sequence ended it.
    reports_stop: bool = False
    # The most stop sequences that a request may have.
    max_stops: int | None = None
    # One may be nothing but white space.
    blank_stops: bool = True
    # The model's own stop sequences, where a request's would replace them.
    own_stop: tuple[str, ...] = ()
    logprobs: bool = False
    choices: bool = False
    cache_marks: bool = False
    # Send fields of the provider's own dialect that the gateway does not know.
    extras: bool = True

    context_window: int | None = None
    # A request can ask for a window of some size.
    sizes_window: bool = False
    max_output_tokens: int | None = None
    embedding_width: int | None = None
    embedding_batch: int | None = None

    # Quirks that concern one dialect alone, named in its folder.
    traits: frozenset[str] = frozenset()

    @property
    def capabilities(self) -> list[str]:
        """What a caller can use through the gateway, which emulates tools for any chat model."""
        usable = {
            "completion": self.chat,
            "tools": self.chat,
            "thinking": self.chat and self.thinking,
            "vision": self.chat and self.vision,
            "insert": self.insert,
            "embedding": self.embeddings,
            "rerank": self.rerank,
        }
        return [name for name, present in usable.items() if present]
