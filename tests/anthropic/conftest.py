import pytest

from tests.anthropic.claude import KEY


@pytest.fixture(scope="module")
def claude(start_upstream_module):
    """Stands in for Anthropic, and for the other clouds that a conversation may move to."""
    return start_upstream_module()


@pytest.fixture(scope="module")
def cloud(serve_module, claude):
    base = {"base_url": claude.url, "api_key": KEY}
    providers = {
        "anthropic": {"type": "anthropic", **base},
        "other": {"type": "anthropic", **base, "headers": {"anthropic-beta": "operators-2026-01-01"}},
        "deepseek": {"type": "openai", "flavor": "deepseek", **base},
        "mistral": {"type": "openai", "flavor": "mistral", **base},
    }
    models = {f"{name}/*": f"{name}/*" for name in providers} | {"*": "anthropic/*"}
    keys = [{"name": "one", "key": "test-key-of-the-first"}, {"name": "two", "key": "test-key-of-the-second"}]
    config = {"providers": providers, "models": models, "keys": keys, "retries": {"per_host": 0}}
    return serve_module(config, api_key=keys[0]["key"])
