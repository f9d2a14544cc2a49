"""What to change when a model is asked again for JSON that it got wrong."""

from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Message, Text, Thinking


def grammar_may_lapse(request: ChatRequest, ctx: Context) -> bool:
    """A thinking model's grammar starts when its thinking ends, and so never if it does not think."""
    profile = ctx.profile
    return (
        profile.structured == "grammar" and profile.thinking and (request.thinking is None or request.thinking.enabled)
    )


def with_grammar_in_force(
    request: ChatRequest, ctx: Context, *, thought_then_wrote: bool, ignored: bool
) -> ChatRequest:
    """`ignored` says that a grammar was sent and the reply shows no trace of it."""
    if grammar_may_lapse(request, ctx):
        return request if thought_then_wrote else _with_thinking(request, ctx, False)
    # With some of Ollama's parsers it is the other way round, and turning thinking off turns the grammar off.
    if ignored and ctx.profile.structured == "grammar" and ctx.profile.thinking:
        return _with_thinking(request, ctx, True)
    return request


def with_complaint(request: ChatRequest, problem: str) -> ChatRequest:
    """Without it, a model at temperature 0 would only repeat itself."""
    return with_last_word(request, f"An earlier attempt did not fit the schema: {problem}. Avoid that mistake.")


def with_last_word(request: ChatRequest, text: str) -> ChatRequest:
    """At the end, where it leaves the cached prompt alone."""
    if request.completion:
        return request
    return replace(request, messages=[*request.messages, Message("user", [Text(text)])])


def _with_thinking(request: ChatRequest, ctx: Context, enabled: bool) -> ChatRequest:
    if request.thinking is not None:
        if ctx.strict:
            return request
        ctx.notes.add("thinking", "changed", f"the grammar held only with thinking {'on' if enabled else 'off'}")
    return replace(request, thinking=Thinking(enabled))
