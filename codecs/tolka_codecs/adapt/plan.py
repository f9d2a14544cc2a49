"""Runs the adaptations in order, for one attempt on one target."""

from collections.abc import Callable

from tolka_codecs.adapt import hints, roles
from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest

_STEPS: tuple[Callable[[Plan, Context], None], ...] = (hints.fit, roles.fit)


def plan(request: ChatRequest, ctx: Context) -> Plan:
    """Raises `unsupported` for a contract that the target cannot keep, even with help."""
    result = Plan(request)
    for step in _STEPS:
        step(result, ctx)
    return result
