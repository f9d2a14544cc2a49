"""Gives a target the order of roles that it needs, and keeps each prefix of the conversation the same."""

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Message, Text


def fit(plan: Plan, ctx: Context) -> None:
    """For a target with one place for instructions: joins the leading ones, and marks later ones as user text.

    Neighbouring assistant messages become one, since Ollama's templates lose the calls of the second.
    """
    if ctx.profile.system_anywhere:
        return
    fitted: list[Message] = []
    previous = None
    changed = False
    # The last message is a copy, which may grow.
    joined = False
    for message in plan.request.messages:
        if message.role == "system" and previous not in (None, "system"):
            message, changed = _as_user_text(message, ctx), True
        if message.role == previous != "user":
            ctx.leave_out(message.extra, "messages[]")
            if not joined:
                fitted[-1] = Message(message.role, [*fitted[-1].parts], fitted[-1].extra)
            fitted[-1].parts += message.parts
            changed = joined = True
        else:
            fitted.append(message)
            joined = False
        previous = message.role
    if changed:
        plan.change(messages=fitted)


def _as_user_text(message: Message, ctx: Context) -> Message:
    """Moving it to the top instead would empty the prompt cache on every turn."""
    ctx.notes.add("messages[].role", "emulated", "a later system message stays in place, as marked user text")
    parts = [
        Text(f"<system>\n{part.text}\n</system>", cache=part.cache, extra=part.extra) if type(part) is Text else part
        for part in message.parts
    ]
    return Message("user", parts, message.extra)
