"""`tolka translate`."""

import json

import pytest

from tolka.cli import translation
from tolka_codecs.registry import codecs

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
BODIES = {
    "openai": CHAT,
    "openai-responses": {"model": "m", "input": "Hello"},
    "anthropic": CHAT | {"max_tokens": 9},
    "ollama": CHAT,
    "gemini": {"contents": [{"parts": [{"text": "Hello"}]}]},
    "cohere": {"model": "m", "query": "Hello", "documents": ["a"]},
}


@pytest.fixture
def translate(tolka):
    return lambda body, *args: tolka("translate", "--from", "openai", "--to", "ollama", *args, stdin=json.dumps(body))


def test_it_shows_the_request_and_its_notes(translate):
    outcome = json.loads(translate(CHAT | {"user": "ada", "n": 2}, "--model", "qwen3").stdout)
    assert [(each["path"], each["body"]["model"]) for each in outcome["requests"]] == [("/api/chat", "qwen3")] * 2
    assert [(note["path"], note["action"]) for note in outcome["notes"]] == [("n", "emulated"), ("user", "dropped")]


def test_it_reads_a_recorded_request_from_a_file_and_takes_a_profile(translate, tmp_path):
    recorded = {"path": "/v1/completions?beta=true", "body": {"model": "m", "prompt": "Hello"}}
    (tmp_path / "request.json").write_text(json.dumps(recorded), encoding="utf-8-sig")
    assert (
        json.loads(translate(None, "request.json", "--profile", "completion=false").stdout)["notes"][0]["path"]
        == "prompt"
    )


@pytest.mark.parametrize(
    ("body", "args", "words"),
    [
        (CHAT | {"user": "ada"}, ["--strict"], "`user` cannot be served"),
        (CHAT | {"temperature": "hot"}, [], "Invalid `temperature`"),
        (CHAT, ["--to", "klingon"], "expected one of anthropic"),
        (CHAT, ["--profile", "tool=false"], "unknown field `tool`"),
        ([], [], "expected a JSON object"),
    ],
)
def test_a_refusal_names_its_cause(translate, body, args, words):
    result = translate(body, *args)
    assert (result.returncode, result.stdout) == (1, "") and words in result.stderr


@pytest.mark.parametrize(("body", "path"), [({"prompt": "a"}, "/api/generate"), ({"input": "a"}, "/api/embed")])
def test_a_bare_body_finds_its_endpoint(body, path):
    request = translation.decode("openai", json.dumps({"model": "m", **body}).encode(), None)
    assert translation.encode("ollama", request, None, [], False)["requests"][0]["path"] == path


@pytest.mark.parametrize("source", [name for name, codec in codecs().items() if codec.frontend])
def test_every_frontend_reaches_every_backend(source):
    request = translation.decode(source, json.dumps(BODIES[source]).encode(), None)
    job = "rerank" if source == "cohere" else "chat"
    targets = [name for name, backend in translation.backends().items() if getattr(backend, job)]
    assert len(targets) > 1
    for target in targets:
        [sent] = translation.encode(target, request, None, [], False)["requests"]
        assert b"Hello" in bytes(sent["body"]), target


@pytest.mark.parametrize("source", ["import no_such_library", "raise RuntimeError", "not Python"])
def test_a_broken_plugin_does_not_stop_it(tolka, tmp_path, source):
    (tmp_path / "broken.py").write_text(source)
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tolka.providers]\nbroken = broken:Provider\n")
    body = '{"model": "any", "messages": [{"role": "user", "content": "Hi"}]}'
    result = tolka("translate", "--from", "openai", "--to", "ollama", stdin=body, env={"PYTHONPATH": tmp_path})
    assert json.loads(result.stdout)["requests"][0]["path"] == "/api/chat"
