"""A list of models that a provider gives a page at a time."""

from collections.abc import Awaitable, Callable

from tolka_codecs.model import GatewayError, ModelInfo

MAX_PAGES = 100
# Takes a page's token, or `None` for the first, and gives its models and the token of the next.
Page = Callable[[str | None], Awaitable[tuple[list[ModelInfo], str | None]]]


async def all_pages(provider: str, page: Page) -> list[ModelInfo]:
    models: dict[str, ModelInfo] = {}
    token = None
    for _ in range(MAX_PAGES):
        listed, token = await page(token)
        models |= {model.name: model for model in listed}
        if not token:
            return [*models.values()]
    raise GatewayError("bad_upstream", f"Provider `{provider}` has a list of models that does not end.")
