"""Gemini's clients, through a real gateway, to a real Ollama, the mock and a scripted OpenAI server."""

import base64
import json
from io import BytesIO

import pydantic
import pytest
from google.genai import errors, types
from PIL import Image

from tests.rig.upstream import STALL, sse

MOCK_LOOP = [
    {"reasoning": "I need a tool.", "tool_calls": {"name": "get_weather", "arguments": {"city": "Lima"}}},
    "It is mild.",
]
WEATHER = {
    "name": "get_weather",
    "parameters": {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}, "required": ["city"]},
}
TOOLS = [{"function_declarations": [WEATHER]}]
THOUGHTS = {"thinking_config": {"include_thoughts": True}}
HELLO = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
ANSWER = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Fine."}, "finish_reason": "stop"}]}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def remote(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, ollama, remote):
    providers = {
        "local": {"type": "ollama", "base_url": ollama.url},
        "fake": {"type": "mock", "replies": {"loop": MOCK_LOOP}},
        "cut": {"type": "mock", "fail": {"cut_after": 2}},
        "slow": {"type": "mock", "time_to_first_token": 0.7},
        "remote": {"type": "openai", "base_url": f"{remote.url}/v1"},
        "claude": {"type": "anthropic", "base_url": remote.url, "api_key": "dummy-key"},
    }
    models = {name: f"local/{name}" for name in ("puppet", "minilm")}
    models |= {"mock": "fake/mock", "org/name:7b": "fake/mock", "loop": "fake/loop", "cut": "cut/mock"}
    models |= {"slow": "slow/mock", "remote": "remote/model", "claude": "claude/claude-sonnet-4-5"}
    return serve_module({"server": {"heartbeat_seconds": 0.2}, "providers": providers, "models": models})


def send(chat, message, stream):
    replies = [*chat.send_message_stream(message)] if stream else [chat.send_message(message)]
    return [part for reply in replies for part in reply.parts], replies[-1]


def said(parts, thought=None):
    return "".join(part.text or "" for part in parts if part.thought == thought)


def relayed(app, remote, body):
    remote.on("/v1/chat/completions", ANSWER)
    reply = app.http.post("/v1beta/models/remote:generateContent", json=body)
    assert reply.status_code == 200, reply.text
    return remote.last.json, reply.headers.get("x-tolka-notes", "")


@both_ways
@pytest.mark.parametrize(("model", "answer"), [("puppet", "Hello from the puppet!!"), ("loop", "It is mild.")])
def test_a_tool_loop_with_thoughts(app, model, answer, stream):
    chat = app.gemini.chats.create(model=model, config={"tools": TOOLS, **THOUGHTS})
    parts, _ = send(chat, "@plan", stream)
    [call] = [part.function_call for part in parts if part.function_call]
    assert (said(parts, True), call.name, call.args) == ("I need a tool.", "get_weather", {"city": "Lima"})

    parts, last = send(chat, types.Part.from_function_response(name=call.name, response={"degrees": 19}), stream)
    usage = last.usage_metadata
    assert (said(parts), last.candidates[0].finish_reason, last.model_version) == (answer, "STOP", model)
    assert usage.candidates_token_count > 0
    assert usage.total_token_count == usage.prompt_token_count + usage.candidates_token_count


def test_the_sdk_runs_a_python_function_by_itself(app):
    asked = []

    def get_weather(city: str) -> str:
        asked.append(city)
        return "mild"

    reply = app.gemini.chats.create(model="loop", config={"tools": [get_weather]}).send_message("Weather?")
    assert (asked, reply.text) == (["Lima"], "It is mild.")


@both_ways
def test_thoughts_are_shown_only_when_asked_for(app, stream):
    parts, _ = send(app.gemini.chats.create(model="puppet"), "@think", stream)
    assert (said(parts, True), said(parts)) == ("", "Forty-two.")


@pytest.mark.parametrize("config", [THOUGHTS, {"thinking_config": {"thinking_budget": 2000}}], ids=["shown", "hidden"])
def test_a_streamed_thought_goes_back_whole_with_its_signature(app, remote, config):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    pieces = [{"type": "thinking_delta", "thinking": text} for text in ("Look", " it up.")]
    words = [{"type": "text_delta", "text": text} for text in ("One", " moment.")]
    call = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {}}
    frames = [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 3}}},
        *block(0, {"type": "thinking", "thinking": ""}, *pieces, {"type": "signature_delta", "signature": "c2ln"}),
        *block(1, {"type": "text", "text": ""}, *words),
        *block(2, call, {"type": "input_json_delta", "partial_json": '{\n"city": "Lima"\n}'}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]
    remote.on("/v1/messages", sse(*frames))
    chat = app.gemini.chats.create(model="claude", config={"tools": TOOLS, **config})
    send(chat, "Weather?", True)
    send(chat, types.Part.from_function_response(name="get_weather", response={"output": "mild"}), True)

    _, turn, results = remote.last.json["messages"]
    assert turn["content"] == [
        {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"},
        {"type": "text", "text": "One moment."},
        call | {"input": {"city": "Lima"}},
    ]
    assert results["content"] == [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "mild"}]


def test_structured_output_from_a_pydantic_model(app):
    class City(pydantic.BaseModel):
        name: str
        rivers: list[int] = pydantic.Field(min_length=2)
        motto: str | None

    config = {"response_mime_type": "application/json", "response_schema": City}
    assert isinstance(app.gemini.models.generate_content(model="mock", contents="Lima", config=config).parsed, City)


def test_an_openapi_schema_becomes_json_schema(app, remote):
    properties = {
        "min_items": {"type": "ARRAY", "min_items": "1", "items": {"any_of": [{"type": "STRING"}], "nullable": True}},
        "type": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"], "nullable": True},
    }
    schema = {"type": "OBJECT", "properties": properties, "propertyOrdering": ["type"]}
    sent, _ = relayed(app, remote, HELLO | {"tools": [{"functionDeclarations": [{"name": "f", "parameters": schema}]}]})
    assert [*sent["tools"][0]["function"]["parameters"]["properties"].items()] == [
        ("type", {"type": ["integer", "null"], "enum": [1, 2, None]}),
        ("min_items", {"type": "array", "minItems": 1, "items": {"anyOf": [{"type": "string"}, {"type": "null"}]}}),
    ]


def test_an_image_arrives_in_standard_base64(app, remote):

    Image.frombytes("L", (16, 16), bytes(n * n % 251 for n in range(256))).save(png := BytesIO(), "PNG")
    standard = base64.b64encode(png.getvalue()).decode()
    assert {"+", "/"} & {*standard}
    remote.on("/v1/chat/completions", ANSWER)
    image = types.Part.from_bytes(data=png.getvalue(), mime_type="image/png")
    app.gemini.models.generate_content(model="remote", contents=[image, "What is it?"])
    assert remote.last.json["messages"][0]["content"][0]["image_url"]["url"] == f"data:image/png;base64,{standard}"


def test_snake_case_and_single_objects_mean_the_same(app, remote):
    body = {
        "system_instruction": {"parts": {"text": "Be brief."}},
        "contents": {"parts": {"text": "Hello"}},
        "generation_config": {"max_output_tokens": 7, "stop_sequences": "END", "novel_knob": 1},
        "tools": {"function_declarations": WEATHER},
    }
    sent, notes = relayed(app, remote, body)
    assert sent["messages"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    assert (sent["max_tokens"], sent["stop"], sent["tools"][0]["function"]["name"]) == (7, ["END"], "get_weather")
    assert "generationConfig.novel_knob=dropped" in notes


def test_calls_without_ids_are_paired_by_name_and_order(app, remote):
    calls = [{"functionCall": {"name": name, "args": {"n": n}}} for n, name in enumerate("aba")]
    results = [{"functionResponse": {"name": name, "response": {"n": n}}} for name, n in (("b", 1), ("a", 0), ("a", 2))]
    contents = [*HELLO["contents"], {"role": "model", "parts": calls}, {"role": "user", "parts": results}]
    _, turn, *answers = relayed(app, remote, {"contents": contents})[0]["messages"]
    asked = {call["id"]: json.loads(call["function"]["arguments"]) for call in turn["tool_calls"]}
    assert asked == {answer["tool_call_id"]: json.loads(answer["content"]) for answer in answers}
    assert len(asked) == 3


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "`contents` is required"),
        ({"contents": [{"role": "system", "parts": [{"text": "a"}]}]}, "contents[0].role"),
        ({"contents": [{"parts": [{"functionResponse": {"name": "f", "response": {}}}]}]}, "no call"),
        ({"contents": [{"parts": [{"inlineData": {"mimeType": "image/png"}}]}]}, "needs `data`"),
        ({"contents": [{"parts": [{"fileData": {"fileUri": "gs://bucket/a.png"}}]}]}, "file"),
        (HELLO | {"generationConfig": {"maxOutputTokens": 1, "max_output_tokens": 9}}, "twice"),
        (HELLO | {"generationConfig": {"responseModalities": ["IMAGE"]}}, "responseModalities"),
        (HELLO | {"cachedContent": "cachedContents/1"}, "cachedContent"),
    ],
)
def test_a_bad_request_names_its_cause(app, body, cause):
    reply = app.http.post("/v1beta/models/remote:generateContent", json=body)
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert cause in error["message"]


def test_an_unknown_model_is_not_found(app):
    with pytest.raises(errors.ClientError, match="404 NOT_FOUND"):
        app.gemini.models.generate_content(model="absent", contents="Hello")


def test_a_failed_stream_makes_the_sdk_raise(app):
    chunks = []
    with pytest.raises(errors.ServerError, match="502"):
        chunks.extend(app.gemini.models.generate_content_stream(model="cut", contents="one two three four"))
    assert chunks
    assert not any(chunk.candidates[0].finish_reason for chunk in chunks)


@pytest.mark.parametrize(("model", "last"), [("mock", "usageMetadata"), ("slow", "usageMetadata"), ("cut", "error")])
def test_without_alt_a_stream_is_a_json_array(app, model, last):
    body = {"contents": [{"parts": [{"text": "one two three four"}]}]}
    reply = app.http.post(f"/v1/models/{model}:streamGenerateContent", json=body)
    *frames, end = reply.json()
    assert "".join(frame["candidates"][0]["content"]["parts"][0]["text"] for frame in frames).startswith("one two")
    assert (reply.headers["content-type"], last in end) == ("application/json", True)


def test_heartbeats_leave_a_chat_its_history(app):
    chat = app.gemini.chats.create(model="slow")
    parts, _ = send(chat, "Hello", True)
    assert (parts[0].text, said(parts)) == ("", "Hello")
    assert said(part for content in chat.get_history(curated=True) for part in content.parts) == "HelloHello"


def test_leaving_cancels_the_provider(app, remote):
    remote.on("/v1/chat/completions", sse({"choices": [{"index": 0, "delta": {"content": "Hi"}}]}, STALL))
    with app.http.stream("POST", "/v1/models/remote:streamGenerateContent?alt=sse", json=HELLO) as reply:
        assert any('"Hi"' in line for line in reply.iter_lines())
    assert remote.last.disconnected.wait(20)


def test_several_candidates_stream_side_by_side(app):
    chunks = [*app.gemini.models.generate_content_stream(model="mock", contents="Hi", config={"candidate_count": 2})]
    texts = {each.index: each.content.parts[0].text for chunk in chunks[:-1] for each in chunk.candidates}
    assert {index for index, text in texts.items() if text == "Hi"} == {0, 1}
    assert [each.finish_reason for each in chunks[-1].candidates] == ["STOP", "STOP"]


def test_counting_tokens(app):
    short = app.gemini.models.count_tokens(model="mock", contents="Hello").total_tokens
    whole = {"generateContentRequest": HELLO | {"systemInstruction": {"parts": [{"text": "Be brief. " * 20}]}}}
    assert 0 < short < app.http.post("/v1beta/models/mock:countTokens", json=whole).json()["totalTokens"]


def test_embeddings_one_and_many(app):
    many = app.gemini.models.embed_content(model="minilm", contents=["a cat", "a tax form"]).embeddings
    one = app.http.post("/v1beta/models/minilm:embedContent", json={"content": {"parts": [{"text": "a tax form"}]}})
    assert [len(each.values) for each in many] == [384, 384]
    assert one.json()["embedding"]["values"] == pytest.approx(many[1].values, abs=0.01)


def test_models_are_listed_in_pages_and_names_may_hold_slashes_and_colons(app):
    names = [model.name for model in app.gemini.models.list(config={"page_size": 2})]
    assert names == [f"models/{model.id}" for model in app.openai.models.list()]
    assert "models/org/name:7b" in names
    assert "generateContent" in app.gemini.models.get(model="org/name:7b").supported_actions
    assert app.gemini.models.get(model="minilm").supported_actions == ["embedContent", "batchEmbedContents"]
    assert app.gemini.models.generate_content(model="org/name:7b", contents="Hello").text == "Hello"
