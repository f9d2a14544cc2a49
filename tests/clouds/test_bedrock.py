"""Official clients against a stand-in for Bedrock that checks each request against botocore's model."""

import base64
import json

import anthropic
import openai
import pytest

from tests.clouds.converse import AWS_ENV, CLAUDE, NOVA, answer, checked, events, exception, refusal, stream
from tests.rig.upstream import Reply

ASK = [{"role": "user", "content": "Weather?"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
HELLO = {"text": "Hello"}
CACHE, POINT = {"cache_control": {"type": "ephemeral"}}, {"cachePoint": {"type": "default"}}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PDF = base64.b64encode(b"%PDF-1.4").decode()
ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
THOUGHTS = [
    {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "c2lnbmVk"}}},
    {"reasoningContent": {"redactedContent": base64.b64encode(b"RW5jcnlwdGVk").decode()}},
]


def tool(name="weather", **more):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA, **more}}


def use(name="weather", call_id="tooluse_0123456789abcdef"):
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": {"city": "Oslo"}}}


def called(*results, name="weather"):
    function = {"name": name, "arguments": '{"city": "Oslo"}'}
    calls = [{"id": f"c{n}", "type": "function", "function": function} for n in range(len(results))]
    answers = [{"role": "tool", "tool_call_id": f"c{n}", "content": text} for n, text in enumerate(results)]
    return [*ASK, {"role": "assistant", "tool_calls": calls}, *answers]


@pytest.fixture(scope="module")
def bedrock(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, bedrock):
    provider = {"type": "bedrock", "base_url": bedrock.url, "api_key": "dummy-bedrock-key"}
    options = {"base_model": CLAUDE, "serviceTier": {"type": "flex"}, "own_field": 1}
    models = {"*": "aws/*", "behind-arn": {"targets": f"aws/{ARN}", "options": options}}
    return serve_module({"providers": {"aws": provider}, "models": models}, env=AWS_ENV)


@pytest.fixture(autouse=True)
def says_hello(bedrock):
    bedrock.on("/model/*", answer(HELLO))


@pytest.fixture
def send(app, bedrock):
    """Gives the body that Bedrock got and the reply's notes."""

    def send(messages=ASK, model=CLAUDE, path="/v1/chat/completions", headers=None, **fields):
        reply = app.http.post(path, json={"model": model, "messages": messages, **fields}, headers=headers)
        assert reply.status_code == 200, reply.text
        return bedrock.last.json, reply.headers.get("x-tolka-notes", "")

    return send


def complete(app, streamed, **settings):
    if not streamed:
        return app.openai.chat.completions.create(**settings)
    with app.openai.chat.completions.stream(**settings, stream_options={"include_usage": True}) as chunks:
        return chunks.until_done().current_completion_snapshot


@pytest.mark.parametrize("streamed", [False, True])
def test_cached_tokens_count_as_input(app, bedrock, streamed):
    usage = {"inputTokens": 10, "outputTokens": 5, "totalTokens": 1035}
    bedrock.on("/model/*", answer(HELLO, usage=usage | {"cacheReadInputTokens": 1000, "cacheWriteInputTokens": 20}))
    reply = complete(app, streamed, model=CLAUDE, messages=ASK)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Hello", "stop")
    assert (reply.usage.prompt_tokens, reply.usage.prompt_tokens_details.cached_tokens) == (1030, 1000)
    assert bedrock.last.headers["authorization"] == "Bearer dummy-bedrock-key"


@pytest.mark.parametrize("streamed", [False, True])
def test_signed_and_redacted_thinking_come_back_from_a_client_with_no_slot(app, bedrock, streamed):
    turn = [*THOUGHTS, use(call_id=f"tooluse_0123456789_{streamed}")]
    bedrock.on("/model/*", answer(*turn, stop="tool_use"), answer(HELLO))
    settings = {"model": CLAUDE, "tools": [tool(strict=True)], "reasoning_effort": "low"}
    [call] = complete(app, streamed, messages=ASK, **settings).choices[0].message.tool_calls
    function = {"name": call.function.name, "arguments": call.function.arguments}
    history = [
        {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call.id, "content": "Rain"},
    ]
    complete(app, streamed, messages=ASK + history, **settings)
    assert bedrock.last.json["messages"][1]["content"] == turn
    assert bedrock.last.json["additionalModelRequestFields"]["thinking"] == {"type": "enabled", "budget_tokens": 2048}


def test_an_anthropic_client_carries_the_thinking_itself(app, bedrock):
    bedrock.on("/model/*", answer(*THOUGHTS, use(), stop="tool_use"), answer(HELLO))
    settings = {"model": CLAUDE, "max_tokens": 2000, "tools": [{"name": "weather", "input_schema": SCHEMA}]}
    with app.anthropic.messages.stream(messages=ASK, **settings) as chunks:
        signed, redacted, call = content = chunks.get_final_message().content
    assert (signed.signature, redacted.data, call.input) == ("c2lnbmVk", "RW5jcnlwdGVk", {"city": "Oslo"})
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "No such city", "is_error": True}
    history = [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    app.anthropic.messages.create(messages=ASK + history, **settings)
    _, turn, results = bedrock.last.json["messages"]
    assert (turn["content"], results["content"][0]["toolResult"]["status"]) == ([*THOUGHTS, use()], "error")


def test_neighbours_merge_and_a_turns_results_stay_together(send):
    body, _ = send([*ASK, *called("a", "b"), {"role": "user", "content": "And?"}], tools=[tool()])
    kinds = [[next(iter(block)) for block in message["content"]] for message in body["messages"]]
    assert kinds == [["text", "text"], ["toolUse", "toolUse"], ["toolResult", "toolResult", "text"]]


def test_a_system_prompt_alone_gets_a_user_turn(send):
    body, _ = send([{"role": "system", "content": "Greet."}], NOVA)
    assert body == {"system": [{"text": "Greet."}], "messages": [{"role": "user", "content": [{"text": "."}]}]}


def test_llama_gets_results_in_a_turn_of_their_own(send):
    body, _ = send([*called("a"), {"role": "user", "content": "And?"}], "meta.llama4-scout-v1:0", tools=[tool()])
    assert [len(message["content"]) for message in body["messages"]] == [1] * 5


@pytest.mark.parametrize("name", ["fs.read", "n" * 65])
def test_a_name_that_bedrock_refuses_has_one_alias(app, bedrock, name):
    def call_it(request):
        return answer(use(request.json["toolConfig"]["toolChoice"]["tool"]["name"]), stop="tool_use")(request)

    bedrock.on("/model/*", call_it)
    choice = {"type": "function", "function": {"name": name}}
    tools = [tool(name), tool("fs_read")]
    reply = complete(app, False, model=NOVA, messages=called("a", name=name), tools=tools, tool_choice=choice)
    config, [earlier] = bedrock.last.json["toolConfig"], bedrock.last.json["messages"][1]["content"]
    alias, other = (each["toolSpec"]["name"] for each in config["tools"])
    assert alias == earlier["toolUse"]["name"] == config["toolChoice"]["tool"]["name"] != other
    assert reply.choices[0].message.tool_calls[0].function.name == name


def test_blank_things_are_left_out_or_filled(send):
    messages = [{"role": "system", "content": " "}, {"role": "user", "content": ""}, *called("")]
    body, _ = send(messages, tools=[tool(description="")])
    assert "system" not in body
    assert body["messages"][2]["content"][0]["toolResult"]["content"] == [{"text": "(no output)"}]
    assert body["toolConfig"]["tools"] == [{"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}]


@pytest.mark.parametrize("model", [CLAUDE, NOVA, "meta.llama4-scout-v1:0"])
@pytest.mark.parametrize("fields", [{}, {"tools": [tool()], "tool_choice": "none"}])
def test_old_calls_become_text_when_no_tool_may_be_called(send, model, fields):
    body, notes = send(called("Rain"), model, **fields)
    assert "toolConfig" not in body
    assert ("Oslo" in body["messages"][1]["content"][0]["text"], "tool_calls=emulated" in notes) == (True, True)
    assert {"text": "Rain"} in body["messages"][2]["content"]


def test_no_call_reaches_a_client_that_forbade_it(app, bedrock):
    bedrock.on("/model/*", answer(use(), stop="tool_use"))
    body = {"model": CLAUDE, "messages": called("Rain"), "tools": [tool()], "tool_choice": "none"}
    assert "tooluse_" not in app.http.post("/v1/chat/completions", json=body).text


def test_cache_marks_become_points_and_a_flag_goes_with_its_field(send):
    text = {"type": "text", "text": "Hi"}
    body, notes = send(
        [{"role": "user", "content": [text | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, text]}],
        path="/v1/messages",
        headers={"anthropic-beta": "context-management-2025-06-27,interleaved-thinking-2025-05-14"},
        max_tokens=9,
        system=[text | CACHE],
        tools=[{"name": "weather", "input_schema": SCHEMA} | CACHE],
        context_management={"edits": [{"type": "clear_tool_uses_20250919"}]},
        **CACHE,
    )
    assert body["system"][1] == body["toolConfig"]["tools"][1] == POINT
    assert body["messages"][0]["content"][1::2] == [{"cachePoint": {"type": "default", "ttl": "1h"}}, POINT]
    assert body["additionalModelRequestFields"] == {"anthropic_beta": ["interleaved-thinking-2025-05-14"]}
    assert sorted(notes.split(", ")) == ["anthropic-beta=dropped", "context_management=dropped"]


def test_images_and_documents(send):
    source = {"type": "base64", "media_type": "application/pdf", "data": PDF}
    document = {"type": "document", "source": source, "title": "my_report.pdf"}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    body, _ = send(
        [{"role": "user", "content": [image, document, document | CACHE]}], path="/v1/messages", max_tokens=9
    )
    content = body["messages"][0]["content"]
    assert content[0] == {"image": {"format": "png", "source": {"bytes": PNG}}}
    names = [block["document"]["name"] for block in content if "document" in block]
    assert (names, content[-2:]) == (["my report pdf (1)", "my report pdf (2)"], [{"text": "."}, POINT])


def test_structured_output_is_native_on_claude_and_a_hidden_tool_on_nova(app, bedrock, send):
    wanted = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
    body, _ = send(response_format=wanted)
    schema = json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"])
    assert schema == SCHEMA | {"additionalProperties": False}
    bedrock.on("/model/*", answer(use("final_answer"), stop="tool_use"))
    [choice] = complete(app, False, model=NOVA, messages=ASK, response_format=wanted).choices
    assert (json.loads(choice.message.content), choice.finish_reason) == ({"city": "Oslo"}, "stop")


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        ("openai.gpt-oss-20b-1:0", {"reasoning_effort": "low"}),
        ("qwen.qwen3-32b-v1:0", {"reasoning_config": "low"}),
        ("deepseek.v3.2", {"reasoning_effort": "high"}),
        ("us.amazon.nova-2-lite-v1:0", {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}}),
        ("anthropic.claude-opus-4-6-v1", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}),
        (NOVA, None),
    ],
)
def test_thinking_is_asked_for_in_each_makers_words(send, model, fields):
    assert send(model=model, reasoning_effort="low")[0].get("additionalModelRequestFields") == fields


def test_sampling_stays_within_bedrocks_range(send):
    body, notes = send(model=NOVA, temperature=1.5, max_tokens=7, stop="x", seed=1)
    assert body["inferenceConfig"] == {"maxTokens": 7, "temperature": 1, "stopSequences": ["x"]}
    assert sorted(notes.split(", ")) == ["seed=dropped", "temperature=changed"]


def test_a_route_names_the_model_behind_an_arn(send, bedrock):
    body, _ = send(model="behind-arn", reasoning_effort="low")
    assert bedrock.last.raw_path.endswith("application-inference-profile%2Fabc123/converse")
    assert (body["serviceTier"], set(body["additionalModelRequestFields"])) == (
        {"type": "flex"},
        {"thinking", "own_field"},
    )


def test_counting_asks_the_foundation_model_or_else_estimates(app, bedrock):
    cannot = refusal(400, "ValidationException", "The provided model doesn't support counting tokens.")
    bedrock.on("/model/*", lambda request: checked(request) and {"inputTokens": 77}, cannot)
    assert app.anthropic.messages.count_tokens(model=CLAUDE, messages=ASK).input_tokens == 77
    assert bedrock.last.path == f"/model/{CLAUDE.removeprefix('us.')}/count-tokens"
    assert 0 < app.anthropic.messages.count_tokens(model=NOVA, messages=ASK).input_tokens < 77


def test_the_list_has_every_page_and_only_what_can_be_called(app, bedrock):
    models = {"meta.llama": "ON_DEMAND", "stability.sd3": "ON_DEMAND", "anthropic.claude-9": "INFERENCE_PROFILE"}
    summaries = [{"modelId": name, "inferenceTypesSupported": [kind]} for name, kind in models.items()]
    pages = {
        None: {"inferenceProfileSummaries": [{"inferenceProfileId": CLAUDE}], "nextToken": "a+b/="},
        "a+b/=": {"inferenceProfileSummaries": [{"inferenceProfileId": NOVA}]},
    }
    bedrock.on("/foundation-models", {"modelSummaries": summaries})
    bedrock.on("/inference-profiles", lambda request: pages[request.query.get("nextToken")])
    assert {model.id for model in app.openai.models.list()} == {"meta.llama", CLAUDE, NOVA, "behind-arn"}


def test_titan_embeds_each_text_alone_and_keeps_the_order(app, bedrock):
    def embed(request):
        number = int(request.json["inputText"])
        vector = [float(number)] * request.json["dimensions"]
        return Reply({"embedding": vector, "inputTextTokenCount": 2}, delay=0.02 * (number % 2))

    bedrock.on("/model/*", embed)
    reply = app.openai.embeddings.create(
        model="amazon.titan-embed-text-v2:0", input=[*map(str, range(20))], dimensions=2
    )
    assert ([item.embedding for item in reply.data], reply.usage.prompt_tokens) == ([[n, n] for n in range(20)], 40)


def test_cohere_embeds_in_batches_and_counts_in_a_header(app, bedrock):
    def embed(request):
        texts = request.json["texts"]
        assert (len(texts) <= 96, request.json["truncate"], "model" in request.json) == (True, "NONE", False)
        counted = {"X-Amzn-Bedrock-Input-Token-Count": str(len(texts))}
        return Reply({"embeddings": {"float": [[float(text)] for text in texts]}}, headers=counted)

    bedrock.on("/model/*", embed)
    reply = app.openai.embeddings.create(model="us.cohere.embed-v4:0", input=[*map(str, range(97))])
    assert ([item.embedding for item in reply.data], reply.usage.prompt_tokens) == ([[n] for n in range(97)], 97)


def test_a_text_that_is_too_long_is_named(app, bedrock):
    too_long = refusal(400, "ValidationException", "Too many input tokens. Max input tokens: 8192")
    bedrock.on("/model/*", lambda request: too_long if request.json["inputText"] == "long" else {"embedding": [1]})
    with pytest.raises(openai.BadRequestError, match=r"input\[2\]"):
        app.openai.embeddings.create(model="amazon.titan-embed-text-v2:0", input=["a", "b", "long", "c"])


@pytest.mark.parametrize(
    ("reply", "status", "code"),
    [
        (refusal(400, "ValidationException", "Input is too long for requested model."), 400, "context_length_exceeded"),
        (refusal(400, "ValidationException", "The provided model identifier is invalid."), 404, "model_not_found"),
        (refusal(403, "AccessDeniedException", "You don't have access to the model"), 404, "model_not_found"),
        (refusal(400, "ValidationException", "Malformed input request"), 400, "invalid_request"),
        (answer(HELLO, stop="malformed_tool_use"), 502, "bad_model_output"),
    ],
)
def test_a_refusal_of_one_request_leaves_the_provider_in_service(app, bedrock, send, reply, status, code):
    bedrock.on("/model/*", reply)
    got = app.http.post("/v1/chat/completions", json={"model": NOVA, "messages": ASK})
    assert (got.status_code, got.json()["error"]["code"]) == (status, code)
    bedrock.on("/model/*", answer(HELLO))
    send()


@pytest.fixture
def fresh(serve, upstream):
    """For faults that rest the host."""
    provider = {"type": "bedrock", "base_url": upstream.url, "api_key": "dummy"}
    return serve({"providers": {"aws": provider}, "models": {"*": "aws/*"}, "retries": {"attempts": 1}}, env=AWS_ENV)


def test_an_exception_in_the_stream_is_the_matching_error(fresh, upstream):
    throttled = exception("throttlingException", "Too many tokens, please wait before trying again.")
    upstream.on("/model/*", stream([*list(events(HELLO))[:3], 0.05, throttled]), stream([throttled]))
    with pytest.raises(anthropic.APIStatusError, match="rate_limit_error"):
        list(fresh.anthropic.messages.create(model=NOVA, messages=ASK, max_tokens=9, stream=True))
    with pytest.raises(openai.RateLimitError):
        complete(fresh, True, model=CLAUDE, messages=ASK)


def test_a_stream_without_its_end_is_an_error(fresh, upstream):
    upstream.on("/model/*", stream(list(events(HELLO))[:-1]))
    with pytest.raises(openai.APIError, match="incomplete"):
        complete(fresh, True, model=NOVA, messages=ASK)
