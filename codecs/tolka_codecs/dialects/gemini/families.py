"""What each generation of Gemini can do, and how it is told to think.

needs_signatures   refuses a turn of calls that has no thought signature
budget_only        takes no thinking level
always_thinks      cannot be told not to think
lite               thinks to no budget under 512
level:NAME         takes this thinking level
"""

import math
import re
from functools import lru_cache
from typing import Any, get_args

from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.gemini.embeddings import MAX_BATCH
from tolka_codecs.dialects.gemini.parts import VENDOR
from tolka_codecs.model import Effort, Profile, Thinking

_SAMPLING = frozenset({"temperature", "top_p", "top_k", "seed"})
_EFFORTS = get_args(Effort)
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192}


def _levels(names: str) -> set[str]:
    return {f"level:{name}" for name in names.split()}


PROFILE = Profile(
    embeddings=True,
    parallel_tools=False,
    strict_tools=False,
    tool_name_pattern=r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    thinking=True,
    issuer=VENDOR,
    documents=True,
    audio=True,
    image_types=frozenset({"image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}),
    media_in_results=True,
    system_anywhere=False,
    sampling=_SAMPLING | {"frequency_penalty", "presence_penalty"},
    max_stops=5,
    logprobs=True,
    embedding_batch=MAX_BATCH,
    traits=frozenset(_levels("low medium high")),
)


@lru_cache(maxsize=256)
def profile_of(model: str) -> Profile:
    """A name without a version, such as `gemini-flash-latest`, is taken for the newest generation."""
    if "embedding" in model:
        return replace(PROFILE, chat=False, thinking=False, context_window=8192 if "embedding-2" in model else 2048)
    # Google's own models refuse the penalties that its API defines.
    profile = replace(PROFILE, sampling=_SAMPLING, embeddings=False) if "gem" in model else PROFILE
    if "gemma-3" in model:
        return replace(profile, thinking=False, media_in_results=False)
    found = re.search(r"gemini-(\d{1,2}(?:\.\d)?)-", model)
    version, pro = float(found[1]) if found else math.inf, "-pro" in model
    if version < 3:
        traits = {"budget_only"} | ({"always_thinks"} if pro else {"lite"} if "-lite" in model else set())
        profile = replace(profile, thinking=version >= 2.5, structured_with_tools=False, media_in_results=False)
    elif "gemma" in model:
        traits = _levels("minimal high")
    elif pro or version >= 3.7:
        traits = _levels("low high" if version == 3 else "low medium high") | {"needs_signatures"}
    else:
        traits = _levels("minimal low medium high") | {"needs_signatures"}
    return replace(profile, traits=frozenset(traits))


def thinking_config(wish: Thinking, ctx: Context) -> dict[str, Any]:
    """The nearest that the model comes to what a caller of another dialect asked for."""
    traits = ctx.profile.traits
    config: dict[str, Any] = {"includeThoughts": True} if wish.enabled else {}
    if "budget_only" in traits:
        return config | {"thinkingBudget": _budget(wish, ctx)}
    if not wish.enabled:
        ctx.notes.add("thinking", "changed", "the model always thinks, so it gets its lowest level")
        return {"thinkingLevel": _nearest_level("minimal", traits).upper()}
    if wish.effort:
        if (level := _nearest_level(wish.effort, traits)) != wish.effort:
            ctx.notes.add("thinking.effort", "changed", f"the model's nearest level is {level}")
        if wish.budget:
            ctx.notes.add("thinking.budget", "dropped", "the level stands in for it")
        return config | {"thinkingLevel": level.upper()}
    return config | {"thinkingBudget": _budget(wish, ctx)} if wish.budget else config


def _nearest_level(effort: str, traits: frozenset[str]) -> str:
    offered: list[str] = [level for level in reversed(_EFFORTS) if f"level:{level}" in traits]
    return min(offered, key=lambda level: abs(_EFFORTS.index(level) - _EFFORTS.index(effort)), default=effort)


def _budget(wish: Thinking, ctx: Context) -> int:
    traits = ctx.profile.traits
    least, most = (128, 32768) if "always_thinks" in traits else (512 if "lite" in traits else 1, 24576)
    if not wish.enabled:
        if "always_thinks" not in traits:
            return 0
        ctx.notes.add("thinking", "changed", "the model always thinks, so it gets its lowest budget")
        return least
    if wish.budget:
        if wish.effort:
            ctx.notes.add("thinking.effort", "dropped", "the budget stands in for it")
        if not least <= wish.budget <= most:
            ctx.notes.add("thinking.budget", "changed", f"the model takes from {least} to {most} tokens")
        return min(max(wish.budget, least), most)
    if wish.effort is None:
        # The model decides.
        return -1
    budget = _BUDGETS.get(wish.effort, most)
    ctx.notes.add("thinking.effort", "emulated", f"the model thinks to a budget, which is {budget} tokens")
    return budget
