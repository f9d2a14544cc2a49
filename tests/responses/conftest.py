import pytest


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    server = start_fake_ollama_module()
    server.add_model("eyes", capabilities=["completion", "vision", "tools"])
    return server
