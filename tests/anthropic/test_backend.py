"""The `anthropic` provider, against a fake Anthropic."""

import json

import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from pydantic import TypeAdapter

from tests.anthropic.claude import (
    CALL,
    CALL_ID,
    HI,
    KEY,
    OMITTED,
    REDACTED,
    THOUGHT,
    WEATHER,
    answering,
    ask,
    blocks,
    event,
    events,
    events_in,
    message,
    text,
)
from tests.rig.puppet import WEATHER as FUNCTION
from tests.rig.upstream import Reply, sse

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
OLD, NEW = "claude-sonnet-4-5", "claude-opus-5-5"
MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
PARAMS = TypeAdapter(MessageCreateParamsNonStreaming)


def check_against_the_sdk(body):
    """The SDK's lists are checked only as they are read, and keys that it does not know are left out."""

    def read(value):
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return value if isinstance(value, str) or not hasattr(value, "__iter__") else [*map(read, value)]

    # Today's SDK has no sampling settings, since the newest models take none.
    body = {key: value for key, value in body.items() if key not in ("temperature", "top_p", "top_k")}
    assert read(PARAMS.validate_python(body)) == body


@pytest.fixture
def from_openai(cloud, claude):
    """What Claude is sent for a chat request, and the notes on it."""

    def send(model=OLD, answer=None, **fields):
        claude.on("/v1/messages", answer or message(CALL if "tool_choice" in fields else text("Hello")))
        reply = cloud.http.post("/v1/chat/completions", json={"model": model, "messages": HI, **fields})
        assert reply.status_code == 200, reply.text
        check_against_the_sdk(claude.last.json)
        return claude.last.json, reply.headers.get("x-tolka-notes", "")

    return send


def call(call_id, name="get_weather"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": '{"city":"Oslo"}'}}


def result(call_id, content="Sunny"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_only_the_providers_key_is_sent(from_openai, claude):
    assert from_openai() == ({"model": OLD, "max_tokens": 64000, "messages": HI}, "")
    headers = claude.last.headers
    assert (headers["x-api-key"], headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert "authorization" not in headers


def test_turns_alternate_with_their_results_together_and_first(from_openai):
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "Welcome."},
        *HI,
        {"role": "assistant", "content": " "},
        *HI,
        {"role": "assistant", "content": "", "tool_calls": [call("a"), call("b")]},
        result("a"),
        {"role": "user", "content": "Hurry."},
        result("b", ""),
    ]
    sent, _ = from_openai(messages=history, tools=[FUNCTION])
    assert sent["system"] == "Be brief."
    assert [turn["role"] for turn in sent["messages"]] == ["user", "assistant", "user", "assistant", "user"]
    assert sent["messages"][2]["content"] == [text("hi"), text("hi")]
    assert [block["type"] for block in sent["messages"][4]["content"]] == ["tool_result", "tool_result", "text"]


def test_instructions_alone_get_a_user_turn(from_openai):
    sent, notes = from_openai(messages=[{"role": "system", "content": "Greet me."}])
    assert ([turn["role"] for turn in sent["messages"]], notes) == (["user"], "messages=emulated")


def test_a_later_system_message_goes_where_the_model_takes_it(from_openai):
    history = [*HI, {"role": "assistant", "content": "Hello"}, {"role": "system", "content": "Later."}, *HI]
    assert [turn["role"] for turn in from_openai(NEW, messages=history)[0]["messages"][2:]] == ["user", "system"]
    assert from_openai(messages=history)[0]["messages"][2]["content"] == [
        text("<system>\nLater.\n</system>"),
        text("hi"),
    ]


def test_media_and_cache_marks(from_openai):
    content = [
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0=", "filename": "a.pdf"}},
        text("Compare.", **MARK),
    ]
    image, document, words = from_openai(messages=[{"role": "user", "content": content}])[0]["messages"][0]["content"]
    assert image == {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    assert (document["title"], document["source"]["media_type"]) == ("a.pdf", "application/pdf")
    assert words == text("Compare.", **MARK)


THINK = {"reasoning_effort": "high"}
FORCE = {"tools": [FUNCTION], "tool_choice": "required"}
OFF = {"type": "disabled"}


@pytest.mark.parametrize(
    ("model", "fields", "expected", "note"),
    [
        (OLD, THINK, {"thinking": {"type": "enabled", "budget_tokens": 16384}}, "thinking=emulated"),
        (OLD, THINK | {"max_tokens": 4000}, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "thinking="),
        (OLD, THINK | {"max_tokens": 500}, {"thinking": OFF, "max_tokens": 500}, "thinking=dropped"),
        (OLD, THINK | FORCE, {"thinking": OFF, "tool_choice": {"type": "any"}}, "thinking=dropped"),
        (OLD, THINK | {"temperature": 0.2}, {"temperature": None}, "temperature=dropped"),
        (OLD, {"temperature": 0.2, "top_p": 0.9}, {"temperature": 0.2, "top_p": None}, "top_p=dropped"),
        (OLD, {"temperature": 1.7}, {"temperature": 1}, "temperature=changed"),
        (OLD, {"max_tokens": 100000}, {"max_tokens": 64000}, "max_output_tokens=changed"),
        ("claude-3-5-haiku-20241022", THINK, {"thinking": None, "max_tokens": 8192}, "thinking=dropped"),
        ("claude-opus-4-20250514", {"temperature": 0, "top_p": 0.9}, {"top_p": 0.9, "max_tokens": 32000}, ""),
        ("claude-opus-4-6", THINK | FORCE, {"thinking": {"type": "adaptive"}, "tool_choice": {"type": "any"}}, ""),
        ("claude-opus-4-6", {"reasoning_effort": "xhigh"}, {"output_config": {"effort": "high"}}, "effort=changed"),
        (NEW, {"reasoning": {"max_tokens": 3000}}, {"output_config": {"effort": "low"}}, "budget=changed"),
        ("qwen3-claude-4.6-distill", THINK, {"max_tokens": 8192, "output_config": None}, "thinking=emulated"),
        (NEW, THINK, {"thinking": {"type": "adaptive", "display": "summarized"}}, ""),
        (NEW, {"temperature": 0.2}, {"temperature": None}, "temperature=dropped"),
        (NEW, {"reasoning_effort": "none"}, {"thinking": None, "output_config": {"effort": "low"}}, "thinking=changed"),
        ("claude-sonnet-5-5", {"reasoning_effort": "none"}, {"thinking": {"type": "between_tools"}}, ""),
    ],
)
def test_each_models_rules_settle_a_clash_with_a_note(from_openai, model, fields, expected, note):
    sent, notes = from_openai(model, **fields)
    assert {key: sent.get(key) for key in expected} == expected
    assert note in notes if note else notes == ""


def test_a_model_that_refuses_a_forced_tool_is_asked_in_words(from_openai):
    sent, notes = from_openai(NEW, **FORCE)
    assert "tool_choice" not in sent and "tool_choice=emulated" in notes
    assert "get_weather" in json.dumps(sent["messages"])


def test_any_json_object_is_asked_for_through_a_tool(from_openai):
    def answer(request):
        return message({**CALL, "name": request.json["tool_choice"]["name"]}, stop="tool_use")

    sent, notes = from_openai(response_format={"type": "json_object"}, answer=answer)
    assert "output_config" not in sent and "response_format=emulated" in notes


def test_settings_that_need_thinking_go_with_it(cloud, claude):
    claude.on("/v1/messages", message(text("Hello")))
    edits = [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}]
    body = {"thinking": {"type": "adaptive", "display": "omitted"}, "context_management": {"edits": edits}}
    cloud.http.post("/v1/messages", json={"model": OLD, "max_tokens": 100, "messages": HI, **body})
    assert (claude.last.json["thinking"], claude.last.json["context_management"]) == (OFF, {"edits": edits[1:]})


def test_a_schema_is_fitted_to_claudes_grammar(from_openai):
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    sent, notes = from_openai(response_format=wanted, answer=message(text('{"minimum":2}')))
    assert sent["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": '{"minimum":1}'}},
        "additionalProperties": False,
    }
    assert "output.schema=changed" in notes


@both_ways
def test_a_schema_by_hidden_tool_leaves_a_real_call_a_call(cloud, claude, stream):
    def using(name_of):
        def answer(request):
            name = name_of([tool["name"] for tool in request.json["tools"]])
            return answering(message({**CALL, "name": name}, stop="tool_use"))(request)

        claude.on("/v1/messages", answer)
        config = {"format": {"type": "json_schema", "schema": WEATHER["input_schema"]}}
        settings = {"model": "claude-sonnet-4-0", "tools": [WEATHER], "output_config": config}
        return ask(cloud.anthropic, stream, messages=HI, **settings)

    hidden = using(lambda names: names[1 - names.index("get_weather")])
    assert ([json.loads(block.text) for block in hidden.content], hidden.stop_reason) == ([CALL["input"]], "end_turn")
    real = using(lambda names: "get_weather")
    assert (blocks(real), real.stop_reason) == ([CALL], "tool_use")


def test_a_same_dialect_route_keeps_the_request(cloud, claude):
    found = [{"type": "tool_reference", "tool_name": "later"}, {"type": "search_result", "source": "s", "content": []}]
    searched = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "x"}, "title": "t"}
    body = {
        "model": NEW,
        "max_tokens": 32000,
        "system": [text("x-anthropic-billing-header: cc_version=1;"), text("Be brief.", **MARK)],
        "messages": [
            {"role": "user", "content": [document, text("Hi", novel={"a": None})]},
            {"role": "user", "content": [text("Again")]},
            {"role": "system", "content": "Later.", "output_config": {"effort": "low"}},
            {"role": "assistant", "content": [THOUGHT, REDACTED, searched, OMITTED, CALL], "novel": 1},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": CALL_ID, "content": found, **MARK}]},
        ],
        "tools": [
            {**WEATHER, "type": "custom", "novel": True},
            {"type": "web_search_20250305", "name": "web_search", "max_uses": 2},
            {**WEATHER, "name": "later", "defer_loading": True},
        ],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
        "thinking": {"type": "adaptive", "display": "omitted"},
        "output_config": {"effort": "xhigh", "task_budget": {"type": "tokens", "total": 50000}},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "metadata": {"user_id": "u"},
        "novel": [1, 2],
    }
    claude.on("/v1/messages", message(text("Hello")))
    reply = cloud.http.post("/v1/messages?beta=true", json=body, headers={"anthropic-beta": "a-1,b-2"})
    assert claude.last.json == body
    assert claude.last.headers["anthropic-beta"] == "a-1,b-2"
    assert "x-tolka-notes" not in reply.headers


def test_beta_headers_join_the_operators_and_cannot_choose_other_models(cloud, claude):
    claude.on("/v1/messages", message(text("Hello")))
    body = {"model": f"other/{OLD}", "max_tokens": 9, "messages": HI, "fallbacks": [{"model": NEW}]}
    reply = cloud.http.post("/v1/messages", json=body, headers={"anthropic-beta": "a-1"})
    assert claude.last.headers["anthropic-beta"] == "operators-2026-01-01,a-1"
    assert "fallbacks" not in claude.last.json and reply.headers["x-tolka-notes"] == "fallbacks=dropped"


@both_ways
def test_a_same_dialect_route_keeps_the_reply(cloud, claude, stream):
    citation = {"type": "web_search_result_location", "cited_text": "c", "url": "u", "encrypted_index": "e"}
    content = [
        THOUGHT,
        REDACTED,
        OMITTED,
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "Oslo"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        text("One.", citations=[citation]),
        text("Two."),
        {**CALL, "caller": {"type": "direct"}},
    ]
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 7, "service_tier": "standard"}
    container = {"id": "container_1", "expires_at": "2027-01-01T00:00:00Z"}
    given = message(*content, stop="pause_turn", usage=usage, container=container, novel="kept")
    claude.on("/v1/messages", answering(given))
    reply = ask(cloud.anthropic, stream, model=OLD, messages=HI)
    assert blocks(reply) == content
    assert (reply.stop_reason, reply.container.id, reply.novel) == ("pause_turn", "container_1", "kept")
    assert reply.usage.to_dict(exclude_none=True) == usage


def test_unknown_events_and_deltas_survive(cloud, claude):
    steps = events(message(text("Hello")))
    novel = [event("content_block_delta", index=0, delta={"type": "novel_delta"}), event("novel", delta="odd")]
    claude.on("/v1/messages", sse(*steps[:4], *novel, *steps[4:]))
    got = events_in(cloud.http.post("/v1/messages", json={"model": OLD, "messages": HI, "stream": True}))
    assert got[3:5] == [data for _, data in novel]


@both_ways
def test_cached_tokens_are_part_of_the_prompt_and_are_counted_once(cloud, claude, stream):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 5, "output_tokens": 7}
    claude.on("/v1/messages", answering(message(text("Hello"), usage=usage)))
    settings = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    reply = cloud.openai.chat.completions.create(model=OLD, messages=HI, **settings)
    counted = ([*reply][-1] if stream else reply).usage
    assert (counted.prompt_tokens, counted.completion_tokens) == (1015, 7)
    assert counted.prompt_tokens_details.cached_tokens == 1000


@pytest.mark.parametrize(("last", "expected"), [({"input_tokens": 20, "output_tokens": 7}, (20, 7)), (None, (10, 1))])
def test_later_usage_replaces_earlier_and_a_gap_erases_nothing(cloud, claude, last, expected):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 7}
    steps = events(message(text("Hello"), usage=usage))
    steps[-2][1]["usage"] = last
    claude.on("/v1/messages", sse(*steps))
    counted = ask(cloud.anthropic, True, model=OLD, messages=HI).usage
    assert (counted.input_tokens, counted.output_tokens, counted.cache_read_input_tokens) == (*expected, 1000)


def fault(kind, words):
    return {"type": "error", "error": {"type": kind, "message": words}}


@pytest.mark.parametrize(
    ("answer", "status", "code"),
    [
        (Reply(fault("invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), 400), 400, "context_length"),
        (Reply(fault("invalid_request_error", "Your credit balance is too low"), 400), 502, "upstream_auth_failed"),
        (Reply(fault("authentication_error", f"invalid x-api-key {KEY}"), 401), 502, "upstream_auth_failed"),
        (Reply(fault("not_found_error", "model: claude-nothing"), 404), 404, "model_not_found"),
        (Reply(b"<html>Bad gateway</html>", 502), 502, "bad_upstream"),
        (sse(*events(message())[:2], ("error", fault("overloaded_error", "Overloaded"))), 503, "overloaded"),
        (sse(*events(message())[:-1]), 502, "upstream_truncated"),
    ],
)
def test_errors_keep_their_meaning(cloud, claude, answer, status, code):
    claude.on("/v1/messages", answer)
    with pytest.raises(openai.APIStatusError) as raised:
        cloud.openai.chat.completions.create(model=f"other/{OLD}", messages=HI, stream=True)
    assert (raised.value.status_code, raised.value.code.removesuffix("_exceeded")) == (status, code)
    assert KEY not in raised.value.response.text


def test_counting_is_the_providers_where_it_has_a_counter(cloud, claude):
    count = cloud.anthropic.messages.with_raw_response.count_tokens
    claude.on("/v1/messages/count_tokens", {"input_tokens": 417}, Reply(b"Not Found", 404))
    native = count(model=OLD, messages=HI, tools=[WEATHER])
    assert (native.parse().input_tokens, native.headers.get("x-tolka-notes")) == (417, None)
    assert claude.last.json == {"model": OLD, "messages": HI, "tools": [WEATHER]}
    assert count(model="kimi", messages=HI).headers["x-tolka-notes"] == "input_tokens=emulated"


def test_the_list_of_models_follows_every_page(cloud, claude):
    def page(request):
        first = "after_id" not in request.query
        return {"data": [{"id": OLD if first else NEW, "created_at": "2026-01-01T00:00:00Z"}], "has_more": first}

    claude.on("/v1/models", page)
    listed = {model.id: model for model in cloud.anthropic.models.list()}
    assert (listed[OLD].max_input_tokens, listed[NEW].max_tokens, listed[NEW].created_at.year) == (200000, 128000, 2026)
    assert {request.query.get("after_id") for request in claude.received("/v1/models")} == {None, OLD}
