"""Text completions: the echo of the prompt, and a chat in place of a text endpoint."""

from msgspec.structs import replace

from tolka_codecs.adapt.rewriter import Rewriter
from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import PartStart, Stopped, Text


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    completion = request.completion
    if completion is None:
        return
    if completion.suffix and not profile.insert:
        raise ctx.unsupported("suffix", "it cannot fill in text before a suffix.")
    if completion.echo and not (profile.completion and profile.echo):
        if request.logprobs is not None:
            raise ctx.unsupported("echo", "together with `logprobs` it needs the probabilities of the prompt's tokens.")
        ctx.notes.add("echo", "emulated", "the gateway puts the prompt before the reply")
        prompt = "".join(part.text for part in request.messages[-1].parts if type(part) is Text)
        plan.for_each_choice(lambda: _Echo(prompt))
        plan.change(completion=replace(completion, echo=False))
    if not profile.completion:
        if not completion.templated:
            ctx.notes.add("prompt", "emulated", "the target has no text endpoint, so it is sent as a chat message")
        plan.change(completion=None)


class _Echo(Rewriter):
    """Waits for the model's first part, so that a failure before it keeps its status."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt

    def start(self, event: PartStart | Stopped) -> None:
        self.whole(Text(""), self._prompt)
        self.out.append(event)
        self.aside = True

    stop = start
