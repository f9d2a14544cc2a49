"""Emulations that other providers need, chosen by their profile."""

import json

import pytest

from tests.adapt.asking import Asker, as_json, named, tool
from tests.rig.upstream import sse

WEATHER = tool("get_weather", city={"type": "string"})
SCORE = as_json({"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]})
PATH = "/v1/chat/completions"


@pytest.fixture(scope="module")
def provider(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def other_app(serve_module, provider):
    profiles = {
        "by-tool": {"structured": "tool"},
        "not-both": {"structured_with_tools": False},
        "unforceable": {"tool_choice": False},
        "many": {"choices": True, "stop": False},
        "usual": {"cache_marks": False},
    }
    return serve_module(
        {
            "providers": {"other": {"type": "openai", "base_url": f"{provider.url}/v1", "flavor": "compatible"}},
            "models": {name: {"targets": "other/m", "profile": profile} for name, profile in profiles.items()},
        }
    )


@pytest.fixture
def other(other_app, stream):
    return Asker(other_app, stream, "by-tool")


def replying(*choices):
    """Each choice is its text, and then a name and arguments for each call."""

    def reply(request):
        whole, chunks = [], []
        for index, (text, *calls) in enumerate(choices):
            functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
            calls = [{"index": n, "id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
            ending = {"index": index, "finish_reason": "tool_calls" if calls else "stop"}
            whole.append({"message": {"role": "assistant", "content": text, "tool_calls": calls}, **ending})
            deltas = [{"content": character} for character in text] + [{"tool_calls": [call]} for call in calls]
            chunks += [*({"index": index, "delta": delta} for delta in deltas), {"delta": {}, **ending}]
        if request.json.get("stream"):
            return sse(*({"choices": [chunk]} for chunk in chunks), "[DONE]")
        return {"choices": whole}

    return reply


def test_a_hidden_call_becomes_the_answer(other, provider):
    provider.on(PATH, replying(["Here it is.", ("final_answer", {"score": 3})]))
    answer = other(response_format=SCORE)
    assert (answer.text, answer.calls, answer.finish) == ('{"score": 3}', [], "stop")
    assert provider.last.json["tool_choice"] == named("final_answer")
    assert "response_format" not in provider.last.json


@pytest.mark.parametrize("model", ["by-tool", "not-both"])
def test_a_real_call_beside_the_hidden_one_stays_a_call(other, provider, model):
    provider.on(PATH, replying(["", ("get_weather", {"city": "Oslo"}), ("final_answer", {"score": 3})]))
    answer = other(model=model, tools=[WEATHER], response_format=SCORE)
    assert (answer.text, answer.calls) == ('{"score": 3}', [("get_weather", {"city": "Oslo"})])
    assert (answer.finish, provider.last.json["tool_choice"]) == ("tool_calls", "required")


def test_an_answer_that_is_no_object_is_wrapped_and_the_callers_tool_keeps_its_name(other, provider):
    provider.on(PATH, replying(["", ("final_answer_", {"value": [1, 2]})]))
    assert other(tools=[tool("final_answer")], response_format=as_json({"type": "array"})).text == "[1, 2]"


def test_a_hidden_answer_is_validated(other, provider):
    provider.on(PATH, replying(["", ("final_answer", {"score": "high"})]))
    other.fails("bad_model_output", response_format=SCORE)


def test_native_structured_output_is_left_alone(other, provider):
    provider.on(PATH, replying(['{"score": 3}']))
    assert other(model="not-both", response_format=SCORE).text == '{"score": 3}'
    assert provider.last.json["response_format"] == SCORE


def test_a_target_that_cannot_be_forced_is_told_to_call(other, provider):
    provider.on(PATH, replying(["No."]), replying(["", ("get_weather", {"city": "Oslo"})]))
    answer = other(model="unforceable", tools=[WEATHER], tool_choice="required")
    assert (answer.text, answer.calls) == ("", [("get_weather", {"city": "Oslo"})])
    assert "tool_choice" not in provider.last.json and "get_weather" in provider.last.json["messages"][-1]["content"]


def test_a_server_that_ignores_a_required_call_is_caught(other, provider):
    provider.on(PATH, replying(["No."]))
    other.fails("bad_model_output", model="usual", tools=[WEATHER], tool_choice="required")


def test_each_of_a_targets_own_choices_is_filtered_apart(other, provider):
    provider.on(PATH, replying(["one. two"], ["three"]))
    assert [answer.text for answer in other.choices(model="many", n=2, stop=".")] == ["one", "three"]


def test_cache_marks_are_left_out_with_a_note(other, provider):
    provider.on(PATH, replying(["Yes"]))
    block = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
    assert "cache_control=dropped" in other([{"role": "user", "content": [block]}], model="usual").notes
    assert b"cache_control" not in provider.last.body


def test_a_deferred_tool_is_hidden_until_a_search_finds_it(app, fake):
    tools = [
        {"name": name, "input_schema": {"type": "object"}, "defer_loading": name != "search"}
        for name in ("search", "fetch", "send")
    ]
    found = [{"type": "tool_reference", "tool_name": "fetch"}]
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "search", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": found}]},
    ]
    for turns, shown in (1, ["search"]), (3, ["search", "fetch"]):
        app.anthropic.messages.create(model="tools", max_tokens=9, messages=messages[:turns], tools=tools)
        assert [each["function"]["name"] for each in fake.last.json["tools"]] == shown
    assert fake.last.json["messages"][-1]["content"] == "The tool `fetch` can now be called."


def test_llama_server_is_forced_by_grammar(serve, llama_server):
    provider = {"type": "openai", "base_url": f"{llama_server('puppet').url}/v1"}
    app = serve({"providers": {"llama": provider}, "models": {"*": "llama/*"}})
    clock = tool("get_time", hour={"type": "string", "pattern": r"^\d\d$"})
    for stream in False, True:
        [(name, arguments)] = Asker(app, stream, "puppet")(tools=[clock], tool_choice="required").calls
        assert name == "get_time" and arguments["hour"].isdigit()
