"""`tool_choice`, `strict` and tools themselves, on models that ignore or lack them."""

import json
import re
import threading

import pytest

from tests.adapt.asking import as_json, named, sent, spelled, tool
from tests.rig.fake_ollama import call, done, say

WEATHER = tool("get_weather", city={"type": "string"})
CLOCK = tool("get_time", hour={"type": "integer", "minimum": 1, "maximum": 12})
STRICT_CLOCK = tool("get_time", strict=True, hour={"type": "integer", "minimum": 1, "maximum": 12})
CALLED = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "get_weather", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "Sunny"}
QUESTION = {"role": "user", "content": "Weather?"}


def test_none_withholds_the_tools(ask, fake):
    fake.chat(say("No call"), done())
    answer = ask(tools=[WEATHER], tool_choice="none")
    assert (answer.text, "tools" in fake.last.json) == ("No call", False)
    assert "tool_choice=emulated" in answer.notes


def test_a_call_that_was_ruled_out_is_an_error(ask, fake):
    fake.chat(call("get_weather", city="Oslo"), done())
    ask.fails("bad_model_output", tools=[WEATHER], tool_choice="none")
    ask.fails("bad_model_output", tools=[WEATHER, CLOCK], tool_choice=named("get_time"))


def test_auto_leaves_the_model_unconstrained(ask, fake):
    fake.chat(call("get_weather", city="Oslo"), done())
    answer = ask(tools=[WEATHER], tool_choice="auto")
    assert (answer.calls, answer.notes) == ([("get_weather", {"city": "Oslo"})], set())
    assert "format" not in fake.last.json


@pytest.mark.parametrize("choice", ["required", named("get_weather")])
def test_a_forced_call_comes_out_of_its_envelope(ask, fake, choice):
    fake.chat(*spelled('{ "name": "get_weather",\n "arguments": {"city": "} {a}", "at": {"x": {}} } }\n '))
    answer = ask(tools=[WEATHER, CLOCK], tool_choice=choice)
    assert answer.calls == [("get_weather", {"city": "} {a}", "at": {"x": {}}})]
    assert (answer.text, answer.finish) == ("", "tool_calls")
    assert ("get_time" in json.dumps(fake.last.json["format"])) == (choice == "required")


def test_forced_arguments_stream_before_the_call_is_complete(app, fake):
    seen = threading.Event()
    fake.chat(say('{"name": "get_weather", "arguments": {"city": "Os'), seen, say('lo"}}'), done())
    arguments = ""
    for chunk in app.openai.chat.completions.create(
        model="tools", messages=[QUESTION], tools=[WEATHER], tool_choice="required", stream=True
    ):
        arguments += "".join(each.function.arguments for each in chunk.choices[0].delta.tool_calls or ())
        if arguments == '{"city": "Os':
            seen.set()
    assert arguments == '{"city": "Oslo"}'


def test_a_forced_call_that_is_cut_off_finishes_as_length(ask, fake):
    fake.chat(*spelled('{"name": "get_weather", "arguments": {"city": "Os', "length"))
    assert ask(tools=[WEATHER], tool_choice="required", max_tokens=9).finish == "length"
    assert len(sent(fake)) == 1


def test_a_forced_call_that_never_comes_is_asked_for_again_and_then_an_error(ask, fake):
    fake.chat(*spelled("I would rather not."))
    assert ask.fails("bad_model_output", tools=[WEATHER], tool_choice="required").status_code == 502
    assert len(sent(fake)) == 2


def test_forced_arguments_that_do_not_fit_never_pass(ask, fake):
    fake.chat(*spelled('{"name": "get_time", "arguments": {"hour": 99}}'))
    assert "maximum of 12" in ask.fails("bad_model_output", tools=[CLOCK], tool_choice="required").message


def test_strict_arguments_that_do_not_fit_are_asked_for_again_under_a_grammar(ask, fake):
    second = fake.script(say('{"name": "get_time", "arguments": {"hour": 9}}'), done())
    fake.on("/api/chat", fake.script(call("get_time", hour=99), done()), second)
    assert ask(tools=[WEATHER, STRICT_CLOCK]).calls == [("get_time", {"hour": 9})]
    first, again = sent(fake)
    assert "format" not in first
    assert again["format"]["properties"]["name"] == {"const": "get_time"}


def test_a_strict_route_still_forces_calls(ask, fake):
    fake.chat(*spelled('{"name": "get_time", "arguments": {"hour": 9}}'))
    assert ask(model="strict", tools=[CLOCK], tool_choice="required").calls == [("get_time", {"hour": 9})]


def test_legacy_functions_can_be_forced(app, fake):
    fake.chat(*spelled('{"name": "get_time", "arguments": {"hour": 9}}'))
    [choice] = app.openai.chat.completions.create(
        model="tools", messages=[QUESTION], functions=[CLOCK["function"]], function_call={"name": "get_time"}
    ).choices
    assert (choice.message.function_call.arguments, choice.finish_reason) == ('{"hour": 9}', "function_call")


def test_a_model_without_tools_reads_them_and_the_history_as_text(ask, fake):
    text = 'It is "sunny"\n\\ é 😀 }'
    fake.chat(*spelled(json.dumps({"answer": text})))
    answer = ask([{"role": "system", "content": "Be brief."}, QUESTION, CALLED, RESULT], model="plain", tools=[WEATHER])
    assert (answer.text, answer.finish, "tools" in fake.last.json) == (text, "stop", False)
    system, _, called, result = fake.last.json["messages"]
    assert system["content"].startswith("Be brief.") and '"city"' in system["content"]
    assert called == {"role": "assistant", "content": '{"name": "get_weather", "arguments": {}}'}
    assert result == {"role": "user", "content": "Result of get_weather:\n\nSunny"}


def test_instructions_do_not_displace_the_models_own_system_prompt(ask, fake):
    fake.chat(*spelled('{"name": "get_weather", "arguments": {"city": "Oslo"}}'))
    assert ask(model="plain", tools=[WEATHER]).calls == [("get_weather", {"city": "Oslo"})]
    assert [message["role"] for message in fake.last.json["messages"]] == ["user"]


def test_a_stop_sequence_applies_to_the_answer_and_not_to_its_envelope(ask, fake):
    fake.chat(*spelled(json.dumps({"answer": "one\ntwo"})))
    assert ask(model="plain", tools=[WEATHER], stop=["\n", "{"]).text == "one"
    assert "stop" not in fake.last.json["options"]


def test_a_model_without_tools_can_give_a_structured_answer_beside_them(ask, fake):
    fake.chat(*spelled('{"answer": {"degrees": {"c": 3}}}'))
    answer = ask(model="plain", tools=[WEATHER], response_format=as_json({"required": ["degrees"]}))
    assert answer.text == '{"degrees": {"c": 3}}'


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tools": [WEATHER], "tool_choice": named("other")}, "`other` is not among"),
        ({"tools": [WEATHER, CLOCK, WEATHER]}, "more than one tool is named `get_weather`"),
        ({"tool_choice": "required"}, "no tool to call"),
    ],
)
def test_tools_that_contradict_themselves_are_refused(ask, options, words):
    assert words in ask.fails("invalid_value", **options).message


@pytest.mark.parametrize("messages", [[QUESTION, CALLED, QUESTION], [QUESTION, CALLED], [QUESTION, RESULT]])
def test_a_call_or_result_without_its_partner_is_refused_by_name(ask, fake, messages):
    error = ask.fails("unpaired_tool_call", messages)
    assert "messages[1]" in error.message and "`c1`" in error.message
    assert (error.status_code, sent(fake)) == (400, [])


def test_a_late_system_message_keeps_its_place(ask, fake):
    fake.chat(say("Yes"), done())
    ask([QUESTION, CALLED, RESULT], tools=[WEATHER])
    answer = ask([QUESTION, CALLED, RESULT, {"role": "system", "content": "Be brief."}], tools=[WEATHER])
    before, after = sent(fake)
    assert after["messages"] == [*before["messages"], {"role": "user", "content": "<system>\nBe brief.\n</system>"}]
    assert "messages[].role=emulated" in answer.notes


def test_a_megabyte_of_forced_arguments_arrives_whole(ask, fake):
    pieces = [f"{n:030} }}" for n in range(2**15)]
    lines = [say('{"name": "get_weather", "arguments": {"city": "'), *map(say, pieces), say('"}}'), done()]
    whole = say("".join(line["message"]["content"] for line in lines)) | {"done": True}
    fake.on("/api/chat", "".join(f"{json.dumps(line)}\n" for line in (lines if ask.stream else [whole])))
    body = {"model": "tools", "messages": [QUESTION], "tools": [WEATHER], "tool_choice": "required"}
    reply = ask.app.http.post("/v1/chat/completions", json=body | {"stream": ask.stream}).text
    assert re.findall(r"[0-9]{30}", reply) == [piece[:30] for piece in pieces]
    assert '"finish_reason":"tool_calls"' in reply
