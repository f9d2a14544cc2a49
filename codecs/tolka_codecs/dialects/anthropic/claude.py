"""What each Claude model takes, wherever it is hosted. Traits state the rules, so a configuration can correct them.

claude           the rules that all share: a temperature up to 1, and few sampling settings beside thinking
no_adaptive      thinks only to a budget
no_budget        thinks only adaptively
no_effort, no_xhigh, no_max        lacks `output_config.effort`, or that level of it
between_tools    that is its least thinking, in place of `disabled`
always_thinks    thinking cannot be turned off
one_sampler      refuses `temperature` together with `top_p`
compatible       another maker's model behind the same API: takes unsigned thinking, and no billing line
"""

import re
from functools import lru_cache
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic.parts import DIALECT, VENDOR
from tolka_codecs.model import ChatRequest, Message, Part, Profile, Reasoning, Sampling, Thinking, ToolResult, spelled

MIN_BUDGET = 1024
# For a model whose own limit is not known.
DEFAULT_MAX_TOKENS = 8192
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}
_VERSION = re.compile(r"(?<!\d)(\d)(?:[-.](\d)(?!\d))?(?!\d)")
_NEWEST = 99.0

PROFILE = Profile(
    deferred_tools=True,
    tool_name_pattern=r"[A-Za-z0-9_-]{1,128}",
    call_id_pattern=r"[A-Za-z0-9_-]+",
    thinking=True,
    issuer=VENDOR,
    documents=True,
    media_urls=True,
    media_in_results=True,
    sampling=frozenset({"temperature", "top_p", "top_k"}),
    cache_marks=True,
    json_mode="none",
    reports_stop=True,
)


@lru_cache(maxsize=256)
def profile_of(model: str) -> Profile | None:
    """`None` for another maker's model, also one named after Claude. A version past these rules gets the newest."""
    if not (claude := re.search(r"(?:^|[./])claude(.*)", model.lower())):
        return None
    name = claude[1]
    line = next((line for line in ("opus", "sonnet", "haiku") if line in name), "fable")
    found = _VERSION.search(re.sub(r"-v\d.*", "", name))
    version = float(f"{found[1]}.{found[2] or 0}") if found else _NEWEST
    traits = {
        "claude": True,
        "no_adaptive": version < 4.6,
        "no_budget": version >= 4.7,
        "no_effort": version < (4.5 if line == "opus" else 4.6),
        "no_xhigh": version < 4.7,
        "no_max": version < 4.6,
        "between_tools": line == "sonnet" and version >= 5.5,
        "always_thinks": line == "fable" or (line == "opus" and version >= 5.5),
        "one_sampler": version >= 4.1,
    }
    return replace(
        PROFILE,
        tool_choice=not (traits["always_thinks"] or traits["between_tools"]),
        strict_tools=version >= 4.1,
        structured="native" if version >= 4.1 else "tool",
        blank_stops=False,
        deferred_tools=version >= 4.5,
        thinking=version >= 3.7,
        system_anywhere=version >= (4.8 if line in ("opus", "fable") else 5.5),
        sampling=PROFILE.sampling if version < 4.7 else frozenset(),
        context_window=1_000_000 if version >= 4.6 else 200_000,
        max_output_tokens=_output_limit(line, version),
        traits=frozenset(filter(traits.get, traits)),
    )


def _output_limit(line: str, version: float) -> int:
    if version < 3.7:
        return 4096 if version < 3.5 else 8192
    if line == "opus" and version < 4.5:
        return 32_000
    return 128_000 if version >= 4.6 else 64_000


class Settled(Struct):
    """Settings that the model takes together. `thinking` is the object on the wire."""

    max_tokens: int
    sampling: Sampling
    thinking: dict[str, Any] | None = None
    effort: str | None = None

    @property
    def thinks(self) -> bool:
        return self.thinking is not None and self.thinking["type"] in ("enabled", "adaptive")


def settle(request: ChatRequest, ctx: Context) -> Settled:
    """Resolve each clash with a note. A forced tool and the caller's limit win over thinking."""
    limit = request.max_output_tokens or ctx.profile.max_output_tokens
    if limit is None:
        limit = DEFAULT_MAX_TOKENS
        ctx.notes.add("max_output_tokens", "emulated", f"the target needs a limit, so it is {limit}")
    settled = Settled(limit, request.sampling)
    if request.thinking is not None:
        if request.thinking.enabled:
            _think(settled, request.thinking, request, ctx)
        else:
            _do_not_think(settled, request, ctx)
    if "claude" in ctx.profile.traits:
        _fit_sampling(settled, ctx)
    return settled


def _do_not_think(settled: Settled, request: ChatRequest, ctx: Context) -> None:
    traits = ctx.profile.traits
    if "always_thinks" in traits:
        ctx.notes.add("thinking", "changed", "the model always thinks, so it is asked for its least effort")
        settled.effort = "low"
    elif "between_tools" in traits or ("claude" not in traits and spelled(request.extra, DIALECT, "between_tools")):
        settled.thinking = {"type": "between_tools"}
    else:
        settled.thinking = {"type": "disabled"}


def _think(settled: Settled, wish: Thinking, request: ChatRequest, ctx: Context) -> None:
    traits = ctx.profile.traits
    own = request.extra is not None and request.extra.dialect == DIALECT
    # Compatible servers know budgets, and get the newer words only from a client that chose them.
    only_budget = "compatible" in traits and not own
    if wish.effort and "no_effort" not in traits and not only_budget:
        settled.effort = _nearest_effort(wish.effort, ctx)
    if spelled(request.extra, DIALECT, "effort_alone") and wish.effort:
        if settled.effort is None:
            ctx.notes.add("thinking.effort", "dropped", "the model has no such setting")
    elif only_budget or "no_adaptive" in traits or (wish.budget and "no_budget" not in traits):
        _think_to_a_budget(settled, wish, request, ctx)
    else:
        settled.thinking = {"type": "adaptive"}
        if wish.budget:
            ctx.notes.add("thinking.budget", "changed", "the model takes no budget, so it sets the effort")
            fitting = [level for level, budget in _BUDGETS.items() if budget <= wish.budget]
            settled.effort = settled.effort or (fitting[:4][-1] if len(fitting) > 1 else "low")
        if "no_budget" in traits and not own:
            # These models keep their thinking to themselves unless asked.
            settled.thinking["display"] = "summarized"


def _nearest_effort(effort: str, ctx: Context) -> str:
    level = "low" if effort == "minimal" else "high" if f"no_{effort}" in ctx.profile.traits else effort
    if level != effort:
        ctx.notes.add("thinking.effort", "changed", f"the model's nearest level is {level}")
    return level


def _think_to_a_budget(settled: Settled, wish: Thinking, request: ChatRequest, ctx: Context) -> None:
    budget = wish.budget or _BUDGETS[wish.effort or "medium"]
    if wish.budget is None and budget >= settled.max_tokens:
        budget = max(settled.max_tokens // 2, 1)
    if "claude" in ctx.profile.traits:
        if obstacle := _obstacle(request, settled.max_tokens):
            ctx.notes.add("thinking", "dropped", obstacle)
            settled.thinking = {"type": "disabled"}
            return
        betas = dict(request.extra.headers).get("anthropic-beta", "") if request.extra else ""
        # With interleaved thinking, the budget is that of the whole turn.
        if budget >= settled.max_tokens and not (wish.budget and request.tools and "interleaved-thinking" in betas):
            budget = settled.max_tokens // 2
        budget = max(budget, MIN_BUDGET)
    if wish.budget is None:
        ctx.notes.add("thinking", "emulated", f"the model thinks to a budget, which is {budget} tokens")
    elif budget != wish.budget:
        ctx.notes.add("thinking.budget", "changed", f"it must be at least {MIN_BUDGET} and under the output limit")
    elif wish.effort and settled.effort is None:
        ctx.notes.add("thinking.effort", "dropped", "the budget stands in for it")
    settled.thinking = {"type": "enabled", "budget_tokens": budget}


def _obstacle(request: ChatRequest, max_tokens: int) -> str | None:
    if request.tool_choice is not None and request.tool_choice.mode == "required":
        return "the model cannot think before a forced tool call"
    if max_tokens <= MIN_BUDGET:
        return f"the model thinks only with an output limit above {MIN_BUDGET}"
    if _began_unsigned(request.messages):
        return "the assistant's turn began without signed thinking, and cannot take it up halfway"
    return None


def _began_unsigned(messages: list[Message]) -> bool:
    """A turn lasts from the user's last own message through every call and result since."""
    opening: list[Part] = []
    for is_assistant, group in groupby(reversed(messages), lambda message: message.role == "assistant"):
        parts = [part for message in group for part in message.parts]
        if is_assistant:
            opening = parts
        elif not any(type(part) is ToolResult for part in parts):
            break
    return bool(opening) and not any(type(part) is Reasoning and part.seal for part in opening)


def _fit_sampling(settled: Settled, ctx: Context) -> None:
    def change(name: str, value: float | None, reason: str) -> None:
        ctx.notes.add(name, "dropped" if value is None else "changed", reason)
        settled.sampling = replace(settled.sampling, **{name: value})

    given = settled.sampling
    if settled.thinks:
        if given.temperature not in (None, 1):
            change("temperature", None, "the model takes none while it thinks")
        if given.top_k is not None:
            change("top_k", None, "the model takes none while it thinks")
        if given.top_p is not None and given.top_p < 0.95:
            change("top_p", 0.95, "that is the least that the model takes while it thinks")
    elif (given.temperature or 0) > 1:
        change("temperature", 1, "that is the most that the model takes")
    if "one_sampler" in ctx.profile.traits and settled.sampling.temperature is not None:
        if given.top_p == 1:
            settled.sampling = replace(settled.sampling, top_p=None)
        elif given.top_p is not None:
            change("top_p", None, "the model takes `temperature` or `top_p`, not both")
