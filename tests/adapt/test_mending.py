"""Calls and reasoning that a model leaves in its text, and arguments of the wrong type."""

import json
import threading

import pytest

from tests.adapt.asking import sent, spelled, tool
from tests.rig.fake_ollama import call, done, say

WEATHER = tool("get_weather", city={"type": "string"})
OSLO = '{"name": "get_weather", "arguments": {"city": "Oslo"}}'


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"\n{OSLO}\n", 1),
        (f"<tool_call>\n{OSLO}\n</tool_call>\n<tool_call>{OSLO}</tool_call>", 2),
        (f"```json\n{OSLO}\n```", 1),
        (f"[TOOL_CALLS][{OSLO}, {OSLO}]", 2),
        ('<|python_tag|>{"type": "function", "name": "get_weather", "parameters": {"city": "Oslo"}}', 1),
        ('{"arguments": "{\\"city\\": \\"Oslo\\"}", "name": "get_weather"}', 1),
        ("<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>", 1),
        (f"<think>Hm.</think>\n{OSLO}", 1),
    ],
)
def test_a_reply_of_nothing_but_calls_becomes_calls(ask, fake, text, count):
    fake.chat(*spelled(text))
    answer = ask(tools=[WEATHER])
    assert (answer.calls, answer.text, answer.finish) == ([("get_weather", {"city": "Oslo"})] * count, "", "tool_calls")
    assert "reply.tool_calls=repaired" in answer.notes


@pytest.mark.parametrize(
    "text",
    [
        f"You could send {OSLO}",
        f"{OSLO} is how a call looks.",
        OSLO[:-3],
        OSLO.replace("get_weather", "undeclared"),
        '{"name": "get_weather", "description": "A tool", "parameters": {"type": "object"}}',
        '{"name": "get_weather"}',
        "[]",
    ],
)
def test_other_text_stays_text(ask, fake, text):
    fake.chat(*spelled(text))
    answer = ask(tools=[WEATHER])
    assert (answer.text, answer.calls, answer.finish) == (text, [], "stop")


@pytest.mark.parametrize("opening", ["Hello", "<b", "```py", '{"name": "Ada', "[1"])
def test_prose_is_not_held_back(app, fake, opening):
    seen = threading.Event()
    fake.chat(say(opening), seen, say("!"), done())
    pieces = []
    for chunk in app.openai.chat.completions.create(
        model="tools", messages=[{"role": "user", "content": "Hi"}], tools=[WEATHER], stream=True, timeout=30
    ):
        if chunk.choices[0].delta.content:
            pieces.append(chunk.choices[0].delta.content)
            seen.set()
    assert pieces == [opening, "!"]


@pytest.mark.parametrize(
    ("schema", "given", "meant"),
    [
        ({"type": "integer"}, "5", 5),
        ({"type": "array", "items": {"type": "integer"}}, '["1"]', [1]),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "true", True),
        ({"type": "object", "properties": {"a": {"type": "number"}}}, {"a": "1.5"}, {"a": 1.5}),
        ({"type": "string"}, 90210, "90210"),
        ({"type": "integer"}, "05", "05"),
        ({"type": "integer"}, "5.5", "5.5"),
        ({"type": "integer"}, "true", "true"),
        ({"type": ["string", "integer"]}, "5", "5"),
        ({"type": "string"}, 1.1, 1.1),
        ({}, "5", "5"),
    ],
)
def test_a_value_is_converted_only_if_it_has_one_lossless_reading(ask, fake, schema, given, meant):
    fake.chat(call("f", x=given), done())
    answer = ask(tools=[tool("f", x=schema)])
    assert json.dumps(answer.calls) == json.dumps([("f", {"x": meant})])
    assert ("reply.tool_calls[].arguments=repaired" in answer.notes) == (given != meant)


def test_a_converted_number_keeps_every_digit(ask, fake):
    fake.chat(call("f", x="0.12345678901234567890123"), done())
    assert "".join(ask(tools=[tool("f", x={"type": "number"})]).raw_calls[0][1]) == '{"x":0.12345678901234567890123}'


def test_a_strict_route_mends_nothing(ask, fake):
    fake.chat(*spelled(f"<think>Hm.</think>{OSLO}"))
    assert ask(model="strict", tools=[WEATHER]).text == f"<think>Hm.</think>{OSLO}"
    fake.chat(*spelled(OSLO))
    assert ask(model="strict", tools=[WEATHER]).text == OSLO
    fake.chat(call("f", x="5"), done())
    assert ask(model="strict", tools=[tool("f", x={"type": "integer"})]).calls == [("f", {"x": "5"})]


@pytest.mark.parametrize(
    ("model", "text", "reasoning", "content"),
    [
        ("plain", "\n<think>\nIs 1 < 2?</think>\n\nYes, <think> is a tag.", "Is 1 < 2?", "Yes, <think> is a tag."),
        ("plain", "<think>\n\n</think>\n\nYes", "", "Yes"),
        ("plain", "<think>Cut off </thi", "Cut off </thi", ""),
        ("plain", "Write <think>a</think> to think.", "", "Write <think>a</think> to think."),
        ("plain", "Close it:\n```\n</think>\n```", "", "Close it:\n```\n</think>\n```"),
        ("plain", " <thin", "", " <thin"),
        ("opens-tag", "Hm.</think>Yes", "Hm.", "Yes"),
    ],
)
def test_think_tags_are_set_apart_wherever_the_text_is_cut(ask, fake, model, text, reasoning, content):
    for script in spelled(text), [say(text), done()]:
        fake.chat(*script)
        answer = ask(model=model)
        assert (answer.reasoning, answer.text) == (reasoning, content)


@pytest.mark.parametrize("stream", [False])
def test_a_whole_reply_shows_a_missing_opener_by_itself(ask, fake):
    fake.chat(*spelled("Hm.\n</think>\n\nYes"))
    answer = ask()
    assert (answer.reasoning, answer.text) == ("Hm.\n", "Yes")


def test_a_call_that_the_provider_cannot_parse_is_retried_and_blames_no_host(ask, fake):
    broken = fake.script({"error": "error parsing tool call: unexpected end of JSON input"})
    fake.on("/api/chat", broken)
    for _ in range(4):
        assert ask.fails("bad_model_output", tools=[WEATHER]).status_code == 502
    assert len(sent(fake)) == 8
    fake.on("/api/chat", broken, fake.script(call("get_weather", city="Oslo"), done()))
    answer = ask(tools=[WEATHER])
    assert (answer.calls, "reply=repaired" in answer.notes) == ([("get_weather", {"city": "Oslo"})], True)


def test_a_call_swallowed_after_some_text_is_an_error(ask, fake):
    fake.chat(say("I will write the file."), done(eval_count=900))
    ask.fails("bad_model_output", tools=[WEATHER])


def test_a_model_may_have_nothing_to_say(ask, fake):
    fake.chat(done(eval_count=1))
    assert (ask(tools=[WEATHER]).finish, len(sent(fake))) == ("stop", 1)
