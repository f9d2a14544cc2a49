"""Tolka as an Ollama server, for the official client and the `ollama` command."""

import json
import subprocess

import pytest
from ollama import ResponseError

from tests.rig.environment import clean_env
from tests.rig.puppet import WEATHER
from tests.rig.waiting import eventually

CALLS = [{"name": "get_weather", "arguments": {"city": city}} for city in ("Oslo", "Rome")]
MOCK = {
    "type": "mock",
    "profile": {"context_window": 64000},
    "replies": {"agent": [{"text": "Checking both.", "tool_calls": CALLS}, "Both are mild."]},
}
STREAMING = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def app(ollama, serve_module):
    providers = {"local": {"type": "ollama", "base_url": ollama.url, "max_context": 8192}, "fake": MOCK}
    routes = {"mock": "fake/echo", "agent": "fake/agent", "alias": "local/puppet-go", "*": "local/*"}
    return serve_module({"providers": providers, "models": routes})


@pytest.fixture
def cli(app, ollama_cli, tmp_path):
    def run(*args):
        env = clean_env(tmp_path, {"OLLAMA_HOST": app.url, "OLLAMA_NO_CLOUD": 1})
        return subprocess.run([ollama_cli, *args], env=env, input="", capture_output=True, text=True, timeout=60)

    return run


def user(text):
    return [{"role": "user", "content": text}]


def chat(app, model, messages, stream, **fields):
    """The whole message, and the last line."""
    answer = app.ollama.chat(model, messages, stream=stream, **fields)
    lines = list(answer) if stream else [answer]
    assert [line.done for line in lines] == [False] * (len(lines) - 1) + [True]
    assert {line.model for line in lines} == {model}
    message = {"role": "assistant", "tool_calls": [call for line in lines for call in line.message.tool_calls or ()]}
    for field in "content", "thinking":
        message[field] = "".join(line.message.get(field) or "" for line in lines)
    return message, lines[-1]


@STREAMING
@pytest.mark.parametrize(("model", "said"), [("alias", "Hello from the puppet!!"), ("mock", "Hi there")])
def test_chat_gives_text_counts_and_durations(app, model, said, stream):
    message, last = chat(app, model, user("Hi there"), stream)
    assert (message["content"], last.done_reason) == (said, "stop")
    assert min(last.prompt_eval_count, last.eval_count, last.eval_duration) > 0
    assert last.total_duration >= last.load_duration + last.prompt_eval_duration + last.eval_duration


@STREAMING
@pytest.mark.parametrize(("model", "answer"), [("puppet-go", "Hello from the puppet!!"), ("agent", "Both are mild.")])
def test_a_tool_loop_of_two_turns(app, model, answer, stream):
    history = user("@two")
    message, _ = chat(app, model, history, stream, tools=[WEATHER])
    assert [call.function.model_dump() for call in message["tool_calls"]] == CALLS
    history += [message, *({"role": "tool", "tool_name": "get_weather", "content": "mild"} for _ in CALLS)]
    assert chat(app, model, history, stream, tools=[WEATHER])[0]["content"] == answer


@STREAMING
def test_thinking_limits_and_logprobs(app, stream):
    message, _ = chat(app, "puppet-go", user("@think"), stream, think=True)
    assert (message["thinking"], message["content"]) == ("Let me ponder.", "Forty-two.")
    _, last = chat(app, "puppet-go", user("@loop"), stream, options={"num_predict": 4})
    assert (last.done_reason, last.eval_count) == ("length", 4)
    answer = app.ollama.chat("puppet-go-plain", user("Hi"), stream=stream, logprobs=True, top_logprobs=2)
    first = (next(iter(list(answer))) if stream else answer).logprobs[0]
    assert (first.token, len(first.top_logprobs)) == ("Hello", 2)


@pytest.mark.parametrize("model", ["puppet-go-plain", "mock"])
def test_format_is_obeyed(app, model):
    schema = {"type": "object", "properties": {"ok": {"const": True}}, "required": ["ok"]}
    assert json.loads(app.ollama.generate(model, "Well?", format=schema).response) == {"ok": True}
    assert isinstance(json.loads(app.ollama.chat(model, user("Well?"), format="json").message.content), dict)


def test_generate_is_templated_unless_raw_and_continues_from_its_context(app, ollama):
    first = app.ollama.generate("puppet-go", "Hi", system="Be")
    direct = ollama.call("/api/generate", {"model": "puppet-go", "prompt": "Hi", "system": "Be", "stream": False})
    assert (first.response, first.context) == (direct["response"], direct["context"])
    *_, second = app.ollama.generate("puppet-go", "Hi", context=first.context, stream=True)
    assert second.prompt_eval_count > len(first.context)
    assert app.ollama.generate("puppet-go", "Hi", raw=True).prompt_eval_count == 2
    with pytest.raises(ResponseError, match="`context` cannot be served"):
        app.ollama.generate("mock", "Hi", context=first.context)


def test_the_official_client_reads_every_line_separator(app):
    text = "a\u0085b\u2028c\u2029d"
    assert chat(app, "mock", user(text), stream=True)[0]["content"] == text


def test_an_empty_prompt_loads_and_unloads(app, ollama):
    ollama.unload()
    assert app.ollama.chat("alias", options={"num_ctx": 5000}).done_reason == "load"
    assert app.ollama.embed("minilm", "").embeddings == []
    assert ollama.loaded().keys() == {"puppet-go", "minilm"}
    running = {model.model: model.context_length for model in app.ollama.ps().models}
    assert running["alias"] == running["puppet-go:latest"] == 8192
    assert app.ollama.generate("alias", keep_alive=0).done_reason == "unload"
    eventually(lambda: "puppet-go" not in ollama.loaded())
    assert app.ollama.generate("mock").done_reason == "load"


def test_embeddings_in_both_shapes(app, ollama):
    direct = ollama.call("/api/embed", {"model": "minilm", "input": ["one", "two"]})
    batch = app.ollama.embed("minilm", ["one", "two"])
    assert (batch.embeddings, batch.prompt_eval_count) == (direct["embeddings"], direct["prompt_eval_count"])
    assert app.ollama.embeddings("minilm", "one").embedding == direct["embeddings"][0]
    assert len(app.ollama.embed("mock", "one", dimensions=8).embeddings[0]) == 8


def test_tags_and_show_describe_the_models_of_any_provider(app, ollama):
    listed = {model.model: model for model in app.ollama.list().models}
    direct = next(model for model in ollama.call("/api/tags")["models"] if model["name"] == "puppet-go:latest")
    assert (listed["alias"].digest, listed["alias"].size) == (direct["digest"], direct["size"])
    assert len(listed["mock"].digest) == 64
    real, other = app.ollama.show("alias"), app.ollama.show("mock")
    assert (real.capabilities, real.modelinfo["qwen3.context_length"]) == (["completion", "tools", "thinking"], 8192)
    assert (".Messages" in real.template, real.modelfile) == (True, "")
    assert other.modelinfo[f"{other.modelinfo['general.architecture']}.context_length"] == 64000
    assert {"completion", "tools"} <= set(other.capabilities)


def test_models_cannot_be_changed(app):
    client = app.ollama
    changes = [(client.pull, "x"), (client.push, "x"), (client.create, "x"), (client.delete, "alias")]
    for change, *args in [*changes, (client.copy, "alias", "x")]:
        with pytest.raises(ResponseError, match="does not pull") as refusal:
            change(*args)
        assert refusal.value.status_code == 403


@pytest.mark.parametrize(("model", "said"), [("alias", "Hello from the puppet!!"), ("mock", "Hi there")])
def test_the_command_lists_shows_and_runs(cli, model, said):
    assert model in [line.split()[0] for line in cli("list").stdout.splitlines()]
    shown = cli("show", model).stdout
    assert ("context length" in shown, "completion" in shown) == (True, True)
    assert cli("run", model, "Hi there").stdout.strip() == said


def test_the_command_stops_a_model_and_explains_an_unknown_one(cli, ollama):
    cli("run", "alias", "Hi")
    assert "alias" in cli("ps").stdout
    assert (cli("stop", "alias").returncode, cli("stop", "mock").returncode) == (0, 0)
    eventually(lambda: "puppet-go" not in ollama.loaded())
    assert len(json.loads(cli("run", "minilm", "Hi").stdout)) == 384
    unknown = cli("run", "absent", "Hi")
    assert (unknown.returncode, "does not pull" in unknown.stderr) == (1, True)
