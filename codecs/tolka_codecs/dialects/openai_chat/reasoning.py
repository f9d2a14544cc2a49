"""The rules of OpenAI's reasoning models, which hold on the chat wire and on Responses alike."""

from typing import Any

from msgspec import to_builtins

from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Thinking

# Each setting that thinking fixes, and the value that it is fixed at.
_FIXED = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}
_BUDGET_LEVELS = ((2048, "low"), (16384, "medium"))


def effort_for(thinking: Thinking, ctx: Context) -> str:
    traits = ctx.profile.traits
    if not thinking.enabled:
        if "always_thinks" not in traits:
            return "none"
        ctx.notes.add("thinking", "changed", "the model cannot stop thinking, so its effort is low")
        return "low"
    if "on_off_effort" in traits:
        if thinking.budget or thinking.effort not in (None, "high"):
            ctx.notes.add("thinking.effort", "changed", "the provider's thinking is only on or off")
        return "high"
    if thinking.budget is None:
        # The wire has no plain "on", and this is the level that OpenAI's own default stands for.
        return thinking.effort or "medium"
    ctx.notes.add("thinking.budget", "changed", "the provider takes an effort, not a budget")
    return thinking.effort or next((level for most, level in _BUDGET_LEVELS if thinking.budget <= most), "high")


def sampling_for(request: ChatRequest, ctx: Context) -> dict[str, Any]:
    """The sampling settings that the model takes, by their canonical names."""
    sampling: dict[str, Any] = to_builtins(request.sampling)
    traits = ctx.profile.traits
    if "thinking_fixes_sampling" in traits:
        asked = request.thinking.enabled if request.thinking else "thinks_unasked" in traits
        for name in _FIXED if asked or "always_thinks" in traits else ():
            if sampling.pop(name, _FIXED[name]) != _FIXED[name]:
                ctx.notes.add(name, "dropped", "the model does not take it while it thinks")
    return sampling
