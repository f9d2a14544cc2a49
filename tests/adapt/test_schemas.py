"""What becomes of schemas, ordinary and hostile."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.adapt.asking import as_json, sent, with_schema
from tests.rig.fake_ollama import done, say
from tolka_codecs import schema_cache
from tolka_codecs.adapt.plan import plan
from tolka_codecs.adapt.schemas.patterns import for_grammar
from tolka_codecs.context import Context
from tolka_codecs.dialects.ollama import OllamaCodec
from tolka_codecs.model import ChatRequest, GatewayError, Message, Output, Text, Tool, ToolChoice

pytestmark = pytest.mark.usefixtures("says_nothing")


@pytest.fixture
def stream():
    return False


@pytest.fixture
def says_nothing(fake):
    fake.chat(say("{}"), done())


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def doubling(make, levels=40):
    """Each definition uses the next one twice."""
    definitions = {f"d{n}": make(ref(f"d{n + 1}")) for n in range(levels)}
    return {"properties": {"x": ref("d0")}, "$defs": definitions | {f"d{levels}": {"type": "string"}}}


def fitted(ask, fake, schema):
    ask(tools=[with_schema("f", schema)])
    return fake.last.json["tools"][0]["function"]


def test_references_are_inlined_and_constraints_restated(ask, fake):
    schema = {
        "type": "object",
        "description": "A booking.",
        "properties": {
            "seats": {"description": "How many.", **ref("Seats")},
            "code": {"type": "string", "pattern": r"^\d+$", "title": "Code"},
            "kind": {"oneOf": [{"const": "bus"}, {"const": None}]},
            "anything": True,
        },
        "$defs": {"Seats": {"type": "integer", "minimum": 1, "default": 2}},
    }
    assert "tools[].parameters=emulated" in ask(tools=[with_schema("f", schema)]).notes
    function = fake.last.json["tools"][0]["function"]
    assert function["description"] == "A booking."
    assert function["parameters"]["properties"] == {
        "seats": {"type": "integer", "description": "How many. (minimum: 1, default: 2)"},
        "code": {"type": "string", "description": r"(pattern: ^\d+$)"},
        "kind": {"anyOf": [{"enum": ["bus"]}, {"enum": [None]}]},
        "anything": {},
    }


def test_a_schema_that_loses_nothing_is_left_alone(ask, fake):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
    assert ask(tools=[with_schema("f", schema)]).notes == set()
    assert fake.last.json["tools"][0]["function"]["parameters"] == schema


def test_recursion_is_written_out_and_then_named(ask, fake):
    node = {"type": "object", "properties": {"next": ref("Node")}}
    first = fitted(ask, fake, {"properties": {"head": ref("Node")}, "$defs": {"Node": node}})
    head = first["parameters"]["properties"]["head"]
    assert head["description"] == "This form is called Node."
    assert head["properties"]["next"]["properties"]["next"]["description"] == "Has the form called Node."


def test_a_schema_that_would_explode_stays_small(ask, fake):
    schema = doubling(lambda child: {"properties": {"left": child, "right": child}})
    assert len(json.dumps(fitted(ask, fake, schema))) < 50_000


@pytest.mark.parametrize("keyword", ["allOf", "items"])
def test_finding_a_fault_does_not_explode_either(ask, fake, keyword):
    schema = doubling(lambda child: {"allOf": [child if keyword == "allOf" else {"items": child}] * 2})
    schema["properties"]["y"] = {"type": "null"}
    fake.chat(say('{"x": ' + ('"a"' if keyword == "allOf" else "[" * 39 + "]" * 39) + ', "y": 1}'), done())
    ask.fails("bad_model_output", tools=[with_schema("f", {})], response_format=as_json(schema))


@pytest.mark.parametrize("pattern", ["^(a+)+$", r"^(?=a)(a+)+\1$"])
def test_a_pattern_that_backtracks_gets_a_verdict(ask, fake, pattern):
    fake.chat(say(json.dumps("a" * 80 + "!")), done())
    ask.fails("bad_model_output", response_format=as_json({"type": "string", "pattern": pattern}))


def test_a_remote_reference_is_refused_and_never_fetched(ask, fake, upstream):
    schema = {"properties": {"x": {"$ref": f"{upstream.url}/schema.json"}}}
    ask.fails("invalid_schema", response_format=as_json(schema))
    ask.fails("invalid_schema", tools=[with_schema("f", schema)])
    ask.fails("invalid_schema", tools=[with_schema("f", schema, strict=True)])
    assert (upstream.requests, sent(fake)) == ([], [])


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "dict"}, "dict"),
        ({"properties": ["a"]}, "properties"),
        ({"properties": {"a": ref("Missing")}}, "Missing"),
        ({"pattern": "("}, "regex"),
        ({"type": "string", "minLength": 3, "maxLength": 2}, "no value can meet"),
        ({"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "leads back to itself"),
        (doubling(lambda child: {"anyOf": [child, child]}), "alternatives"),
        ({"description": "x" * 2**20}, "larger than"),
        ({"anyOf": [{"$ref": "#"}] * 5000}, "4096 references"),
    ],
)
def test_a_bad_schema_is_a_400_that_names_the_cause(ask, schema, words):
    error = ask.fails("invalid_schema", response_format=as_json(schema))
    assert error.status_code == 400 and words in error.message


def test_tools_too_large_for_a_grammar_are_still_forced_by_name(ask, fake):
    wide = {"properties": {f"property_{n}": {"type": "string"} for n in range(100)}}
    fake.chat(say('{"name": "f7", "arguments": {}}'), done())
    assert ask(tools=[with_schema(f"f{n}", wide) for n in range(40)], tool_choice="required").calls == [("f7", {})]
    assert len(fake.last.json["format"]["properties"]["name"]["enum"]) == 40


def test_the_cache_is_bounded_in_bytes():
    kept = schema_cache.SchemaCache(bytes.upper, lambda text, made: len(text) + len(made))
    for n in range(100):
        assert kept[b"%d" % n + b"x" * 2**18].endswith(b"X")
        assert sum(len(key) + len(value) for key, value in kept.items()) <= schema_cache.MAX_CACHE_BYTES


KEYWORDS = st.from_regex(
    r"type|properties|required|items|prefixItems|(any|one|all)Of|enum|const|\$(ref|defs|id|anchor)|pattern|format"
    r"|minimum|exclusiveMinimum|maxLength|minItems|(additional|pattern)Properties|description|not|a",
    fullmatch=True,
)
WORDS = st.sampled_from(["object", "array", "string", "integer", "#", "#a", "#/$defs/a", "#/anyOf/0", "^a[", "a", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.sampled_from([-1, 0, 2, 0.5, 1e300, 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=400)
@given(st.dictionaries(KEYWORDS, VALUES, max_size=4))
def test_any_schema_is_fitted_or_refused(schema):
    text = json.dumps(schema).encode()
    tools = [Tool("f", None, text)]
    for fields in {"tools": tools}, {"tools": tools, "tool_choice": ToolChoice("required")}, {"output": Output(text)}:
        ctx = Context("id", "ollama", "m", OllamaCodec.backend.profile)
        try:
            request = plan(ChatRequest("m", [Message("user", [Text("Hi")])], **fields), ctx).request
        except GatewayError as error:
            assert error.code == "invalid_schema"
        else:
            assert json.loads(OllamaCodec.backend.chat.encode_request(request, ctx).body)["model"] == "m"


PIECES = st.sampled_from([*'ab0é."-|()^$*+?', r"\d", r"\W", r"\.", "[^a]", r"[\w-]", "[a-c]", "(?:", "{2}", "{1,3}"])


TEXTS = ["".join(letters) for size in range(4) for letters in itertools.product('abd0é."-\\', repeat=size)]


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=6).map("".join))
def test_a_rewritten_pattern_matches_only_what_the_original_does(pattern):
    if (rewritten := for_grammar(pattern)) is not None:
        for text in filter(re.compile(rewritten).fullmatch, TEXTS):
            assert re.search(pattern, text, re.ASCII) and json.loads(f'"{text}"') == text
