"""The tutorial's plugin, built from the page itself and installed as a package of its own."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import openai
import pytest

from tests.rig.upstream import ndjson

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"
CODE = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S))
ASK = {"model": "polly", "messages": [{"role": "user", "content": "Speak"}], "max_tokens": 9}
WORDS = [{"text": "Pretty "}, {"text": "Polly"}]


@pytest.fixture(scope="module")
def parrot(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, parrot, tmp_path_factory):
    source, site = tmp_path_factory.mktemp("plugin"), tmp_path_factory.mktemp("site")
    (source / "pyproject.toml").write_text(CODE["toml"])
    (source / "tolka_parrot.py").write_text(CODE["python"])
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    # A pure wheel is installed by unpacking it, here into a folder that only this gateway sees.
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return serve_module(CODE["yaml"], env={"PYTHONPATH": site, "PARROT_URL": parrot.url, "PARROT_KEY": "dummy"})


@pytest.fixture(autouse=True)
def talks(parrot):
    parrot.on("/talk", ndjson(*WORDS, {"done": True, "read": 3, "wrote": 2}))


def test_it_serves_two_frontends_streamed_and_not(app, parrot):
    reply = app.openai.chat.completions.create(**ASK)
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("Pretty Polly", 5)
    assert parrot.last.json == {"model": "polly", "turns": [["user", "Speak"]], "limit": 9}
    assert parrot.last.headers["authorization"] == "Bearer dummy"
    with app.anthropic.messages.stream(**ASK) as stream:
        assert "".join(stream.text_stream) == "Pretty Polly"


def test_what_it_lacks_is_emulated_or_noted(app, parrot):
    reply = app.http.post("/v1/chat/completions", json=ASK | {"stop": " Po", "temperature": 0.5})
    assert reply.json()["choices"][0]["message"]["content"] == "Pretty"
    assert "temperature=dropped" in reply.headers["x-tolka-notes"]
    parrot.on("/talk", ndjson({"text": '{"name": "fly", "arguments": {}}'}, {"done": True, "read": 3, "wrote": 2}))
    called = app.openai.chat.completions.create(**ASK, tools=[{"type": "function", "function": {"name": "fly"}}])
    assert called.choices[0].message.tool_calls[0].function.name == "fly"


def test_translate_knows_its_dialect(app):
    body = '{"model": "polly", "messages": [{"role": "user", "content": "Speak"}]}'
    assert '"turns"' in app.run("translate", "--from", "openai", "--to", "parrot", stdin=body).stdout


def test_a_stream_without_its_end_is_an_error(app, parrot):
    parrot.on("/talk", ndjson(*WORDS))
    with pytest.raises(openai.APIError, match="incomplete"):
        list(app.openai.chat.completions.create(**ASK, stream=True))
