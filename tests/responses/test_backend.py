"""The provider `openai-responses`, against a scripted server."""

import json

import openai
import pytest
from openai.types.responses.response_create_params import ResponseCreateParamsBase
from pydantic import TypeAdapter

from tests.responses.wire import PATCH, TRAVEL, WEATHER, create, events_of
from tests.rig import puppet
from tests.rig.upstream import Reply, sse

HI = {"type": "message", "role": "user", "content": "Hi"}
ASK = [{"role": "user", "content": "Hi"}]
SUMMARY = [{"type": "summary_text", "text": "Hm."}]
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "SEALED"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "get_weather", "status": "completed"}
CALL["arguments"] = '{"city":"Oslo"}'
USAGE = {"input_tokens": 30, "output_tokens": 9, "total_tokens": 39}
USAGE |= {"input_tokens_details": {"cached_tokens": 20}, "output_tokens_details": {"reasoning_tokens": 4}}


def message(text, **block):
    content = [{"type": "output_text", "text": text, "annotations": [], "logprobs": [], **block}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def response(*output, **fields):
    return {
        "id": "resp_up",
        "status": "completed",
        "incomplete_details": None,
        "output": output,
        "usage": USAGE,
    } | fields


def event(kind, index=None, **fields):
    return {"type": f"response.{kind}", **({} if index is None else {"output_index": index}), **fields}


def events_for(index, item):
    empty = {"content": [], "summary": [], "arguments": "", "input": "", "encrypted_content": "UNFINISHED"}
    yield event("output_item.added", index, item=item | {key: empty[key] for key in empty if key in item})
    kind, text = {
        "message": lambda: ("output_text", item["content"][0]["text"]),
        "reasoning": lambda: ("reasoning_summary_text", item["summary"][0]["text"]),
        "function_call": lambda: ("function_call_arguments", item["arguments"]),
        "custom_tool_call": lambda: ("custom_tool_call_input", item["input"]),
    }.get(item["type"], lambda: (None, ""))()
    if kind is None:
        yield event(f"{item['type']}.searching", index, item_id=item["id"])
    for piece in filter(None, (text[:2], text[2:])):
        yield event(f"{kind}.delta", index, item_id=item["id"], delta=piece)
    yield event("output_item.done", index, item=item)


@pytest.fixture(scope="module")
def server(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, server):
    providers = {
        name: {"type": "openai-responses", "base_url": f"{server.url}/v1", "flavor": flavor}
        for name, flavor in (("oa", "openai"), ("other", "compatible"), ("llama", "llama.cpp"))
    }
    return serve_module({"providers": providers, "models": {"other": "other/m", "llama": "llama/m", "*": "oa/*"}})


@pytest.fixture
def answer(server):
    def script(*output, **fields):
        whole = response(*output, **fields)
        steps = [step for index, item in enumerate(output) for step in events_for(index, item)]
        streamed = sse(event("created", response={}), *steps, event(whole["status"], response=whole))
        server.on("/v1/responses", lambda request: streamed if request.json.get("stream") else whole)

    return script


def chat(app, stream, model="gpt-5", messages=ASK, **settings):
    if not stream:
        return app.openai.chat.completions.create(model=model, messages=messages, **settings)
    settings["stream_options"] = {"include_usage": True}
    with app.openai.chat.completions.stream(model=model, messages=messages, **settings) as chunks:
        for _ in chunks:
            pass
        return chunks.current_completion_snapshot


def assert_the_sdk_could_send(body):
    adapter = TypeAdapter(ResponseCreateParamsBase)

    def exhaust(value):
        """Pydantic checks an iterable only as it is read."""
        if isinstance(value, dict):
            return {key: exhaust(item) for key, item in value.items()}
        return value if isinstance(value, str | int | float | None) else [exhaust(item) for item in value]

    body = {key: value for key, value in body.items() if key != "stream"}
    assert exhaust(adapter.validate_python(body)) == body


def test_a_chat_client_s_tool_loop_keeps_the_encrypted_reasoning(app, server, answer, stream):
    answer(THOUGHT, CALL)
    first = chat(app, stream, tools=[puppet.WEATHER], reasoning_effort="high")
    choice, usage = first.choices[0], first.usage
    [made] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.reasoning_content) == ("tool_calls", "Hm.")
    assert (made.id, made.function.name, made.function.arguments) == ("call_1", "get_weather", '{"city":"Oslo"}')
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens) == (30, 20)
    assert (usage.completion_tokens, usage.completion_tokens_details.reasoning_tokens) == (9, 4)

    answer(message("Wet."))
    turn = {"role": "assistant", "content": "Looking.", "tool_calls": [made.to_dict()]}
    history = [*ASK, turn, {"role": "tool", "tool_call_id": "call_1", "content": "Rain"}]
    assert chat(app, stream, messages=history, tools=[puppet.WEATHER]).choices[0].message.content == "Wet."
    sent = server.last.json
    assert_the_sdk_could_send(sent)
    assert [item["type"] for item in sent["input"]] == [
        "message",
        "reasoning",
        "message",
        "function_call",
        "function_call_output",
    ]
    assert sent["input"][1] == THOUGHT
    assert (sent["store"], sent["include"], sent["tools"]) == (False, ["reasoning.encrypted_content"], [WEATHER])


def test_a_chat_request_is_worded_as_the_sdk_s_types_want(app, server, answer):
    answer(message("{}"))
    content = [
        {"type": "text", "text": "See"},
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0="}},
    ]
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}, "strict": True}}
    choice = {"type": "function", "function": {"name": "get_weather"}}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": content}]
    chat(app, False, "gpt-4o", messages, response_format=schema, max_tokens=1, temperature=0, logprobs=True)
    sent = server.last.json
    assert_the_sdk_could_send(sent)
    assert [block["type"] for block in sent["input"][1]["content"]] == ["input_text", "input_image", "input_file"]
    assert sent["text"]["format"] == {"type": "json_schema", **schema["json_schema"]}
    assert (sent["max_output_tokens"], sent["temperature"], sent["include"]) == (
        16,
        0,
        ["message.output_text.logprobs"],
    )
    answer(CALL)
    chat(app, False, tools=[puppet.WEATHER], tool_choice=choice, parallel_tool_calls=False)
    assert_the_sdk_could_send(server.last.json)
    assert server.last.json["tool_choice"] == {"type": "function", "name": "get_weather"}


SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "x"}}
EDIT = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_2", "status": "completed", "input": 'a "b"\n'}
EDIT |= {"name": "apply_patch", "namespace": "travel"}
CITATION = {"type": "url_citation", "url": "https://example.com", "title": "T", "start_index": 0, "end_index": 1}
OUTPUT = [THOUGHT, SEARCH, message("Found.", annotations=[CITATION]) | {"phase": "commentary"}, CALL | {"new": 1}, EDIT]


def test_a_request_of_the_same_dialect_arrives_as_it_was_sent(app, server, answer):
    answer(message("ok"))
    image = {"type": "input_image", "file_id": "file_1", "detail": "high", "new": 2}
    two_blocks = message("A") | {"content": [{"type": "output_text", "text": "A"}, {"type": "refusal", "refusal": "B"}]}
    body = {
        "model": "gpt-5",
        "instructions": "Be brief.",
        "input": [
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Rules"}], "new": 3},
            {"type": "additional_tools", "role": "developer", "tools": [WEATHER | {"name": "later"}]},
            HI | {"content": [image, {"type": "input_novel", "data": [1]}]},
            *OUTPUT,
            {"type": "function_call_output", "call_id": "call_1", "output": [{"type": "input_text", "text": "Rain"}]},
            {"type": "custom_tool_call_output", "call_id": "call_2", "output": "Done", "id": "out_1"},
            two_blocks,
            {"type": "compaction", "encrypted_content": "x"},
            HI,
        ],
        "tools": [WEATHER | {"new": 4}, TRAVEL | {"new": 5}, PATCH, {"type": "web_search", "new": 6}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "apply_patch"}]},
        "reasoning": {"effort": "low", "summary": "detailed", "new": 7},
        "text": {"format": {"type": "text"}, "verbosity": "low"},
        "include": ["web_search_call.results"],
        "store": False,
        "new": {"deep": [8]},
    }
    reply = app.http.post("/v1/responses", json=body)
    assert (reply.status_code, reply.headers.get("x-tolka-notes")) == (200, None), reply.text
    assert server.last.json == body


def test_a_reply_of_the_same_dialect_keeps_its_items_fields_and_events(app, answer, stream):
    answer(*OUTPUT, billing={"payer": "developer"}, service_tier="flex", usage=USAGE | {"cost": 0.5})
    body = {"model": "gpt-5", "input": "Hi", "tools": [WEATHER, TRAVEL, {"type": "web_search"}]}
    got = create(app, stream, **body)
    assert got["output"] == OUTPUT
    assert (got["billing"], got["service_tier"], got["usage"]["cost"]) == ({"payer": "developer"}, "flex", 0.5)
    if stream:
        events = events_of(app.http.post("/v1/responses", json=body | {"stream": True}).text)
        assert [e["output_index"] for e in events if e["type"] == "response.web_search_call.searching"] == [1]


def test_a_chain_is_resolved_here_and_a_seal_goes_only_to_its_issuer(app, server, answer, stream):
    answer(THOUGHT, message("Hello"))
    for issuer, stranger in (("gpt-5", "other"), ("other", "gpt-5")):
        first = create(app, stream, model=issuer, input="Hi")["id"]
        create(app, model=issuer, input="More", previous_response_id=first)
        assert server.last.json["input"][1] == THOUGHT and "previous_response_id" not in server.last.json
        create(app, model=stranger, input="More", previous_response_id=first)
        assert b"SEALED" not in server.last.body and b"rs_1" not in server.last.body


def test_a_seal_that_the_provider_no_longer_accepts_is_left_out(app, server):
    refusal = {"error": {"code": "invalid_encrypted_content", "message": "It could not be verified."}}
    server.on("/v1/responses", Reply(refusal, 400), response(message("ok")))
    reply = app.http.post("/v1/responses", json={"model": "gpt-5", "input": [HI, THOUGHT, message("So"), HI]})
    assert reply.status_code == 200 and "messages[].signature=dropped" in reply.headers["x-tolka-notes"]
    assert server.last.json["input"] == [HI, message("So"), HI]


def test_a_server_that_knows_only_functions_gets_them_flattened(app, server, answer):
    answer(CALL | {"name": "travel__apply_patch", "arguments": '{"input":"x"}'})
    [made] = create(app, model="llama", input="Hi", tools=[TRAVEL, {"type": "web_search"}])["output"]
    assert [(tool["type"], tool["name"]) for tool in server.last.json["tools"]] == [
        ("function", "travel__get_weather"),
        ("function", "travel__apply_patch"),
    ]
    assert (made["type"], made["namespace"], made["input"]) == ("custom_tool_call", "travel", "x")


def test_items_without_indexes_that_end_late_or_only_arrive_whole(app, server):
    thought = {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]}
    steps = [
        event("output_item.added", item=thought | {"content": []}),
        event("reasoning_text.delta", item_id="r", delta="Hm"),
        event("output_text.delta", item_id="msg_1", delta="So"),
        event("output_item.done", item=thought),
        event("output_item.done", item=message("So")),
        event("output_item.done", item=CALL),
    ]
    server.on("/v1/responses", sse(*steps, event("completed", response=response()), "[DONE]"))
    said = chat(app, True, "other", tools=[puppet.WEATHER]).choices[0].message
    assert (said.reasoning_content, said.content, said.tool_calls[0].function.arguments) == (
        "Hm",
        "So",
        CALL["arguments"],
    )


def test_what_only_the_last_event_holds_is_not_lost(app, server):
    steps = [*events_for(0, message("So")), event("output_item.added", 1, item=CALL | {"arguments": ""})]
    output = [message("So"), CALL | {"new": 1}, SEARCH]
    server.on("/v1/responses", sse(*steps, event("completed", response=response(*output))))
    assert create(app, True, model="gpt-5", input="Hi", tools=[WEATHER])["output"] == output


def test_interleaved_calls_keep_their_own_arguments(app, server):
    calls = [CALL | {"call_id": city, "arguments": json.dumps({"city": city})} for city in ("Oslo", "Rome")]
    steps = [step for pair in zip(*(events_for(*each) for each in enumerate(calls)), strict=True) for step in pair]
    server.on("/v1/responses", sse(*steps, event("completed", response=response(*calls))))
    made = chat(app, True, tools=[puppet.WEATHER]).choices[0].message.tool_calls
    assert [(each.id, json.loads(each.function.arguments)["city"]) for each in made] == [("Oslo",) * 2, ("Rome",) * 2]


@pytest.mark.parametrize(("reason", "finish"), [("max_output_tokens", "length"), ("content_filter", "content_filter")])
def test_an_incomplete_response_says_why(app, answer, stream, reason, finish):
    answer(message("Half"), status="incomplete", incomplete_details={"reason": reason})
    assert chat(app, stream).choices[0].finish_reason == finish


OVERFLOW = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (sse(event("failed", response=response(status="failed", error=OVERFLOW))), "context_length_exceeded"),
        (sse({"type": "error", **OVERFLOW}), "context_length_exceeded"),
        (sse({"type": "error", "error": OVERFLOW}), "context_length_exceeded"),
        (Reply({"error": OVERFLOW}, 400), "context_length_exceeded"),
        (sse(event("output_text.delta", 0, delta="Half"), "[DONE]"), "upstream_truncated"),
        (sse(event("output_text.delta", 0, delta="Half"), event("completed", response={"usage": 1})), "bad_upstream"),
    ],
)
def test_failures_keep_their_meaning(app, server, reply, code):
    server.on("/v1/responses", reply)
    with pytest.raises(openai.APIError) as failure:
        chat(app, True, "other")
    assert failure.value.code == code


def test_tokens_are_counted_by_the_provider_if_it_can(app, server):
    server.on("/v1/responses/input_tokens", {"object": "response.input_tokens", "input_tokens": 1234})
    assert app.anthropic.messages.count_tokens(model="gpt-5", messages=ASK).input_tokens == 1234
    assert server.last.json == {"model": "gpt-5", "input": [HI]}
    server.on("/v1/responses/input_tokens", Reply({"error": {"message": "File Not Found"}}, 404))
    assert 0 < app.anthropic.messages.count_tokens(model="other", messages=ASK).input_tokens < 100
