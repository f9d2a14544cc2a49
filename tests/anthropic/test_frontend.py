"""Anthropic's clients, served by a real Ollama and by the mock."""

import anthropic
import pytest
from anthropic.types import Message, ModelInfo, RawMessageStreamEvent
from pydantic import BaseModel, TypeAdapter

from tests.anthropic.claude import CALL, HI, WEATHER, ask, blocks, events_in, text

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
LOOP = [{"reasoning": "I need a tool.", "tool_calls": {"name": "get_weather", "arguments": {"city": "Lima"}}}, "Done."]


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, ollama, fake):
    providers = {
        "local": {"type": "ollama", "base_url": ollama.url},
        "fake": {"type": "ollama", "base_url": fake.url},
        "mock": {"type": "mock", "replies": {"loop": LOOP}},
        "cut": {"type": "mock", "fail": {"cut_after": 2}},
        "busy": {"type": "mock", "fail": {"status": 529}},
    }
    models = {name: f"{name}/echo" for name in ("mock", "cut", "busy")}
    models |= {"loop": "mock/loop", "puppet": "local/puppet", "fake": "fake/fake"}
    return serve_module({"providers": providers, "models": models, "retries": {"per_host": 0}})


def post(app, path="/v1/messages", **fields):
    return app.http.post(path, json={"model": "mock", "max_tokens": 100, "messages": HI, **fields})


@both_ways
@pytest.mark.parametrize(("model", "answer"), [("puppet", "Hello from the puppet!!"), ("loop", "Done.")])
def test_a_tool_loop_with_thinking(app, stream, model, answer):
    settings = {"model": model, "tools": [WEATHER], "thinking": {"type": "adaptive"}}
    history = [{"role": "user", "content": "@plan"}]
    first = ask(app.anthropic, stream, messages=history, **settings)
    thought, call = first.content
    assert (thought.thinking, call.name, call.input) == ("I need a tool.", "get_weather", {"city": "Lima"})
    assert (first.stop_reason, first.model) == ("tool_use", model)
    assert first.usage.input_tokens > 0 and first.usage.output_tokens > 0

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}
    history += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    second = ask(app.anthropic, stream, messages=history, **settings)
    assert (blocks(second), second.stop_reason) == ([text(answer)], "end_turn")


def test_a_reply_has_every_required_field(app):
    reply = post(app, model="puppet", tools=[WEATHER], messages=[{"role": "user", "content": "@two"}]).json()
    assert [block.type for block in Message.model_validate(reply).content] == ["text", "tool_use", "tool_use"]


def test_a_stream_that_begins_with_thinking_keeps_the_block_grammar(app):
    events = events_in(post(app, model="puppet", stream=True, messages=[{"role": "user", "content": "@think"}]))
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    steps = [(e["type"], e.get("index"), (e.get("content_block") or e.get("delta", {})).get("type")) for e in events]
    assert [*dict.fromkeys(steps)] == [
        ("message_start", None, None),
        ("content_block_start", 0, "thinking"),
        ("content_block_delta", 0, "thinking_delta"),
        ("content_block_delta", 0, "signature_delta"),
        ("content_block_stop", 0, None),
        ("content_block_start", 1, "text"),
        ("content_block_delta", 1, "text_delta"),
        ("content_block_stop", 1, None),
        ("message_delta", None, None),
        ("message_stop", None, None),
    ]
    assert steps.count(steps[0]) == 1


@both_ways
def test_stop_reasons(app, stream):
    words = [{"role": "user", "content": "one two three"}]
    stopped = ask(app.anthropic, stream, model="mock", messages=words, stop_sequences=["two"])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "two")
    assert ask(app.anthropic, stream, model="mock", messages=words, max_tokens=1).stop_reason == "max_tokens"


def test_structured_output(app):
    class City(BaseModel):
        name: str

    reply = app.anthropic.messages.parse(model="mock", max_tokens=100, messages=HI, output_format=City)
    assert isinstance(reply.parsed_output, City)


def test_the_billing_line_stays_out_of_other_providers_prompts(app, fake):
    prompts = []
    for suffix in ("a1f", "9c0"):
        billing = text(f"x-anthropic-billing-header: cc_version=2.1.{suffix}; cc_entrypoint=cli;")
        reply = post(app, model="fake", system=[billing, text("Be brief.")])
        assert "x-anthropic-billing-header=dropped" in reply.headers["x-tolka-notes"]
        prompts.append(fake.last.json["messages"])
    assert prompts[0] == prompts[1] == [{"role": "system", "content": "Be brief."}, *HI]


def test_a_later_system_message_keeps_its_place(app, fake):
    post(app, model="fake", system="First.", messages=[*HI, {"role": "system", "content": "Later."}])
    sent = [message["content"] for message in fake.last.json["messages"]]
    assert sent == ["First.", "hi", "<system>\nLater.\n</system>"]


def test_a_text_document_reaches_a_model_without_documents(app, fake):
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Grass is green."}}
    post(app, model="fake", messages=[{"role": "user", "content": [document, text("Colour?")]}])
    assert fake.last.json["messages"][0]["content"] == "Grass is green.\n\nColour?"


def test_a_count_without_a_counter_is_a_labelled_estimate_that_includes_tools(app):
    count = app.anthropic.messages.with_raw_response.count_tokens
    bare, with_tools = count(model="puppet", messages=HI), count(model="puppet", messages=HI, tools=[WEATHER])
    assert 0 < bare.parse().input_tokens < with_tools.parse().input_tokens - 30
    assert "input_tokens=emulated" in bare.headers["x-tolka-notes"]


def test_a_hosted_tool_is_dropped_if_offered_and_refused_if_needed(app):
    search = {"type": "web_search_20250305", "name": "web_search"}
    assert "tools[].web_search_20250305=dropped" in post(app, tools=[search]).headers["x-tolka-notes"]
    assert post(app, tools=[search], tool_choice={"type": "tool", "name": "web_search"}).status_code == 400
    assert post(app, tools=[{"type": "bash_20250124", "name": "bash"}]).status_code == 400


def test_models_are_listed_in_pages_for_anthropic_and_whole_for_openai(app):
    names = [model.id for model in app.openai.models.list()]
    assert [model.id for model in app.anthropic.models.list(limit=2)] == names
    assert [model.id for model in app.anthropic.models.list(limit=2, before_id=names[3]).data] == names[1:3]
    entry = app.http.get("/v1/models/puppet", headers={"anthropic-version": "2023-06-01"}).json()
    assert ModelInfo.model_validate(entry).max_input_tokens > 0


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": []}, "`messages`"),
        ({"messages": [{"role": "user"}]}, "`messages[0].content`"),
        ({"messages": [{"role": "user", "content": [CALL]}]}, "only the assistant"),
        ({"messages": [*HI, {"role": "assistant", "content": [{**CALL, "input": "Oslo"}]}]}, "JSON object"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "content[0].text` is required"),
        ({"temperature": 1.5}, "`temperature`"),
        ({"tools": [{"input_schema": {}}]}, "`tools[0].name`"),
        ({"tools": [WEATHER], "tool_choice": {"type": "tool"}}, "`tool_choice.name`"),
    ],
)
def test_a_bad_request_names_its_field(app, fields, words):
    reply = post(app, **fields)
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")
    assert words in reply.json()["error"]["message"]


def test_errors_have_anthropics_types(app):
    for model, status, kind in (("nothing", 404, "not_found_error"), ("busy", 503, "overloaded_error")):
        reply = post(app, model=model, stream=True)
        assert (reply.status_code, reply.json()["type"], reply.json()["error"]["type"]) == (status, "error", kind)


def test_a_broken_stream_ends_in_an_error(app):
    words = [{"role": "user", "content": "one two three four"}]
    with pytest.raises(anthropic.APIStatusError, match="api_error"):
        ask(app.anthropic, True, model="cut", messages=words)
    assert "message_delta" not in post(app, model="cut", messages=words, stream=True).text


def test_heartbeats_are_pings_inside_one_message(serve):
    providers = {"slow": {"type": "mock", "time_to_first_token": 0.5}}
    app = serve({"server": {"heartbeat_seconds": 0.1}, "providers": providers, "models": {"mock": "slow/echo"}})
    kinds = [event["type"] for event in events_in(post(app, stream=True))]
    assert kinds[:2] == ["message_start", "ping"] and kinds.count("message_start") == 1
    assert ask(app.anthropic, True, model="mock", messages=HI).usage.input_tokens > 0
