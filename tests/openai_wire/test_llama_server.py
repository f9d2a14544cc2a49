"""A real llama.cpp server as an `openai` provider."""

import json
import subprocess

import openai
import pytest

from tests.rig.environment import clean_env
from tests.rig.puppet import WEATHER

ASK = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def app(serve_module, llama_server_module):
    chat = llama_server_module("smol", "--ctx-size", 1024)
    embed = llama_server_module("minilm", "--embeddings")
    providers = {
        name: {"type": "openai", "base_url": f"{server.url}/v1"} for name, server in (("c", chat), ("e", embed))
    }
    return serve_module(
        {
            "providers": providers,
            "models": {"minilm": "e/minilm", "short": {"targets": "c/smol", "max_output_tokens": 8}, "*": "c/*"},
        }
    )


def test_a_stream_equals_the_whole_reply(app):
    settings = {"model": "smol", "messages": ASK, "temperature": 0, "max_completion_tokens": 12}
    whole = app.openai.chat.completions.create(**settings)
    with app.openai.chat.completions.stream(**settings, stream_options={"include_usage": True}) as stream:
        for _ in stream:
            pass
        streamed = stream.current_completion_snapshot
    assert "Paris" in whole.choices[0].message.content
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert streamed.usage.total_tokens == whole.usage.total_tokens
    assert whole.timings["predicted_n"] == whole.usage.completion_tokens


def test_a_named_tool_is_enforced_although_the_server_would_ignore_it(app):
    choice = {"type": "function", "function": {"name": "get_weather"}}
    reply = app.openai.chat.completions.create(
        model="smol", messages=ASK, tools=[WEATHER], tool_choice=choice, temperature=0, max_tokens=100
    )
    assert "city" in json.loads(reply.choices[0].message.tool_calls[0].function.arguments)


def test_choices_and_logprobs(app):
    reply = app.openai.chat.completions.create(model="smol", messages=ASK, n=2, max_tokens=3, logprobs=True)
    assert [len(choice.logprobs.content) for choice in reply.choices] == [3, 3]


def test_text_completions(app):
    body = {"model": "smol", "prompt": "The capital of France is", "max_tokens": 3, "temperature": 0}
    assert "Paris" in app.http.post("/v1/completions", json=body).json()["choices"][0]["text"]


def test_overflow_is_said_in_the_words_that_clients_know(app):
    with pytest.raises(openai.BadRequestError, match=r"prompt is too long: \d+ tokens > \d+ maximum"):
        app.openai.chat.completions.create(model="smol", messages=[{"role": "user", "content": "word " * 3000}])


def test_embeddings_and_the_list_of_models(app):
    reply = app.openai.embeddings.create(model="minilm", input=["a", "b c"])
    assert ([len(item.embedding) for item in reply.data], reply.usage.prompt_tokens) == ([384, 384], 7)
    assert {model.id for model in app.openai.models.list()} == {"minilm", "short", "smol"}


def test_the_ollama_command_chats_with_it(app, ollama_cli, tmp_path):
    env = clean_env(tmp_path, {"OLLAMA_HOST": app.url, "OLLAMA_NO_CLOUD": 1})
    command = [ollama_cli, "run", "short", "Name the capital of France in one short sentence."]
    ran = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
    assert (ran.returncode, bool(ran.stdout.strip())) == (0, True), ran.stderr
