"""Inputs that are valid JSON, and still too large or too deep to be read or written again."""

import json
import sys

import pytest

from tests.fuzz import journeys, samples
from tests.fuzz.mutation import editable, write
from tests.rig.fake_ollama import done
from tolka.config.load import ConfigError, parse
from tolka_codecs.context import ReplyContext
from tolka_codecs.model import Embeddings, GatewayError, Usage

CHAT = "/v1/chat/completions"
HUGE = {"type": "object", "properties": {"a": {"maximum": b"1e999"}}}
# Somewhere among these, parsing still succeeds where writing, from deeper in the stack, does not.
DEPTHS = range(sys.getrecursionlimit() - 150, sys.getrecursionlimit())


def body(**fields):
    return write(editable({"model": "m", "messages": [samples.USER], **fields}))


def tool(schema, **fields):
    return [{"type": "function", "function": {"name": "f", "parameters": schema, **fields}}]


def read(dialect, reply):
    ctx = journeys.context(dialect)
    decoder = journeys.BACKENDS[dialect].chat.decoder(journeys.decode(CHAT, body()).request, ctx)
    decoder.whole(write(editable(reply)))
    return decoder.out


@pytest.mark.parametrize(
    ("path", "sent"),
    [
        (CHAT, body(tools=tool(HUGE, strict=True))),
        (CHAT, body(tools=tool({"maximum": b"1e999"}))),
        (
            f"{samples.GEMINI}:generateContent",
            write(
                editable(
                    {"contents": [samples.CONTENT], "generationConfig": samples.SETTINGS | {"responseSchema": HUGE}}
                )
            ),
        ),
    ],
)
@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_schema_that_must_be_rewritten_is_refused_for_a_number_out_of_range(path, sent, dialect):
    with pytest.raises(GatewayError, match="out of range") as refusal:
        journeys.send(journeys.decode(path, sent).request, journeys.context(dialect))
    assert refusal.value.status == 400


def test_the_mock_refuses_a_number_out_of_range(serve):
    reply = serve().http.post(CHAT, content=body(model="mock", tools=tool(HUGE), tool_choice="required"))
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid_value")


def test_a_carried_field_is_refused_at_every_great_depth():
    for depth in DEPTHS:
        with pytest.raises(GatewayError, match="128 levels"):
            journeys.decode(CHAT, body(metadata={"a": b"[" * depth + b"]" * depth}))


@pytest.mark.parametrize("value", [b'"\xff"', b"[" * 200 + b"]" * 200], ids=["not UTF-8", "deep"])
@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("ollama", lambda value: done(context=value)),
        ("openai-responses", lambda value: {"status": "completed", "output": [{"type": "new", "a": value}]}),
    ],
)
def test_a_reply_that_cannot_be_passed_on_is_the_providers_fault(dialect, reply, value):
    with pytest.raises(GatewayError) as refusal:
        read(dialect, reply(value))
    assert refusal.value.kind == "bad_upstream"


@pytest.mark.parametrize("count", [-1, 10**30])
def test_an_impossible_count_of_tokens_is_no_count(count):
    usage = read("ollama", done(eval_count=count)).usage
    assert (usage.input, usage.output) == (7, None)


def test_a_vector_that_float32_cannot_hold_is_the_providers_fault():
    asked = json.dumps({"model": "m", "input": "a", "encoding_format": "base64"}).encode()
    with pytest.raises(GatewayError) as refusal:
        journeys.decode("/v1/embeddings", asked).reply(Embeddings([[1e300]], Usage()), ReplyContext("id", 1.0))
    assert refusal.value.kind == "bad_upstream"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("providers:\n  a:\n    type:\u00a0mock\n    max_queue: 1\n", ":3: this line has a no-break space"),
        ("```yaml\nproviders: {}\n```\n", "belong to Markdown"),
        ("keys: [{name: a, key: b, expires: 04/03/2030}]\n", "YEAR-MONTH-DAY"),
    ],
)
def test_a_pasted_configuration_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse(text.encode(), tmp_path / "config.yaml")
