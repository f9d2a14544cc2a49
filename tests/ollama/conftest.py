import pytest


@pytest.fixture(scope="session")
def config():
    def make(host, models=None, more=None, **settings):
        providers = {"local": {"type": "ollama", "base_url": host.url, **settings}, "fake": {"type": "mock"}}
        return {"providers": providers, "models": {**(models or {}), "*": "local/*"}, **(more or {})}

    return make
