"""Splits a request for several choices into requests for one, where the target gives only one."""

from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, invalid

MAX_CHOICES = 32


def count_choices(request: ChatRequest) -> int:
    prompts = sum(message.role == "user" for message in request.messages) if request.completion else 1
    return prompts * (request.n or 1)


def split(request: ChatRequest, ctx: Context) -> list[ChatRequest]:
    """The requests to send. Each gets `n` choices, or one, and their choices follow each other in this order."""
    count = count_choices(request)
    if count == 1:
        return [request]
    n = request.n or 1
    if count > MAX_CHOICES:
        raise invalid("n" if n > 1 else "prompt", f"one request can have at most {MAX_CHOICES} choices.")
    requests = [request]
    if count > n:
        requests = [replace(request, messages=[prompt]) for prompt in request.messages]
    if n == 1 or ctx.profile.choices:
        return requests
    ctx.notes.add("n", "emulated", "each choice is a request of its own")
    return [_one_of(each, index) for each in requests for index in range(n)]


def _one_of(request: ChatRequest, index: int) -> ChatRequest:
    seed = request.sampling.seed
    # With one seed, every choice would be the same. A negative one asks for none.
    varied = seed if seed is None or seed < 0 else seed ^ index
    return replace(request, n=None, sampling=replace(request.sampling, seed=varied))
