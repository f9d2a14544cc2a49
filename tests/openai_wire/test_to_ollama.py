"""What an OpenAI request becomes on Ollama's wire, and what bad input gets."""

import json

import pytest

from tests.rig.fake_ollama import call, done, say
from tests.rig.puppet import WEATHER
from tests.rig.upstream import Reply

HI = [{"role": "user", "content": "hi"}]
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"


@pytest.fixture(scope="module")
def servers(serve_module, start_fake_ollama_module):
    fake = start_fake_ollama_module()
    fake.add_model("eyes", capabilities=["completion", "vision"], stop=["<end>"])
    models = {
        "quiet": {"targets": "local/fake", "think": False},
        "wide": {"targets": "local/fake", "options": {"num_ctx": 16384, "keep_alive": "1h", "temperature": 0.5}},
        "*": "local/*",
    }
    providers = {"local": {"type": "ollama", "base_url": fake.url}}
    return serve_module({"providers": providers, "models": models, "retries": {"per_host": 0}}), fake


@pytest.fixture
def fake(servers):
    servers[1].chat(say("Hello"), done())
    return servers[1]


@pytest.fixture
def post(servers):
    def post(messages=HI, model="fake", **fields):
        return servers[0].http.post("/v1/chat/completions", json={"model": model, "messages": messages, **fields})

    return post


@pytest.fixture
def sent(post, fake):
    def sent(*args, **fields):
        post(*args, **fields).raise_for_status()
        return fake.last.json

    return sent


def test_truncation_is_off_and_nothing_is_invented(sent):
    flags = {"stream": False, "truncate": False, "shift": False}
    assert sent() == {"model": "fake", "messages": HI, "options": {}, **flags}


def test_zero_stays_zero(sent):
    settings = {"temperature": 0, "top_p": 0, "seed": 0, "frequency_penalty": 0}
    assert sent(**settings)["options"] == settings


def test_the_callers_key_stays_here(sent, fake):
    sent()
    assert not any("authorization" in request.headers for request in fake.requests)


def test_a_routes_options_are_defaults(sent):
    body = sent(model="wide", temperature=0)
    assert (body["options"], body["keep_alive"]) == ({"num_ctx": 16384, "temperature": 0}, "1h")


def test_the_models_own_stop_list_is_kept(sent):
    assert sent(model="eyes", stop="STOP")["options"]["stop"] == ["STOP", "<end>"]
    assert "stop" not in sent(model="eyes", stop=[])["options"]


def test_developer_messages_join_the_leading_instructions(sent):
    messages = [{"role": "system", "content": "One."}, {"role": "developer", "content": "Two."}, *HI]
    assert sent(messages)["messages"] == [{"role": "system", "content": "One.\n\nTwo."}, *HI]


def history(arguments):
    made = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
    assistant = {"role": "assistant", "content": None, "tool_calls": [made]}
    return [*HI, assistant, {"role": "tool", "tool_call_id": "c1", "content": "Sunny"}]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ('{"city": "Oslo", "id": 9007199254740993}', {"city": "Oslo", "id": 9007199254740993}),
        ({"city": "Oslo"}, {"city": "Oslo"}),
        ("", {}),
        ('{"city": "Os', {"raw_arguments": '{"city": "Os'}),
        ("[1]", {"raw_arguments": "[1]"}),
    ],
)
def test_a_call_and_its_result_stay_paired(sent, given, expected):
    assistant, result = sent(history(given), tools=[WEATHER])["messages"][1:]
    assert assistant["tool_calls"] == [{"id": "c1", "function": {"name": "get_weather", "arguments": expected}}]
    assert result == {"role": "tool", "tool_name": "get_weather", "tool_call_id": "c1", "content": "Sunny"}


@pytest.mark.parametrize(("value", "noted"), [(2**53 + 1, True), (2**53 - 1, False), (f'"{2**53 + 1}"', False)])
def test_a_number_in_the_history_that_ollama_rounds_is_noted(post, fake, value, noted):
    notes = post(history(f'{{"id": {value}}}'), tools=[WEATHER]).headers.get("x-tolka-notes", "")
    assert ("messages[].tool_calls[].arguments=changed" in notes) == noted


def test_empty_lists_mean_absent(sent):
    body = sent([*HI, {"role": "assistant", "content": "Hello", "tool_calls": []}, *HI], tools=[])
    assert "tools" not in body
    assert body["messages"][1] == {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content", "thinking"])
def test_earlier_reasoning_is_read_under_each_name(sent, field):
    assert sent([*HI, {"role": "assistant", "content": "A", field: "Hm"}, *HI])["messages"][1]["thinking"] == "Hm"


@pytest.mark.parametrize(
    ("fields", "think"),
    [
        ({}, None),
        ({"reasoning_effort": "none"}, False),
        ({"think": False}, False),
        ({"reasoning_effort": "minimal"}, "low"),
        ({"reasoning": {"effort": "high"}}, "high"),
        ({"model": "quiet"}, False),
        ({"model": "quiet", "reasoning_effort": "medium"}, "medium"),
    ],
)
def test_thinking_is_the_callers_else_the_routes_else_unset(sent, fields, think):
    assert sent(**fields).get("think") == think


def test_a_data_url_becomes_bare_base64(sent):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    body = sent([{"role": "user", "content": [{"type": "text", "text": "See"}, image]}], "eyes")
    assert body["messages"] == [{"role": "user", "content": "See", "images": [PNG]}]


@pytest.mark.parametrize(("reason", "finish"), [("stop", "tool_calls"), ("length", "length")])
def test_the_finish_is_judged_over_the_whole_stream(post, fake, reason, finish):
    fake.chat(call("get_weather", city="Oslo"), say(), done(reason))
    last = post(stream=True, tools=[WEATHER]).text.split("\n\n")[-3]
    assert json.loads(last.removeprefix("data: "))["choices"][0]["finish_reason"] == finish


def test_required_fields_are_present_even_when_null(post, fake):
    choice = post().json()["choices"][0]
    assert choice["logprobs"] is choice["message"]["refusal"] is None


def test_dropped_fields_are_named_in_a_header_that_stays_safe_and_bounded(post, fake):
    assert post(logit_bias={"1": 5}, store=False, n=1).headers["x-tolka-notes"] == "logit_bias=dropped"
    header = post(**{f"odd\r\nset-cookie: é{n}": 1 for n in range(500)}).headers["x-tolka-notes"]
    assert header.startswith("odd%0D%0Aset-cookie:%20%C3%A90=dropped")
    assert len(header) <= 1024


@pytest.mark.parametrize(
    ("status", "words", "expected", "code"),
    [
        (401, "unauthorized", 502, "upstream_auth_failed"),
        (404, "model 'fake' not found", 404, "model_not_found"),
        (422, "bad value", 400, "invalid_request"),
        (500, "invalid JSON schema in format", 400, "invalid_request"),
        (500, "model runner has unexpectedly stopped", 502, "bad_upstream"),
        (503, "server busy, please try again", 503, "overloaded"),
        (307, "elsewhere", 502, "bad_upstream"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_an_early_error_keeps_its_meaning(post, fake, status, words, expected, code, stream):
    fake.on("/api/chat", Reply({"error": words}, status, headers={"location": f"{fake.url}/moved"}))
    reply = post(stream=stream)
    assert (reply.status_code, reply.json()["error"]["code"]) == (expected, code)
    assert status == 307 or words in reply.json()["error"]["message"]
    assert ("retry-after" in reply.headers) == (expected == 503)
    assert not fake.received("/moved")


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": "hi"}, "messages"),
        ({"messages": [{"role": "robot", "content": "hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content[0].text"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "messages[0].tool_call_id"),
        ({"model": 7}, "model"),
        ({"model": ""}, "model"),
        ({"model": "../../admin"}, "model"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 10**9}, "n"),
        ({"seed": 2**80}, "seed"),
        ({"Model": "other"}, "Model"),
        ({"tools": [{"type": "function", "function": {"name": "f", "parameters": []}}]}, "tools[].function.parameters"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema"),
        ({"metadata": json.loads("[" * 200 + "]" * 200)}, "metadata"),
    ],
)
def test_bad_input_is_a_400_that_names_the_field(post, fields, param):
    reply = post(**fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"null", b"\xff\xfe", b'{"model":"\\ud800"}', b'{"x":' + b"[" * 100_000, b'{"model":"\xff"}'],
    ids=range(8),
)
@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/completions", "/v1/embeddings"])
def test_a_body_that_is_not_a_request_is_a_400(servers, path, body):
    assert servers[0].http.post(path, content=body).status_code == 400


def test_a_body_saved_with_a_byte_order_mark_is_read(servers, fake):
    body = json.dumps({"model": "fake", "messages": HI}).encode("utf-8-sig")
    assert servers[0].http.post("/v1/chat/completions", content=body).status_code == 200


def test_a_wrong_path_says_where_to_look(servers):
    reply = servers[0].http.post("/chat/completions", json={})
    assert (reply.status_code, "/v1" in reply.json()["error"]["message"]) == (404, True)
    assert servers[0].http.get("/v1/chat/completions").status_code == 405


def test_a_bad_query_is_a_400_too(servers):
    reply = servers[0].http.get("/admin/usage?since=yesterday")
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "since")
