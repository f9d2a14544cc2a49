"""Runs the adaptations in order, for one attempt on one target."""

from collections.abc import Callable

from tolka_codecs.adapt import (
    cache_marks,
    checks,
    completions,
    deferred,
    hints,
    media,
    names,
    roles,
    seals,
    stops,
    structured,
    think_tags,
    tools,
)
from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest

# The reply passes through their filters in the opposite order.
_STEPS: tuple[Callable[[Plan, Context], None], ...] = (
    checks.fit,
    seals.fit,
    hints.fit,
    cache_marks.fit,
    media.fit,
    completions.fit,
    deferred.fit,
    tools.narrow,
    # It may add a tool and require a call, which the next step then sees to.
    structured.fit,
    tools.fit,
    stops.fit,
    think_tags.fit,
    roles.fit,
    names.fit,
)


def plan(request: ChatRequest, ctx: Context) -> Plan:
    """Raises `unsupported` for a contract that the target cannot keep, even with help."""
    result = Plan(request)
    for step in _STEPS:
        step(result, ctx)
    return result
