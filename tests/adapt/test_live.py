"""The emulations on a real Ollama, on both of its runners."""

import json

import jsonschema_rs
import pytest

from tests.adapt.asking import Asker, as_json, named, tool, with_schema
from tests.rig.puppet import WEATHER

TICKET = {
    "type": "object",
    "properties": {"code": {"type": "string", "pattern": r"^\d{3}-[A-Z]$"}, "seats": {"$ref": "#/$defs/Seats"}},
    "required": ["code", "seats"],
    "$defs": {"Seats": {"type": "integer", "minimum": 1, "maximum": 9}},
}
BOOK = with_schema("book", TICKET)
# Passed on as they are, these crash a runner, draw a 500, or give a grammar that lets wrong values through.
TROUBLESOME = {
    "shorthand classes": {"type": "string", "pattern": r"^\w\d\s\S[\d\-]\.\/$"},
    "unanchored": {"type": "string", "pattern": "[0-9]{2}"},
    "anchored at the start": {"type": "string", "pattern": "^ab"},
    "groups": {"type": "string", "pattern": "^(?:a|bc)+?(?<n>x)?$|^é$"},
    "dot": {"type": "string", "pattern": '^.+[^"]$'},
    "repeated empty group": {"type": "string", "pattern": "^([^x]*)*$"},
    "lookahead": {"type": "string", "pattern": "^(?!x).*$"},
    "long repeat": {"type": "string", "pattern": "^a{1,5000}$"},
    "long string": {"type": "string", "maxLength": 100_000},
    "long array": {"type": "array", "maxItems": 100_000},
    "no type": {"description": "anything"},
    "true": True,
    "nested definitions": {"$ref": "#/properties/value/$defs/A", "$defs": {"A": {"const": 3}}},
    "the root again": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]},
    "keywords beside anyOf": {"type": "integer", "anyOf": [{"minimum": 7, "maximum": 8}, {"const": 3}]},
    "allOf": {"allOf": [{"type": "integer", "minimum": 4}, {"maximum": 5}]},
    "old tuple": {"type": "array", "items": [{"const": 1}, {"type": "boolean"}]},
    "undeclared but required": {"type": "object", "required": ["a"], "additionalProperties": {"type": "boolean"}},
    "a property called $ref": {"type": "object", "properties": {"$ref": {"type": "string"}}},
    "address": {"type": "string", "format": "ipv4"},
    "more rules than fit the buffer": {
        "type": "object",
        "properties": {f"p{n}": {"type": "integer", "minimum": -(10**12) - n, "maximum": 10**13} for n in range(80)},
    },
}


def fits(schema, value):
    return jsonschema_rs.Draft7Validator(schema, validate_formats=True).is_valid(value)


@pytest.mark.parametrize("choice", ["required", named("book")])
def test_a_call_is_forced(live, choice):
    [(name, arguments)] = live(tools=[BOOK], tool_choice=choice).calls
    assert name == "book" and fits(TICKET, arguments)


def test_no_call_is_made_under_none(live):
    answer = live("@tool", tools=[WEATHER], tool_choice="none")
    assert (answer.calls, answer.finish) == ([], "stop")


def test_only_the_first_call_is_kept(live):
    assert live("@two", tools=[WEATHER], parallel_tool_calls=False).calls == [("get_weather", {"city": "Oslo"})]


def test_a_strict_tool_is_asked_again_under_a_grammar(live):
    answer = live("@tool", tools=[tool("get_weather", strict=True, city={"enum": ["Oslo"]})])
    assert answer.calls == [("get_weather", {"city": "Oslo"})]


def test_a_model_without_tools_calls_and_answers(live):
    live.model += "-plain"
    [(_, arguments)] = live(tools=[BOOK], tool_choice="required").calls
    assert fits(TICKET, arguments)
    answer = live(tools=[BOOK], response_format=as_json({"enum": [7]}))
    assert answer.text == "7" or fits(TICKET, answer.calls[0][1])


@pytest.mark.parametrize("cue", ["@unknown", "@broken"])
def test_a_swallowed_call_is_an_error(live, cue):
    assert live.fails("bad_model_output", cue, tools=[WEATHER]).status_code == 502


def test_think_tags_are_set_apart(live):
    answer = live("@think", reasoning_effort="none")
    assert (answer.reasoning, answer.text) == ("Let me ponder.", "Forty-two.")


def test_a_call_left_in_the_text_is_mended(live, ollama):
    pieces = ['```json\n{"name": "count",', ' "arguments": {"n": "5"}}', "\n```"]
    architecture = "llama" if live.model == "puppet" else "qwen3"
    live.model = ollama.puppet(f"fencer-{architecture}", {"@fence": pieces}, arch=architecture)
    assert live("@fence", tools=[tool("count", n={"type": "integer"})]).calls == [("count", {"n": 5})]


@pytest.mark.parametrize("cue", ["Hi", "@think"], ids=["skips thinking", "thinks"])
def test_structured_output_holds_on_a_thinking_model(live, cue):
    answer = live(cue, response_format=as_json(TICKET))
    assert fits(TICKET, json.loads(answer.text))
    assert bool(answer.reasoning) == (cue == "@think")


def test_structured_output_and_tools_work_together(live):
    options = {"tools": [WEATHER], "response_format": as_json(TICKET)}
    assert live("@tool", **options).calls == [("get_weather", {"city": "Paris"})]
    assert fits(TICKET, json.loads(live(**options).text))


def test_several_choices(live):
    assert [answer.text for answer in live.choices(n=3)] == ["Hello from the puppet!!"] * 3


@pytest.mark.parametrize("stream", [False])
def test_troublesome_schemas_give_valid_output_at_the_first_try(live):
    for name, value in TROUBLESOME.items():
        schema = {"type": "object", "properties": {"value": value}, "required": ["value"]}
        answer = live(name, model=f"{live.model}-plain", response_format=as_json(schema), seed=1, max_tokens=3000)
        assert fits(schema, json.loads(answer.text)) and "reply=repaired" not in answer.notes, name


def test_the_model_sees_every_constraint(ollama, tolka):
    request = {"model": "puppet", "messages": [{"role": "user", "content": "Hi"}], "tools": [BOOK]}
    [sent] = json.loads(tolka("translate", "--from", "openai", "--to", "ollama", stdin=json.dumps(request)).stdout)[
        "requests"
    ]
    prompt = ollama.call(sent["path"], sent["body"] | {"_debug_render_only": True})["_debug_info"]["rendered_template"]
    assert "(minimum: 1, maximum: 9)" in prompt and "{3}-[A-Z]$" in prompt


@pytest.mark.parametrize("model", ["smol", "smol-tools", "smol-jsontools"])
def test_a_small_model_makes_a_valid_call_with_any_template(live_app, model):
    answer = Asker(live_app, True, model)("Book two seats.", tools=[BOOK], tool_choice=named("book"), temperature=0)
    assert fits(TICKET, answer.calls[0][1])


def test_a_stop_sequence_in_a_call_does_not_swallow_it(live):
    assert live("@tool", tools=[WEATHER], stop=["Paris"]).calls == [("get_weather", {"city": "Paris"})]


def test_a_stop_sequence_in_reasoning_does_not_end_the_reply(live_app):
    answer = Asker(live_app, False, "puppet")("@think", stop=[" ponder", "-two"])
    assert (answer.reasoning, answer.text, answer.finish) == ("Let me ponder.", "Forty", "stop")


def test_a_number_that_ollama_rounds_is_noted(live):
    rounded = [
        "reply.tool_calls[].arguments=changed" in live(cue, tools=[WEATHER]).notes for cue in ("@bigint", "@tool")
    ]
    assert rounded == [True, False]
