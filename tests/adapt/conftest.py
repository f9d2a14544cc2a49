import pytest

from tests.adapt.asking import Asker


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    server = start_fake_ollama_module()
    server.add_model("tools", capabilities=["completion", "tools"])
    server.add_model("plain", capabilities=["completion"])
    return server


@pytest.fixture(scope="module")
def app(serve_module, fake):
    """`fake` has tools and thinks, `tools` does not think, and `plain` has neither."""
    models = {
        "strict": {"targets": "local/tools", "strict": True},
        "opens-tag": {"targets": "local/plain", "profile": {"starts_thinking": True}},
        "no-stop": {"targets": "local/tools", "profile": {"stop": False}},
        "chat-only": {"targets": "local/tools", "profile": {"completion": False}},
        "*": "local/*",
    }
    return serve_module({"providers": {"local": {"type": "ollama", "base_url": fake.url}}, "models": models})


@pytest.fixture(scope="module")
def live_app(serve_module, ollama):
    return serve_module(
        {"providers": {"local": {"type": "ollama", "base_url": ollama.url}}, "models": {"*": "local/*"}}
    )


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def ask(app, fake, stream):
    fake.requests.clear()
    return Asker(app, stream, "tools")


@pytest.fixture(params=["puppet", "puppet-go"], ids=["llama.cpp runner", "go runner"])
def live(request, live_app, stream):
    return Asker(live_app, stream, request.param)
