"""Keeps from a target the seals that another provider issued."""

from msgspec.structs import replace

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Message, Part, Reasoning


def fit(plan: Plan, ctx: Context) -> None:
    """The text under a foreign seal stays, for the backend to send as unsigned reasoning or to leave out."""
    request, issuer = plan.request, ctx.profile.issuer
    if issuer is None and not request.keeps_seals:
        return
    for message in request.messages:
        for part in message.parts:
            if part.seal is not None and part.seal.issuer != issuer:
                ctx.notes.add("messages[].signature", "dropped", "only the provider that issued it can read it")
                plan.change(messages=unsealed(request.messages, issuer))
                return


def unsealed(messages: list[Message], issuer: str | None) -> list[Message]:
    """The messages with no seals but those of `issuer`."""
    kept = []
    for message in messages:
        parts: list[Part] = []
        for part in message.parts:
            if part.seal is None or part.seal.issuer == issuer:
                parts.append(part)
            elif type(part) is not Reasoning or part.text:
                parts.append(replace(part, seal=None))
        if parts or not message.parts:
            kept.append(Message(message.role, parts, message.extra))
    return kept
