"""The official SDK through the gateway to a real Ollama, a real llama-server and the mock."""

import json
from typing import Literal

import openai
import pytest
from pydantic import BaseModel

from tests.responses.wire import WEATHER, create
from tests.rig import puppet

# Ends with the last message, so that a cue is the last token. llama.cpp derives its parsers from the tags.
TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{% for message in messages %}[{{ message.role }}]"
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.content or '' }}{% for call in message.tool_calls or [] %}"
    '<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>'
    "{% endfor %}{% endfor %}"
)
PLAN = [
    {"reasoning": "I need a tool.", "tool_calls": {"name": "get_weather", "arguments": {"city": "Lima"}}},
    "Hello from the puppet!!",
]


class Verdict(BaseModel):
    answer: Literal["yes", "no"]


@pytest.fixture(scope="module")
def app(serve_module, ollama, llama_server_module):
    llama = llama_server_module("puppet", "--ctx-size", 4096, "--parallel", 1, "--chat-template", TEMPLATE)
    providers = {
        "ollama": {"type": "ollama", "base_url": ollama.url},
        "llama": {"type": "openai-responses", "base_url": f"{llama.url}/v1"},
        "mock": {"type": "mock", "replies": {"puppet": PLAN}},
    }
    return serve_module({"providers": providers, "models": {name: f"{name}/puppet" for name in providers}})


def respond(app, stream, **body):
    if not stream:
        return app.openai.responses.parse(**body)
    with app.openai.responses.stream(**body) as events:
        return events.get_final_response()


@pytest.mark.parametrize("model", ["ollama", "llama", "mock"])
@pytest.mark.parametrize("chained", [False, True], ids=["replayed", "chained"])
def test_a_tool_loop_with_reasoning(app, model, stream, chained):
    ask = [{"role": "user", "content": "@plan"}]
    first = respond(app, stream, model=model, input=ask, tools=[WEATHER], reasoning={"effort": "low"})
    thought, call = first.output
    assert thought.summary[0].text == "I need a tool."
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Lima"})
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Fog"}
    history = (
        {"input": [result], "previous_response_id": first.id} if chained else {"input": [*ask, thought, call, result]}
    )
    second = respond(app, stream, model=model, tools=[WEATHER], **history)
    assert second.output_text == "Hello from the puppet!!"
    assert second.usage.input_tokens > first.usage.input_tokens


@pytest.mark.parametrize("model", ["ollama", "llama", "mock"])
def test_structured_output_parses(app, model, stream):
    parsed = respond(
        app, stream, model=model, input="Is it?", text_format=Verdict, temperature=0, max_output_tokens=200
    )
    assert parsed.output_parsed.answer in ("yes", "no")


@pytest.mark.parametrize("model", ["ollama", "llama"])
def test_the_limit_makes_a_reply_incomplete(app, model, stream):
    response = create(app, stream, model=model, input="@loop", max_output_tokens=3)
    assert (response["status"], response["output"][0]["content"][0]["text"].strip()) == ("incomplete", "tick tock tick")


@pytest.mark.parametrize("model", ["ollama", "llama", "mock"])
def test_a_forced_tool_in_a_namespace_is_called(app, model):
    tool = {"type": "function", "name": "judge", "parameters": Verdict.model_json_schema()}
    court = {"type": "namespace", "name": "court", "description": "", "tools": [tool]}
    choice = {"type": "function", "name": "judge", "namespace": "court"}
    settings = {"tools": [WEATHER, court], "tool_choice": choice, "temperature": 0, "max_output_tokens": 200}
    call = create(app, model=model, input="Is it?", **settings)["output"][-1]
    assert (call["namespace"], call["name"]) == ("court", "judge")
    assert Verdict.model_validate_json(call["arguments"]).answer in ("yes", "no")


def test_log_probabilities_come_with_the_text(app, stream):
    [message] = create(app, stream, model="ollama", input="Hi", top_logprobs=2)["output"]
    logprobs = message["content"][0]["logprobs"]
    assert "".join(entry["token"] for entry in logprobs) == "Hello from the puppet!!"
    assert len(logprobs[0]["top_logprobs"]) == 2


def test_a_chat_client_gets_two_calls_from_llama_server(app):
    ask = {"model": "llama", "messages": [{"role": "user", "content": "@two"}], "tools": [puppet.WEATHER]}
    with app.openai.chat.completions.stream(**ask, parallel_tool_calls=True) as chunks:
        said = chunks.get_final_completion().choices[0].message
    assert said.content == "Checking both."
    assert [json.loads(call.function.arguments)["city"] for call in said.tool_calls] == ["Oslo", "Rome"]


def test_llama_server_obeys_sampling_that_this_api_has_no_field_for(app):
    def said(**extra):
        ask = {"model": "llama", "messages": [{"role": "user", "content": "@loop"}], "max_tokens": 4, "temperature": 0}
        return app.openai.chat.completions.create(**ask, **extra).choices[0].message.content

    assert said().count("tick") == 2
    assert said(extra_body={"repetition_penalty": 100}).count("tick") == 1


def test_llama_server_s_overflow_is_recognised(app):
    with pytest.raises(openai.BadRequestError) as refused:
        app.openai.responses.create(model="llama", input="x" * 5000, stream=True)
    assert refused.value.code == "context_length_exceeded"
