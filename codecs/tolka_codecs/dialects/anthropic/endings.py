"""Stop reasons and usage, between the wire and the canonical model."""

from typing import Any

from tolka_codecs.context import merge
from tolka_codecs.dialects.anthropic import shapes
from tolka_codecs.dialects.anthropic.parts import DIALECT
from tolka_codecs.model import Carried, Extra, GatewayError, Stop, StopReason, Usage
from tolka_codecs.wire import extra_of, present

_WORDS: dict[StopReason, str] = {
    "other": "end_turn",
    "end": "end_turn",
    "length": "max_tokens",
    "stop_sequence": "stop_sequence",
    "tool_calls": "tool_use",
    "filtered": "refusal",
}
_REASONS: dict[str, StopReason] = {word: reason for reason, word in _WORDS.items()}
_REASONS["model_context_window_exceeded"] = "length"


def decode_stop(ending: shapes.Ending) -> Stop:
    word = ending.stop_reason or "end_turn"
    if word == "schema_enforcement_failed":
        raise GatewayError("bad_model_output", "Anthropic could not make the reply fit its schema.")
    if word == "end_turn" and ending.stop_sequence:
        # As llama.cpp reports it.
        word = "stop_sequence"
    return Stop(_REASONS.get(word, "other"), word, ending.stop_sequence)


def encode_stop(stop: Stop, extra: Extra | None) -> dict[str, Any]:
    """A provider of this dialect has words, such as `pause_turn`, that its clients act on."""
    own = extra is not None and extra.dialect == DIALECT and _REASONS.get(stop.raw or "", "other") == stop.reason
    word = stop.raw if own and stop.raw else _WORDS[stop.reason]
    return merge({"stop_reason": word, "stop_sequence": stop.sequence}, extra, DIALECT)


def decode_usage(wire: shapes.Usage, before: Usage) -> Usage:
    """Anthropic counts cached tokens apart from the input, and a later event need not repeat every count."""
    read = before.cache_read if wire.cache_read_input_tokens is None else wire.cache_read_input_tokens
    write = before.cache_write if wire.cache_creation_input_tokens is None else wire.cache_creation_input_tokens
    fresh = _fresh_input(before) if wire.input_tokens is None else wire.input_tokens
    fields = wire.leftovers()
    thinking = None
    if details := wire.output_tokens_details:
        thinking = details.get("thinking_tokens")
        fields += [Carried(("output_tokens_details", key), value, "inert") for key, value in details.items()]
    if before.extra is not None:
        fields += before.extra.fields
    total = None if fresh is None else fresh + (read or 0) + (write or 0)
    reasoning = thinking if type(thinking) is int else None
    return Usage(total, wire.output_tokens, read, write, reasoning, extra=extra_of(DIALECT, fields))


def encode_usage(usage: Usage) -> dict[str, Any]:
    node = {
        "input_tokens": _fresh_input(usage) or 0,
        "output_tokens": usage.output or 0,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens_details": None if usage.reasoning is None else {"thinking_tokens": usage.reasoning},
    }
    return merge(present(node), usage.extra, DIALECT)


def _fresh_input(usage: Usage) -> int | None:
    return None if usage.input is None else max(usage.input - (usage.cache_read or 0) - (usage.cache_write or 0), 0)
