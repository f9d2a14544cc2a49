"""What is ordinary in one dialect, and what another's provider would refuse as it stands."""

import pytest

from tests.laws import providers
from tests.laws.providers import ANSWER, RESULT

# The stand-ins give their answer to a conversation that has this in it.
ASKING = [{"role": "user", "content": RESULT}]


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, fake):
    config = providers.script(fake)
    for name in ("openai", "openai-responses"):
        config["providers"][name]["flavor"] = "openai"
        config["models"][name] = f"{name}/gpt-4o"
    config["models"]["strict"] = config["models"]["ollama"] | {"strict": True}
    return serve_module(config, env={"AWS_EC2_METADATA_DISABLED": "true"})


@pytest.mark.parametrize(
    ("model", "stops", "sent"),
    [
        ("openai", [*"123456", " sunny"], b'"stop":["1","2","3","4"]'),
        ("gemini", [*"123456", " sunny"], b'"stopSequences":["1","2","3","4","5"]'),
    ],
)
def test_stop_sequences_past_the_providers_limit_still_hold(app, fake, model, stops, sent):
    reply = app.anthropic.messages.create(model=model, max_tokens=100, messages=ASKING, stop_sequences=stops)
    assert (reply.content[0].text, reply.stop_sequence) == ("It is", " sunny")
    assert sent in fake.last.body


@pytest.mark.parametrize("model", ["ollama", "openai", "gemini", "anthropic", "bedrock"])
def test_an_end_that_may_have_been_a_stop_sequence_has_a_note(app, model):
    create = app.anthropic.messages.with_raw_response.create
    reply = create(model=model, max_tokens=100, messages=ASKING, stop_sequences=["END"])
    noted = "reply.stop_sequence=dropped" in reply.headers.get("x-tolka-notes", "")
    assert (reply.parse().stop_reason, noted) == ("end_turn", model not in ("anthropic", "bedrock"))


def test_a_strict_route_names_the_stop_sequence(app):
    reply = app.anthropic.messages.create(model="strict", max_tokens=100, messages=ASKING, stop_sequences=[" sunny"])
    assert (reply.content[0].text, reply.stop_reason, reply.stop_sequence) == ("It is", "stop_sequence", " sunny")


@pytest.mark.parametrize("model", ["anthropic", "bedrock"])
def test_white_space_stops_claude(app, fake, model):
    reply = app.openai.chat.completions.create(model=model, messages=ASKING, stop=[" ", "END"])
    assert reply.choices[0].message.content == ANSWER.split()[0]
    assert b'equences":["END"]' in fake.last.body


@pytest.mark.parametrize("model", ["openai", "openai-responses"])
@pytest.mark.parametrize("prompt", [RESULT, f"{RESULT}, in JSON"])
def test_json_mode_is_named_in_the_prompt_once(app, fake, model, prompt):
    app.ollama.generate(model, prompt, format="json")
    assert (fake.last.body.count(b"JSON"), b'"json_object"' in fake.last.body) == (1, True)


@pytest.mark.parametrize(
    ("model", "field"), [("openai", "max_completion_tokens"), ("openai-responses", "max_output_tokens")]
)
def test_an_agents_output_limit_is_lowered_to_the_models(app, fake, model, field):
    reply = app.http.post("/v1/messages", json={"model": model, "max_tokens": 32000, "messages": ASKING})
    assert (fake.last.json[field], reply.headers["x-tolka-notes"]) == (16384, "max_output_tokens=changed")


@pytest.mark.parametrize("model", ["anthropic", "bedrock"])
@pytest.mark.parametrize("schema", [{}, {"properties": {"a": {"type": "object"}}}, {"required": [], "type": "object"}])
def test_a_tools_schema_says_that_it_is_an_object(app, fake, model, schema):
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    app.openai.chat.completions.create(model=model, messages=ASKING, tools=[tool])
    (sent,) = fake.last.json.get("toolConfig", fake.last.json)["tools"]
    assert (sent.get("input_schema") or sent["toolSpec"]["inputSchema"]["json"]) == {"type": "object"} | schema
