"""What each family of models takes on Bedrock, which has one API for all and refuses what a model lacks.

Traits, beside those of Claude:
  results_alone        a turn with tool results may hold nothing else
  result_status        a result can be marked as an error
  cached_tools, long_cache      a cache point may follow a tool; it may last an hour
  nova_thinking, qwen_thinking, high_effort_only, reasoning_object    its switch for thinking, if not `reasoning_effort`
  always_thinks        thinking cannot be turned off
  no_thinking_switch   it thinks as it likes
  titan_embeddings     embeds in Titan's shape, not Cohere's
"""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from tolka_codecs.dialects.anthropic import claude
from tolka_codecs.dialects.cohere.embeddings import BATCH
from tolka_codecs.model import Profile

# The route's option that names the model behind an ARN.
BASE_MODEL = "base_model"
_CONVERSE: dict[str, Any] = {
    "parallel_tools": False,
    "deferred_tools": False,
    "idle_tools": False,
    "tool_name_pattern": r"[A-Za-z0-9_-]{1,64}",
    "call_id_pattern": r"[A-Za-z0-9_-]{1,64}",
    "documents": True,
    "media_urls": False,
    "system_anywhere": False,
    "reports_stop": True,
}
PROFILE = Profile(
    **_CONVERSE,
    embeddings=True,
    tool_choice=False,
    strict_tools=False,
    structured="tool",
    sampling=frozenset({"temperature", "top_p"}),
)

_NOVA = {"tool_choice": True, "cache_marks": True, "sampling": PROFILE.sampling | {"top_k"}}
_THINKS = {"thinking": True, "stop": False}
_FRONTIER = _THINKS | {"tool_choice": True, "sampling": frozenset(), "documents": False}
_EMBEDS = {"chat": False, "embeddings": True}
# Titan takes one text in a request, so its batch is how many requests go at once.
_TITAN_REQUESTS = 8
# By a pattern for the start of the model's id. The first that matches counts.
_FAMILIES: dict[str, tuple[dict[str, Any], str]] = {
    r"amazon\.titan-embed-(text|g1-text)": (_EMBEDS | {"embedding_batch": _TITAN_REQUESTS}, "titan_embeddings"),
    r"cohere\.embed": (_EMBEDS | {"embedding_batch": BATCH}, ""),
    r".*(embed|rerank|image|canvas|reel|sonic)|stability\.": ({"chat": False}, ""),
    r"amazon\.nova-2": (_NOVA | {"thinking": True}, "result_status nova_thinking"),
    r"amazon\.nova-micro": (_NOVA | {"vision": False, "documents": False}, "result_status"),
    r"amazon\.nova": (_NOVA, "result_status"),
    r"meta\.llama3-(8b|70b|2-[13]b)": ({"tools": False, "vision": False, "stop": False}, ""),
    r"meta\.": ({"stop": False}, "results_alone"),
    r"mistral\.": ({"call_id_pattern": r"[A-Za-z0-9]{9}", "stop": False}, "results_alone"),
    r"deepseek\.r1": ({"tools": False, "vision": False, "thinking": True}, "always_thinks no_thinking_switch"),
    r"deepseek\.|zai\.": (_THINKS, "high_effort_only"),
    r"openai\.gpt-oss": (_THINKS | {"vision": False}, "always_thinks"),
    r"openai\.": (_FRONTIER, "reasoning_object"),
    r"xai\.": (_FRONTIER, "reasoning_object always_thinks"),
    r"qwen\.qwen3-(?!coder)": (_THINKS, "qwen_thinking"),
    r"qwen\.|google\.|moonshot": ({"stop": False}, ""),
}
_CLAUDE_WITHOUT_CACHE = r"claude-3-(haiku|sonnet|opus|5-sonnet)"
_CLAUDE_WITH_SHORT_CACHE = r"claude-(3|(sonnet|opus)-4-(1|20))"
_CLAUDE_WITHOUT_SCHEMAS = r"claude-(opus-4-1|fable)"


def foundation_model(model: str) -> str:
    """The id without the ARN around it, and without the regions that an inference profile puts before it."""
    return re.sub(r"^(us|us-gov|eu|apac|jp|au|ca|in|global)\.", "", model.rpartition("/")[2])


@lru_cache(maxsize=256)
def path_of(model: str, action: str) -> str:
    return f"/model/{quote(model, safe='')}/{action}"


@lru_cache(maxsize=256)
def profile_of(model: str) -> Profile:
    model = foundation_model(model)
    if (profile := claude.profile_of(model)) is not None:
        return _on_bedrock(profile, model)
    changes, traits = next((rules for start, rules in _FAMILIES.items() if re.match(start, model)), ({}, ""))
    issuer = f"bedrock:{model.partition('.')[0]}" if changes.get("thinking") else None
    return replace(PROFILE, **{"embeddings": False} | changes, issuer=issuer, traits=frozenset(traits.split()))


def _on_bedrock(profile: Profile, model: str) -> Profile:
    """Claude's signatures hold wherever it is hosted, so the issuer stays."""
    traits = profile.traits | {"result_status", "cached_tools"}
    if not re.search(_CLAUDE_WITH_SHORT_CACHE, model):
        traits |= {"long_cache"}
    if re.search(_CLAUDE_WITHOUT_SCHEMAS, model):
        profile = replace(profile, structured="tool", strict_tools=False)
    return replace(profile, **_CONVERSE, cache_marks=not re.search(_CLAUDE_WITHOUT_CACHE, model), traits=traits)
