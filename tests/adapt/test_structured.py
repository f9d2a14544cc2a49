"""Structured output on a target whose grammar may not hold."""

import json

import pytest

from tests.adapt.asking import as_json, sent, spelled, tool
from tests.rig.fake_ollama import call, done, say

SCORE = as_json(
    {
        "type": "object",
        "properties": {"score": {"type": "number", "maximum": 1, "description": "How sure you are"}},
        "required": ["score"],
    }
)
WEATHER = tool("get_weather", city={"type": "string"})
GOOD = '{"score": 0.5}'


def first_then_good(fake, *first):
    fake.on("/api/chat", fake.script(*first), fake.script(*spelled(GOOD)))


@pytest.mark.parametrize(("model", "shown"), [("tools", True), ("strict", False)])
def test_the_schema_is_a_grammar_and_is_shown_to_the_model(ask, fake, model, shown):
    fake.chat(*spelled(GOOD))
    assert ask(model=model, response_format=SCORE).text == GOOD
    assert fake.last.json["format"]["required"] == ["score"]
    assert ("How sure you are" in json.dumps(fake.last.json["messages"])) == shown


@pytest.mark.parametrize("text", ["Quite sure.", '{"score": 7}', '{"score": 0.5} and more', ""])
def test_an_answer_that_does_not_conform_never_passes(ask, fake, text):
    fake.chat(*spelled(text))
    ask.fails("bad_model_output", response_format=SCORE)


def test_any_json_means_an_object(ask, fake):
    fake.chat(*spelled("42"))
    ask.fails("bad_model_output", response_format={"type": "json_object"})


@pytest.mark.parametrize("stream", [False])
def test_the_second_try_is_told_what_was_wrong(ask, fake):
    first_then_good(fake, *spelled('{"score": 7}'))
    assert ask(response_format=SCORE).text == GOOD
    assert "maximum of 1 at /score" in fake.last.json["messages"][-1]["content"]


@pytest.mark.parametrize("text", ["Quite sure.", '{"score": "high"}'])
def test_a_thinking_model_that_did_not_think_is_asked_again_with_thinking_off(ask, fake, text):
    first_then_good(fake, *spelled(text))
    assert ask(model="fake", response_format=SCORE).text == GOOD
    assert [body.get("think") for body in sent(fake)] == [None, False]


def test_a_model_that_ignores_the_grammar_with_thinking_off_is_asked_again_with_it_on(ask, fake):
    first_then_good(fake, *spelled("Quite sure."))
    answer = ask(model="fake", response_format=SCORE, reasoning_effort="none")
    assert (answer.text, "thinking=changed" in answer.notes) == (GOOD, True)
    assert [body["think"] for body in sent(fake)] == [False, True]


def test_a_code_fence_is_removed_unless_the_route_is_strict(ask, fake):
    fake.chat(*spelled(f"```json\n{GOOD}\n```"))
    assert ask(response_format=SCORE).text == GOOD
    ask.fails("bad_model_output", model="strict", response_format=SCORE)


def test_an_answer_cut_by_the_callers_limit_finishes_as_length(ask, fake):
    fake.chat(*spelled('{"sco', "length"))
    answer = ask(response_format=SCORE, max_tokens=3)
    assert (answer.text, answer.finish, len(sent(fake))) == ('{"sco', "length", 1)


def test_beside_tools_a_call_is_left_unconstrained(ask, fake):
    fake.chat(say("Let me look."), call("get_weather", city="Oslo"), done())
    answer = ask(tools=[WEATHER], response_format=SCORE)
    assert (answer.calls, answer.text) == ([("get_weather", {"city": "Oslo"})], "")
    assert "format" not in fake.last.json and "reply.content=dropped" in answer.notes


def test_beside_tools_the_final_answer_is_constrained(ask, fake):
    first_then_good(fake, *spelled("Quite sure."))
    assert ask(tools=[WEATHER], response_format=SCORE).text == GOOD
    assert [("tools" in body, "format" in body) for body in sent(fake)] == [(True, False), (False, True)]
