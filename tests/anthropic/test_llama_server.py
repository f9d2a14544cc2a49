"""A real llama.cpp server as an `anthropic` provider."""

import json

import anthropic
import pytest

from tests.anthropic.claude import WEATHER, ask
from tests.rig.puppet import WEATHER as FUNCTION

ASK = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"extra_body": {"temperature": 0}}
# llama.cpp learns from a template how a model writes thoughts and calls. This one ends with the puppet's cue.
PUPPET_TEMPLATE = r"""
{%- if tools %}{{ tools | tojson }}{% endif %}
{%- for message in messages %}
  {{- '\n' }}
  {%- if message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}{% endif %}
  {{- message.content or '' }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson + '}</tool_call>' }}
  {%- endfor %}
{%- endfor %}
""".strip()


@pytest.fixture(scope="module")
def app(serve_module, llama_server_module):
    smol = llama_server_module("smol", "--ctx-size", 1024)
    puppet = llama_server_module("puppet", "--ctx-size", 2048, "--jinja", "--chat-template", PUPPET_TEMPLATE)
    providers = {
        "smol": {"type": "anthropic", "base_url": f"{smol.url}/v1"},
        "puppet": {"type": "anthropic", "base_url": puppet.url},
    }
    return serve_module({"providers": providers, "models": {"puppet": "puppet/puppet", "*": "smol/*"}})


def test_a_stream_equals_the_whole_reply_and_the_count(app):
    whole, streamed = (ask(app.anthropic, s, model="smol", messages=ASK, max_tokens=12, **GREEDY) for s in (0, 1))
    assert "Paris" in whole.content[0].text
    assert (streamed.content[0].text, streamed.stop_reason) == (whole.content[0].text, whole.stop_reason)
    counted = app.anthropic.messages.count_tokens(model="smol", messages=ASK).input_tokens
    for usage in (whole.usage, streamed.usage):
        assert usage.input_tokens + (usage.cache_read_input_tokens or 0) == counted


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_tool_loop_with_thinking(app, stream):
    settings = {"model": "puppet", "tools": [WEATHER], **GREEDY}
    history = [{"role": "user", "content": "@plan"}]
    first = ask(app.anthropic, stream, messages=history, **settings)
    thought, call = first.content
    assert (thought.thinking, call.input, first.stop_reason) == ("I need a tool.", {"city": "Lima"}, "tool_use")
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}
    history += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    assert ask(app.anthropic, stream, messages=history, **settings).content[0].text == "Hello from the puppet!!"


def test_an_openai_client_gets_streamed_text_and_parallel_calls(app):
    messages = [{"role": "user", "content": "@two"}]
    with app.openai.chat.completions.stream(
        model="puppet", messages=messages, tools=[FUNCTION], temperature=0
    ) as reply:
        said = reply.until_done().current_completion_snapshot.choices[0].message
    assert said.content == "Checking both."
    assert [json.loads(call.function.arguments)["city"] for call in said.tool_calls] == ["Oslo", "Rome"]


def test_a_stop_sequence_is_named(app):
    reply = ask(app.anthropic, True, model="smol", messages=ASK, stop_sequences=["Paris"], max_tokens=12, **GREEDY)
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "Paris")


def test_an_overflow_has_anthropics_words(app):
    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 1024 maximum"):
        ask(app.anthropic, True, model="smol", messages=[{"role": "user", "content": "word " * 2000}])


def test_its_models_are_listed(app):
    assert [model.id for model in app.anthropic.models.list()] == ["puppet", "smol"]
