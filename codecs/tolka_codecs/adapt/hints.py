"""Leaves out, with a note, the settings that change only quality or cost and that the target lacks."""

from msgspec import to_builtins
from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model.profile import ALL_SAMPLING

_NEUTRAL = {"frequency_penalty": 0, "presence_penalty": 0, "repeat_penalty": 1, "min_p": 0, "top_p": 1}


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    if request.thinking and not profile.thinking:
        if request.thinking.enabled:
            ctx.notes.add("thinking", "dropped", "the model does not think")
        plan.change(thinking=None)
    if profile.sampling is not ALL_SAMPLING:
        lacking = {name: value for name, value in to_builtins(request.sampling).items() if name not in profile.sampling}
        for name, value in lacking.items():
            if value != _NEUTRAL.get(name):
                ctx.notes.add(name, "dropped", "the target has no such setting")
        if lacking:
            plan.change(sampling=replace(request.sampling, **dict.fromkeys(lacking)))
    limit = profile.max_output_tokens
    if limit and (request.max_output_tokens or 0) > limit:
        ctx.notes.add("max_output_tokens", "changed", f"the model writes at most {limit} tokens")
        plan.change(max_output_tokens=limit)
    if request.window is not None and not profile.sizes_window:
        ctx.notes.add("num_ctx", "dropped", "the target's context window is fixed")
        plan.change(window=None)
    if request.logprobs is not None and not profile.logprobs:
        raise ctx.unsupported("logprobs", "it does not report the probabilities of tokens.")
