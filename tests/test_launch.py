"""What `scripts/serve` runs, with Ollama's usual port exchanged for a free one."""

import shlex
import sys

import httpx
import pytest

from scripts.provision.cache import ROOT
from tests.rig.models import OFFLINE

CONFIG = """
    providers:
      local: {type: ollama, base_url: "${EXPECTED_OLLAMA}"}
      mock: {type: mock}
    models: {mock: mock/echo, "*": local/*}
"""


@pytest.fixture
def launch(serve, tmp_path):
    def start(port, **env):
        main = f"import sys, scripts.provision.launch as l; l.OLLAMA_PORT = {port}; l.main(sys.argv[2:])"
        script = tmp_path / "launch"
        script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", main])} "$@"\n')
        script.chmod(0o755)
        isolated = {"PYTHONPATH": ROOT, "TOLKA_CACHE": tmp_path, "PATH": tmp_path, "HF_HUB_OFFLINE": 1, **OFFLINE}
        addresses = {"OLLAMA_BASE_URL": None, "EXPECTED_OLLAMA": f"http://127.0.0.1:{port}"}
        return serve(CONFIG, exe=script, env=isolated | addresses | env)

    return start


def answer(app, model):
    reply = app.openai.chat.completions.create(model=model, messages=[{"role": "user", "content": "marco"}])
    return reply.choices[0].message.content


def test_a_running_ollama_is_used_and_left_running(launch, ollama):
    app = launch(ollama.port)
    assert answer(app, "puppet") == "Hello from the puppet!!"
    app.stop()
    assert ollama.running
    assert "Get Ollama" not in app.log


def test_an_ollama_on_path_is_started_and_stopped(launch, free_port, ollama_cli, ollama):
    port = free_port()
    app = launch(port.number, PATH=ollama_cli.parent, OLLAMA_MODELS=ollama.models_folder, OLLAMA_NOPRUNE=1)
    assert answer(app, "puppet") == "Hello from the puppet!!"
    assert "starter" not in app.log
    app.process.terminate()
    assert app.process.wait(60) == 0
    with pytest.raises(httpx.ConnectError):
        httpx.get(port.url)


def test_a_starter_that_cannot_be_downloaded_leaves_mock(launch, free_port, ollama_cli):
    app = launch(free_port().number, PATH=ollama_cli.parent)
    assert "SmolLM2-360M-Instruct could not be downloaded" in app.log
    assert answer(app, "mock") == "marco"


def test_without_ollama_it_says_where_to_get_one_and_serves_mock(launch, free_port):
    app = launch(free_port().number)
    assert "Get Ollama from https://ollama.com/download" in app.log
    assert answer(app, "mock") == "marco"


def test_a_named_ollama_that_is_down_is_not_replaced(launch, free_port, ollama_cli):
    usual = free_port()
    launch(usual.number, PATH=ollama_cli.parent, OLLAMA_BASE_URL=free_port().url)
    with pytest.raises(httpx.ConnectError):
        httpx.get(usual.url)
