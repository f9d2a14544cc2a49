"""The `openai` and `azure` providers, against servers that are out of reach."""

import base64
import re
import ssl
import struct

import openai
import pytest
import trustme
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from tests.rig.puppet import WEATHER
from tests.rig.upstream import Reply, sse
from tolka_codecs.dialects.openai_chat.flavors import FLAVORS

KEY = "sk-provider-secret"
HI = [{"role": "user", "content": "hi"}]
USAGE = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}


def whole(message=(), finish="stop", **fields):
    message = {"role": "assistant", "content": "Hello", **dict(message)}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": USAGE, **fields}


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def tool_turn(call_id, **assistant):
    call = {"id": call_id, "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": call_id, "content": "Sunny"}
    return [*HI, {"role": "assistant", "content": None, "tool_calls": [call], **assistant}, result]


@pytest.fixture(scope="module")
def fake(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, fake):
    base = {"base_url": f"{fake.url}/v1", "api_key": KEY}
    providers = {name: {"type": "openai", "flavor": name, **base} for name in FLAVORS}
    providers["azure"] = {"type": "azure", "base_url": f"{fake.url}/openai/v1/", "api_key": KEY}
    providers["dated"] = {"type": "azure", "base_url": fake.url, "api_key": KEY, "api_version": "2024-10-21"}
    models = {f"{name}/*": f"{name}/*" for name in providers}
    return serve_module({"providers": providers, "models": models, "retries": {"per_host": 0}})


@pytest.fixture
def post(app, fake):
    def post(model="compatible/m", answer=None, **fields):
        fake.on("*/chat/completions", answer or whole())
        return app.http.post("/v1/chat/completions", json={"model": model, "messages": HI, **fields})

    return post


@pytest.fixture
def streamed(app, fake):
    def streamed(*steps):
        fake.on("*/chat/completions", sse(*steps))
        settings = {"tools": [WEATHER], "stream": True, "stream_options": {"include_usage": True}}
        state = ChatCompletionStreamState()
        for chunk in app.openai.chat.completions.create(model="compatible/m", messages=HI, **settings):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    return streamed


RICH = {
    "messages": [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {
            "role": "user",
            "name": "ada",
            "content": [
                {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}},
                {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0=", "filename": "a.pdf"}},
                {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
            ],
        },
        *tool_turn("c1")[1:],
    ],
    "tools": [{"type": "function", "function": {**WEATHER["function"], "strict": True}}],
    "tool_choice": "auto",
    "parallel_tool_calls": False,
    "max_completion_tokens": 9,
    "reasoning_effort": "low",
    "temperature": 0.5,
    "stop": ["END"],
    "logit_bias": {"1": 2},
    "metadata": {"a": "b"},
}


def test_a_request_passes_whole_and_is_valid_for_the_sdk(post, fake):
    reply = post(**RICH)
    assert (fake.last.json, "x-tolka-notes" in reply.headers) == ({"model": "m", **RICH}, False)
    adapter = TypeAdapter(CompletionCreateParamsNonStreaming)
    checked = adapter.validate_python(fake.last.json)
    assert [len(list(checked[name])) for name in ("messages", "tools")] == [4, 1]
    assert fake.last.headers["authorization"] == f"Bearer {KEY}"


def test_unknown_fields_survive_in_both_directions(post, fake):
    signed = {"id": "c", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}, "signed": "x"}
    answer = whole({"tool_calls": [signed], "mood": "calm"}, "tool_calls", citations=["a"])
    messages = [{"role": "user", "content": [{"type": "video_url", "video_url": "v"}], "weight": 1}]
    reply = post(answer=answer, messages=messages, tools=[WEATHER], guided={"by": "x"}).json()
    assert (fake.last.json["messages"], fake.last.json["guided"]) == (messages, {"by": "x"})
    message = reply["choices"][0]["message"]
    assert (message["tool_calls"], message["mood"], reply["citations"]) == ([signed], "calm", ["a"])


def test_unknown_fields_of_a_delta_survive(streamed):
    reply = streamed(delta(content="Hi", mood="calm"), delta("stop"), "[DONE]")
    assert reply.choices[0].message.mood == "calm"


@pytest.mark.parametrize(
    "steps",
    [
        [
            piece('{"city":', "get_weather", index=0, id="a"),
            piece('{"city":"B"}', "get_weather", index=1, id="b"),
            piece('"A"}', index=0),
        ],
        [piece('{"city":"A"}', "get_weather", index=0, id="a"), piece('{"city":"B"}', "get_weather", index=0, id="b")],
        [piece({"city": "A"}, "get_weather", id=""), piece({"city": "B"}, "get_weather", id="")],
        [
            piece('{"city":', "get_weather", index=0, id="a"),
            piece('"A"}', "get_weather", index=0, id="a"),
            piece('{"city":"B"}', "get_weather", index=1, id="b"),
        ],
    ],
    ids=["interleaved", "one index", "no ids", "repeated names"],
)
def test_streamed_calls_come_out_whole(streamed, steps):
    choice = streamed(*steps, delta("stop"), "[DONE]").choices[0]
    calls = choice.message.tool_calls
    assert [(call.function.name, call.function.arguments) for call in calls] == [
        ("get_weather", f'{{"city":"{city}"}}') for city in "AB"
    ]
    assert (len({call.id for call in calls}), choice.finish_reason) == (2, "tool_calls")


def test_an_end_marker_or_a_finish_reason_vouches_for_a_stream(streamed):
    no_space = b'data:{"choices":[{"delta":{"content":"Hi"}}]}\r\n\r\n'
    for ending in ("[DONE]", delta("stop")):
        choice = streamed(b": comment\n\n", no_space, ending).choices[0]
        assert (choice.message.content, choice.finish_reason) == ("Hi", "stop")


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ([], "incomplete"),
        ([{"error": {"message": "out of GPUs"}}, "[DONE]"], "GPUs"),
        ([delta("error"), "[DONE]"], "broke"),
    ],
)
def test_a_stream_that_fails_is_an_error(streamed, ending, words):
    with pytest.raises(openai.APIError, match=words):
        streamed(delta(content="Hi"), *ending)


def test_later_usage_replaces_earlier_and_missing_usage_erases_nothing(streamed):
    first = delta(content="Hi") | {"usage": {"prompt_tokens": 5, "completion_tokens": 1}}
    usage = streamed(first, {"choices": [], "usage": {"completion_tokens": 9}}, delta("stop"), "[DONE]").usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (5, 9, 14)


def test_thinking_counted_only_in_the_total_is_output(post):
    usage = post(answer=whole(usage=USAGE | {"total_tokens": 107})).json()["usage"]
    assert (usage["completion_tokens"], usage["completion_tokens_details"]) == (102, {"reasoning_tokens": 100})


def test_missing_usage_is_estimated_and_says_so(post):
    reply = post(answer=whole(usage=None))
    assert (reply.json()["usage"]["completion_tokens"], reply.headers["x-tolka-notes"]) == (2, "usage=emulated")


@pytest.mark.parametrize(
    "message",
    [
        {"reasoning": "Hm"},
        {"reasoning_content": "Hm"},
        {"thinking": "Hm"},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
                {"type": "text", "text": "Hello"},
            ]
        },
    ],
)
def test_reasoning_is_read_in_every_form(post, message):
    said = post(answer=whole(message)).json()["choices"][0]["message"]
    assert (said["reasoning_content"], said["content"]) == ("Hm", "Hello")


def test_a_server_that_ignores_n_does_not_pass(post):
    assert post(n=2).json()["error"]["param"] == "n"


@pytest.mark.parametrize(
    ("model", "fields", "expected", "notes"),
    [
        ("openai/gpt-4o", {"max_tokens": 5, "top_k": 3}, {"max_completion_tokens": 5}, "top_k=dropped"),
        ("openai/gpt-4o", {"reasoning_effort": "high"}, {}, "thinking=dropped"),
        ("openai/gpt-5", {"temperature": 0, "think": False}, {"reasoning_effort": "low"}, "temperature=dropped"),
        ("openai/gpt-5.1", {"temperature": 0}, {"temperature": 0}, ""),
        (
            "mistral/m",
            {"seed": 1, "max_completion_tokens": 5, "user": "u"},
            {"random_seed": 1, "max_tokens": 5},
            "user=dropped",
        ),
        ("deepseek/m", {"think": False}, {"thinking": {"type": "disabled"}}, ""),
        ("openrouter/m", {"reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}, ""),
        ("vllm/m", {"think": False}, {"chat_template_kwargs": {"enable_thinking": False}}, ""),
        ("cohere/m", {"reasoning_effort": "low"}, {"reasoning_effort": "high"}, "thinking.effort=changed"),
    ],
)
def test_each_server_gets_its_own_words(post, fake, model, fields, expected, notes):
    assert notes in post(model, **fields).headers.get("x-tolka-notes", "")
    assert fake.last.json == {"model": model.partition("/")[2], "messages": HI, **expected}


@pytest.mark.parametrize(("model", "pattern"), [("openai/gpt-4o", r".{1,40}"), ("mistral/m", r"[a-zA-Z0-9]{9}")])
def test_foreign_call_ids_are_mapped_the_same_way_on_every_turn(post, fake, model, pattern):
    seen = set()
    for more in ([], HI):
        post(model, messages=tool_turn("toolu_" + "x" * 37) + more, tools=[WEATHER]).raise_for_status()
        _, assistant, result = fake.last.json["messages"][:3]
        seen |= {assistant["tool_calls"][0]["id"], result["tool_call_id"]}
    (only,) = seen
    assert re.fullmatch(pattern, only)


def test_reasoning_that_the_client_dropped_is_restored_for_a_server_that_demands_it(post, fake):
    answer = whole(tool_turn("call_00_seen_by_the_gateway", reasoning_content="I should look.")[1], "tool_calls")
    post("deepseek/m", answer, tools=[WEATHER])
    for call_id, expected in (("call_00_seen_by_the_gateway", "I should look."), ("call_00_from_somewhere_else", " ")):
        post("deepseek/m", messages=tool_turn(call_id), tools=[WEATHER])
        assert fake.last.json["messages"][1]["reasoning_content"] == expected


def test_a_replayed_call_and_result_hold_only_the_fields_that_cohere_allows(post, fake):
    messages = tool_turn("c1")
    messages[1]["tool_calls"][0]["index"], messages[2]["name"] = 0, "get_weather"
    reply = post("cohere/m", whole(messages[1], "tool_calls"), messages=messages, tools=[WEATHER])
    assert fake.last.json["messages"] == tool_turn("c1")
    assert "index" not in reply.json()["choices"][0]["message"]["tool_calls"][0]


@pytest.mark.parametrize(
    ("status", "body", "expected", "words"),
    [
        (401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}, 502, "[redacted]"),
        (
            400,
            {
                "error": {
                    "message": "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens"
                }
            },
            400,
            "9000 tokens > 8192 maximum",
        ),
        (400, {"error": {"message": "Too much.", "code": "context_length_exceeded"}}, 400, "prompt is too long"),
        (422, {"object": "error", "message": {"detail": "extra_forbidden"}}, 400, "extra_forbidden"),
        (429, {"error": {"message": "No credit", "code": "insufficient_quota"}}, 502, "No credit"),
        (400, [{"error": {"message": "Listed"}}], 400, "Listed"),
        (502, "<html>Bad gateway</html>", 502, "Bad gateway"),
        (200, {"choices": []}, 502, "incomplete"),
        (200, "not JSON", 502, "malformed"),
    ],
)
def test_errors_keep_their_meaning_and_lose_the_key(app, post, status, body, expected, words):
    reply = post(answer=Reply(body, status))
    assert (reply.status_code, words in reply.json()["error"]["message"]) == (expected, True)
    assert KEY not in reply.text + app.log


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("azure/my model", "/openai/v1/chat/completions"),
        ("dated/my model?", "/openai/deployments/my%20model%3F/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure_has_its_own_paths_and_header(post, fake, model, path):
    post(model).raise_for_status()
    assert (fake.last.raw_path, fake.last.headers["api-key"], "authorization" in fake.last.headers) == (
        path,
        KEY,
        False,
    )


def test_embeddings_are_split_into_batches_and_keep_their_order(app, fake):
    def embed(request):
        packed = [base64.b64encode(struct.pack("<f", int(text))).decode() for text in request.json["input"]]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(packed)]
        return {"data": data[::-1], "usage": {"prompt_tokens": len(data)}}

    fake.on("/v1/embeddings", embed)
    reply = app.openai.embeddings.create(model="cohere/e", input=[str(number) for number in range(97)])
    assert [item.embedding for item in reply.data] == [[number] for number in range(97)]
    assert ([len(each.json["input"]) for each in fake.received("/v1/embeddings")], reply.usage.total_tokens) == (
        [96, 1],
        97,
    )


def one_provider(**settings):
    return {"providers": {"p": {"type": "openai", "flavor": "compatible", **settings}}, "models": {"m": "p/m"}}


def test_a_private_authority_is_trusted_only_when_named(serve, start_upstream, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    fake = start_upstream(tls=context)
    fake.on("*", whole())
    trusting = serve(one_provider(base_url=fake.url, ca_file=str(tmp_path / "ca.pem")))
    assert trusting.openai.chat.completions.create(model="m", messages=HI).choices[0].message.content == "Hello"
    with pytest.raises(openai.InternalServerError, match="TLS failed"):
        serve(one_provider(base_url=fake.url)).openai.chat.completions.create(model="m", messages=HI)


def test_https_proxy_gets_the_connection_and_its_password_stays_out_of_errors(serve, upstream):
    proxy = upstream.url.replace("//", "//user:proxy-secret@")
    app = serve(one_provider(base_url="https://models.invalid/v1", api_key=KEY), env={"HTTPS_PROXY": proxy})
    reply = app.http.post("/v1/chat/completions", json={"model": "m", "messages": HI})
    tunnel = upstream.requests[0]
    assert (tunnel.method, tunnel.headers["host"], "authorization" in tunnel.headers) == (
        "CONNECT",
        "models.invalid",
        False,
    )
    assert "from the proxy" in reply.text
    assert "proxy-secret" not in reply.text + app.log
