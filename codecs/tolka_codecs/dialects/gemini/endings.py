"""Finish reasons, usage and token probabilities, between the wire and the canonical model."""

from itertools import zip_longest
from typing import Any

from tolka_codecs.context import merge
from tolka_codecs.dialects.gemini import shapes
from tolka_codecs.dialects.gemini.parts import DIALECT
from tolka_codecs.model import Extra, Logprob, Stop, StopReason, Usage
from tolka_codecs.wire import extra_of, present

_WORDS: dict[StopReason, str] = {
    "end": "STOP",
    "stop_sequence": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "filtered": "SAFETY",
    "other": "OTHER",
}
_FILTERS = (
    "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR "
    "IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION"
)
_REASONS: dict[str, StopReason] = {"STOP": "end", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_REASONS |= dict.fromkeys(_FILTERS.split(), "filtered")


def decode_stop(word: str) -> Stop:
    return Stop(_REASONS.get(word, "other"), word)


def encode_stop(stop: Stop, extra: Extra | None) -> dict[str, Any]:
    """A provider of this dialect has finer words, such as `RECITATION`."""
    own = extra is not None and extra.dialect == DIALECT and decode_stop(stop.raw or "").reason == stop.reason
    return merge({"finishReason": stop.raw if own and stop.raw else _WORDS[stop.reason]}, extra, DIALECT)


def decode_usage(wire: shapes.Usage) -> Usage:
    """Gemini counts thoughts apart from the answer, and hosted tools' results apart from the prompt.

    It leaves out a count of zero, so only the total shows that anything was counted.
    """
    prompt, answer, thoughts = wire.prompt_token_count, wire.candidates_token_count, wire.thoughts_token_count
    counted = wire.total_token_count is not None or answer is not None or thoughts is not None
    return Usage(
        None if prompt is None else prompt + (wire.tool_use_prompt_token_count or 0),
        (answer or 0) + (thoughts or 0) if counted else None,
        wire.cached_content_token_count,
        reasoning=thoughts,
        extra=extra_of(DIALECT, wire.leftovers()),
    )


def encode_usage(usage: Usage) -> dict[str, Any]:
    node = merge({}, usage.extra, DIALECT)
    counts = {
        "promptTokenCount": (usage.input or 0) - node.get("toolUsePromptTokenCount", 0),
        "candidatesTokenCount": max((usage.output or 0) - (usage.reasoning or 0), 0),
        "thoughtsTokenCount": usage.reasoning,
        "cachedContentTokenCount": usage.cache_read,
        "totalTokenCount": usage.total,
    }
    return node | present(counts)


def decode_logprobs(wire: shapes.Logprobs) -> list[Logprob]:
    def decoded(token: shapes.Token, top: shapes.Alternatives | None = None) -> Logprob:
        return Logprob(
            token.token, token.log_probability, None, None if top is None else [*map(decoded, top.candidates)]
        )

    return [decoded(token, top) for token, top in zip_longest(wire.chosen_candidates, wire.top_candidates) if token]


def encode_logprobs(logprobs: list[Logprob]) -> dict[str, Any]:
    def encoded(tokens: list[Logprob]) -> list[dict[str, Any]]:
        return [{"token": token.token, "logProbability": token.logprob} for token in tokens]

    node = {"chosenCandidates": encoded(logprobs)}
    if any(token.top_logprobs for token in logprobs):
        node["topCandidates"] = [{"candidates": encoded(token.top_logprobs or [])} for token in logprobs]
    return node
