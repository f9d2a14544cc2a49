"""How the servers that speak OpenAI's dialect differ, as data.

Traits:
  as_spelled                          nothing is known of it, so each field keeps the name that the caller used
  max_tokens, max_completion_tokens   the one name of the limit that it takes; else the caller's spelling is kept
  random_seed, repetition_penalty     its name for the seed, and for `repeat_penalty`
  no_developer                        it knows only the role `system`
  no_stream_options                   it reports usage unasked, and refuses to be asked
  no_reasoning_history                it refuses earlier reasoning
  reasoning_field                     it reads earlier reasoning from `reasoning`, not `reasoning_content`
  thinking_object, reasoning_object, template_thinking    its switch for thinking, if not `reasoning_effort`
  on_off_effort                       its only efforts are `none` and `high`
  always_thinks, thinks_unasked       thinking cannot be turned off; it is on unless turned off
  thinking_fixes_sampling             while it thinks, it refuses temperature, top_p and the penalties
  base64_embeddings                   it can send vectors as base64
"""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from tolka_codecs.model import Profile

PROFILE = Profile(
    completion=True,
    insert=True,
    embeddings=True,
    rerank=True,
    thinking=True,
    documents=True,
    audio=True,
    media_urls=True,
    logprobs=True,
    choices=True,
    cache_marks=True,
    embedding_batch=2048,
    traits=frozenset({"as_spelled"}),
)
_PLAIN = frozenset({"temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"})
_HOSTED = {"sampling": _PLAIN, "completion": False, "insert": False, "rerank": False, "cache_marks": False}
_TEXT_AND_IMAGES = {"documents": False, "audio": False, "cache_marks": False}
_NAMES = {"tool_name_pattern": r"[a-zA-Z0-9_-]{1,64}"}


@dataclass(frozen=True)
class Flavor:
    # Signs of this server: the ends of its host names, and the `owned_by` in its list of models.
    signs: tuple[str, ...]
    changes: dict[str, Any]
    traits: str = ""
    # By a pattern for the start of a model's name. The first that matches counts.
    models: dict[str, "Flavor"] = field(default_factory=dict)

    def profile(self, model: str, base: Profile = PROFILE) -> Profile:
        traits = base.traits - {"as_spelled"} | frozenset(self.traits.split())
        profile = replace(base, **self.changes, traits=traits)
        special = next((flavor for pattern, flavor in self.models.items() if re.match(pattern, model)), None)
        return special.profile(model, profile) if special else profile


_REASONER = {"stop": False}
# Claude Code and opencode ask for 32,000 tokens whatever the model, and OpenAI refuses more than it can write.
_LIMITS = {
    rf"(ft:)?({start})": Flavor((), {"max_output_tokens": limit})
    for start, limit in {
        r"gpt-3|gpt-4-turbo|gpt-4o-2024-05": 4096,
        r"(chat)?gpt-4o|gpt-5-chat": 16384,
        r"gpt-4\.1": 32768,
    }.items()
}
OPENAI_MODELS = {
    r"text-embedding": Flavor((), {"chat": False, "embeddings": True}),
    r"gpt-3\.5-turbo-instruct|davinci|babbage": Flavor(
        (), {"completion": True, "insert": True, "echo": True, "thinking": False}
    ),
    r"(ft:)?(gpt-[34]|chatgpt|gpt-5-chat)": Flavor((), {"thinking": False, "embeddings": False}, models=_LIMITS),
    r"o\d|gpt-5($|-)|gpt-5\.\d-(pro|chat)|gpt-5\.1-codex": Flavor(
        (), _REASONER, "always_thinks thinking_fixes_sampling"
    ),
    r"gpt-5\.[1-4]": Flavor((), _REASONER, "thinking_fixes_sampling"),
    r"gpt-[5-9]": Flavor((), _REASONER, "thinks_unasked thinking_fixes_sampling"),
}
_OPENAI = _HOSTED | _NAMES | {"call_id_pattern": r".{1,40}", "max_stops": 4, "json_mode": "named"}
_OPENAI_TRAITS = "max_completion_tokens no_reasoning_history base64_embeddings"

FLAVORS = {
    "compatible": Flavor((), {}, "as_spelled"),
    "openai": Flavor(("api.openai.com",), _OPENAI, _OPENAI_TRAITS, OPENAI_MODELS),
    "azure": Flavor((".azure.com",), _OPENAI | {"documents": False}, _OPENAI_TRAITS, OPENAI_MODELS),
    "vllm": Flavor(
        ("vllm",),
        {"documents": False, "cache_marks": False, "insert": False, "system_anywhere": False, "echo": True},
        "no_developer repetition_penalty reasoning_field template_thinking base64_embeddings",
    ),
    # It takes `tool_choice` and ignores a named tool, and its grammar is not shown to the model.
    "llama.cpp": Flavor(
        ("llamacpp",),
        {
            "documents": False,
            "cache_marks": False,
            "insert": False,
            "system_anywhere": False,
            "choices": False,
            "media_urls": False,
            "tool_choice": False,
            "strict_tools": False,
            "structured": "grammar",
            "structured_with_tools": False,
            "image_types": frozenset({"image/png", "image/jpeg"}),
        },
        "template_thinking",
    ),
    "lmstudio": Flavor(
        ("organization_owner",),
        _TEXT_AND_IMAGES
        | {"choices": False, "media_urls": False, "rerank": False, "tool_choice": False, "system_anywhere": False}
        | {"structured": "grammar", "structured_with_tools": False, "logprobs": False},
        "max_tokens no_developer",
    ),
    "groq": Flavor(
        ("api.groq.com",),
        _HOSTED
        | _TEXT_AND_IMAGES
        | {"sampling": frozenset({"temperature", "top_p", "seed"}), "choices": False, "logprobs": False}
        | {"embeddings": False, "structured_with_tools": False, "max_stops": 4, "json_mode": "named"},
        "no_reasoning_history",
    ),
    "deepseek": Flavor(
        ("api.deepseek.com",),
        _HOSTED
        | _TEXT_AND_IMAGES
        | _NAMES
        | {"sampling": _PLAIN - {"seed"}, "choices": False, "embeddings": False}
        | {"needs_reasoning": True, "json_mode": "named"},
        "max_tokens no_developer thinking_object",
    ),
    "moonshot": Flavor(
        ("api.moonshot.ai", "api.moonshot.cn"),
        _HOSTED | _TEXT_AND_IMAGES | {"embeddings": False, "media_urls": False, "needs_reasoning": True},
        "max_tokens no_developer thinking_object",
    ),
    "mistral": Flavor(
        ("mistral.ai",),
        _HOSTED | _TEXT_AND_IMAGES | {"call_id_pattern": r"[a-zA-Z0-9]{9}", "extras": False, "system_anywhere": False},
        "max_tokens random_seed no_developer no_stream_options no_reasoning_history",
    ),
    "openrouter": Flavor(
        ("openrouter.ai",),
        {"choices": False, "insert": False},
        "max_tokens repetition_penalty reasoning_field reasoning_object",
    ),
    "xai": Flavor(
        ("api.x.ai",),
        _HOSTED | _TEXT_AND_IMAGES,
        "no_reasoning_history",
        {r"grok-(3-mini|4|code)": Flavor((), {"stop": False, "sampling": frozenset({"temperature", "top_p", "seed"})})},
    ),
    "cohere": Flavor(
        ("api.cohere.ai", "api.cohere.com"),
        _HOSTED
        | _TEXT_AND_IMAGES
        | {"choices": False, "logprobs": False, "parallel_tools": False, "extras": False, "embedding_batch": 96},
        "max_tokens no_reasoning_history on_off_effort",
    ),
}


def flavor_of(sign: str) -> Flavor | None:
    return next((flavor for flavor in FLAVORS.values() if sign.endswith(flavor.signs)), None)
