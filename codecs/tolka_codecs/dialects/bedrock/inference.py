"""Sampling and thinking: Converse has four common settings, and passes all others on in each maker's own words."""

from typing import Any

from tolka_codecs.context import Context
from tolka_codecs.dialects.anthropic import claude
from tolka_codecs.model import ChatRequest, Thinking
from tolka_codecs.wire import present

Fields = dict[str, Any]
# Bedrock refuses a flag that it does not know. These need no field that Converse lacks.
_BETAS = ("interleaved-thinking-", "context-1m-", "fine-grained-tool-streaming-", "output-128k-", "effort-")
_LEVELS = {"minimal": "low", "xhigh": "high", "max": "high"}


def inference_fields(request: ChatRequest, display: object, ctx: Context) -> tuple[Fields, Fields]:
    """`inferenceConfig` and `additionalModelRequestFields`. `display` is how a client wants Claude's thinking shown."""
    sampling, limit = request.sampling, request.max_output_tokens
    is_claude = "claude" in ctx.profile.traits
    own: Fields = {"anthropic_beta": _betas(request, is_claude, ctx) or None}
    if is_claude:
        settled = claude.settle(request, ctx)
        sampling, limit = settled.sampling, settled.max_tokens
        if settled.thinking and settled.thinks and display is not None:
            settled.thinking["display"] = display
        own |= {"thinking": settled.thinking, "top_k": sampling.top_k}
        own["output_config"] = settled.effort and {"effort": settled.effort}
    else:
        own["inferenceConfig"] = None if sampling.top_k is None else {"topK": sampling.top_k}
        own |= _thinking(request.thinking, request, ctx) if request.thinking else {}
    temperature = sampling.temperature
    if temperature is not None and temperature > 1:
        ctx.notes.add("temperature", "changed", "1 is the most that Bedrock takes")
        temperature = 1
    common = {"maxTokens": limit, "temperature": temperature, "topP": sampling.top_p, "stopSequences": request.stop}
    return present(common), present(own)


def _betas(request: ChatRequest, is_claude: bool, ctx: Context) -> list[str]:
    if request.extra is None or not request.extra.headers:
        return []
    asked = dict(request.extra.headers).get("anthropic-beta", "").replace(",", " ").split()
    kept = [flag for flag in asked if is_claude and flag.startswith(_BETAS)]
    if len(kept) < len(asked):
        ctx.notes.add("anthropic-beta", "dropped", "Bedrock's Converse API takes only some of these flags")
    return kept


def _thinking(wish: Thinking, request: ChatRequest, ctx: Context) -> Fields:
    traits = ctx.profile.traits
    if wish.budget:
        ctx.notes.add("thinking.budget", "dropped", "the model has no budget for thinking")
    level = _level(wish, request, ctx)
    if "no_thinking_switch" in traits:
        return {}
    if "nova_thinking" in traits:
        return {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": level}} if wish.enabled else {}
    if "qwen_thinking" in traits:
        return {"reasoning_config": level}
    if "reasoning_object" in traits:
        return {"reasoning": {"effort": level}}
    return {} if level == "none" else {"reasoning_effort": level}


def _level(wish: Thinking, request: ChatRequest, ctx: Context) -> str:
    traits = ctx.profile.traits
    if not wish.enabled:
        if "always_thinks" not in traits:
            return "none"
        ctx.notes.add("thinking", "changed", "the model always thinks")
        return "low"
    level = _LEVELS.get(wish.effort or "", wish.effort or "medium")
    if traits & {"high_effort_only", "no_thinking_switch"}:
        level = "high"
    elif "nova_thinking" in traits and level == "high":
        # At its highest effort Nova refuses a limit and any sampling setting.
        given = request.sampling
        if {request.max_output_tokens, given.temperature, given.top_p, given.top_k} != {None}:
            level = "medium"
    if wish.effort not in (None, level):
        ctx.notes.add("thinking.effort", "changed", f"the nearest level that the model takes here is {level}")
    return level
