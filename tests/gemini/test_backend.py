"""The `gemini` provider, against a scripted server. Each request that it gets must fit the official SDK's types."""

import json
import math

import openai
import pytest
from google.genai import types

from tests.rig.upstream import Reply, sse

KEY = "dummy-gemini-key"
MODEL = "gemini-3-pro-preview"
SIGNATURE = "c2lnbmVk/+8="
HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "days": {"type": "array", "uniqueItems": True, "items": {"type": "integer", "exclusiveMinimum": 0}},
        "unit": {"const": "celsius"},
    },
    "propertyNames": {"pattern": "^[a-z]+$"},
}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
CALL = {"functionCall": {"name": "get_weather", "args": {"days": [1]}}}
USAGE = {"promptTokenCount": 30, "candidatesTokenCount": 6, "thoughtsTokenCount": 190, "totalTokenCount": 226}
FIELDS = {
    "contents": types.Content,
    "systemInstruction": types.Content,
    "tools": types.Tool,
    "toolConfig": types.ToolConfig,
    "generationConfig": types.GenerationConfig,
}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def google(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, google):
    google.on("/v1beta/models", list_models)
    provider = {"type": "gemini", "base_url": f"{google.url}/v1beta", "api_key": KEY}
    providers = {"google": provider, "limited": provider, "other": {"type": "openai", "base_url": f"{google.url}/v1"}}
    models = {"limited": f"limited/{MODEL}", "other": "other/model", "*": "google/*"}
    models["either"] = {"targets": [f"limited/{MODEL}", f"google/{MODEL}"]}
    return serve_module({"providers": providers, "models": models})


def list_models(request):
    if request.query.get("pageToken") == "a+b":
        return {"models": [{"name": "models/gemini-embedding-001", "supportedGenerationMethods": ["embedContent"]}]}
    video = {"name": "models/veo", "supportedGenerationMethods": ["predictLongRunning"]}
    chat = {"name": f"models/{MODEL}", "supportedGenerationMethods": ["generateContent"]}
    return {"models": [chat, video], "nextPageToken": "a+b"}


def frame(*parts, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": [*parts]}, **candidate}], "usageMetadata": USAGE}


def script(google, *parts, finish="STOP", **more):
    google.on("*:generateContent", frame(*parts, finishReason=finish, **more))
    google.on("*:streamGenerateContent", sse(*map(frame, parts), frame({"text": ""}, finishReason=finish, **more)))


def sent(google):
    body = google.last.json
    for name, value in body.items():
        for each in value if isinstance(value, list) else [value]:
            FIELDS[name].model_validate_json(json.dumps(each))
    return body


def chat(app, messages=HELLO, stream=False, model=MODEL, **settings):
    if not stream:
        return app.openai.chat.completions.create(model=model, messages=messages, **settings)
    settings["stream_options"] = {"include_usage": True}
    with app.openai.chat.completions.stream(model=model, messages=messages, **settings) as events:
        return events.get_final_completion()


def calling(*ids):
    function = {"name": "get_weather", "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": each, "type": "function", "function": function} for each in ids]}


def result(call_id, text="mild"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


@both_ways
def test_thoughts_are_reasoning_and_count_as_output(app, google, stream):
    script(google, {"text": "Hm.", "thought": True}, {"text": "Hi"}, {"text": " there."})
    reply = chat(app, stream=stream)
    message, usage = reply.choices[0].message, reply.usage
    assert (message.reasoning_content, message.content, reply.choices[0].finish_reason) == ("Hm.", "Hi there.", "stop")
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (30, 196, 226)
    assert usage.completion_tokens_details.reasoning_tokens == 190
    assert sent(google) == {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}


@both_ways
def test_a_signature_returns_on_its_call_and_to_gemini_alone(app, google, stream):
    script(google, CALL | {"thoughtSignature": SIGNATURE}, CALL)
    choice = chat(app, stream=stream, tools=TOOLS).choices[0]
    ids = [call.id for call in choice.message.tool_calls]
    assert (choice.finish_reason, len({*ids})) == ("tool_calls", 2)

    history = [*HELLO, calling(*ids), *map(result, ids)]
    chat(app, history, stream, tools=TOOLS)
    assert [part.get("thoughtSignature") for part in sent(google)["contents"][1]["parts"]] == [SIGNATURE, None]

    google.on("/v1/chat/completions", {"choices": [{"message": {"content": "Mild."}, "finish_reason": "stop"}]})
    chat(app, history, model="other", tools=TOOLS)
    assert SIGNATURE.encode() not in google.last.body


@pytest.mark.parametrize(
    ("model", "signature"), [(MODEL, "skip_thought_signature_validator"), ("gemini-2.5-pro", None)]
)
def test_a_call_from_elsewhere_gets_the_placeholder_where_one_is_needed(app, google, model, signature):
    script(google, {"text": "Mild."})
    chat(app, [*HELLO, calling("a"), result("a")], model=model, tools=TOOLS)
    assert sent(google)["contents"][1]["parts"][0].get("thoughtSignature") == signature


def test_a_tool_schema_is_sent_whole(app, google):
    script(google, CALL)
    chat(app, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "get_weather"}})
    body = sent(google)
    assert body["tools"] == [{"functionDeclarations": [{"name": "get_weather", "parametersJsonSchema": SCHEMA}]}]
    assert body["toolConfig"] == {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["get_weather"]}}


def test_settings_and_structured_output(app, google):
    script(google, {"text": "{}"})
    wanted = {"type": "json_schema", "json_schema": {"name": "forecast", "schema": SCHEMA}}
    chat(app, response_format=wanted, temperature=0.5, top_p=0.9, seed=2**31 + 7, max_tokens=50, stop="END")
    assert sent(google)["generationConfig"] == {
        "temperature": 0.5,
        "topP": 0.9,
        "seed": 7,
        "maxOutputTokens": 50,
        "stopSequences": ["END"],
        "responseMimeType": "application/json",
        "responseJsonSchema": SCHEMA,
    }


@pytest.mark.parametrize(
    ("model", "effort", "config"),
    [
        (MODEL, "medium", {"includeThoughts": True, "thinkingLevel": "HIGH"}),
        (MODEL, "none", {"thinkingLevel": "LOW"}),
        ("gemini-3-flash-preview", "none", {"thinkingLevel": "MINIMAL"}),
        ("gemini-2.5-flash", "low", {"includeThoughts": True, "thinkingBudget": 1024}),
        ("gemini-2.5-flash", "none", {"thinkingBudget": 0}),
        ("gemini-2.5-pro", "none", {"thinkingBudget": 128}),
        ("gemini-2.0-flash", "high", None),
    ],
)
def test_each_generation_is_told_to_think_in_its_own_way(app, google, model, effort, config):
    script(google, {"text": "Hi"})
    chat(app, model=model, reasoning_effort=effort)
    assert sent(google).get("generationConfig", {}).get("thinkingConfig") == config


def test_turns_alternate_and_results_go_together_in_the_order_of_their_calls(app, google):
    script(google, {"text": "Hi"})
    chat(app, [*HELLO, *HELLO, calling("a", "b"), result("b", "second"), result("a", "first")], tools=TOOLS)
    question, _, results = sent(google)["contents"]
    assert question == {"role": "user", "parts": [{"text": "Hello"}] * 2}
    assert [part["functionResponse"]["response"]["output"] for part in results["parts"]] == ["first", "second"]

    chat(app, [{"role": "system", "content": "Greet."}])
    body = sent(google)
    assert (body["systemInstruction"], body["contents"][0]["role"]) == ({"parts": [{"text": "Greet."}]}, "user")


@both_ways
@pytest.mark.parametrize("word", ["MALFORMED_FUNCTION_CALL", "A_NEW_REASON"])
def test_an_empty_reply_with_a_bad_reason_is_asked_for_again_and_then_an_error(app, google, word, stream):
    script(google, finish=word)
    before = len(google.received("*enerateContent"))
    with pytest.raises(openai.InternalServerError, match=word) as raised:
        chat(app, stream=stream)
    assert (raised.value.code, len(google.received("*enerateContent")) - before) == ("bad_model_output", 2)


def test_a_blocked_prompt_is_filtered(app, google):
    google.on("*:generateContent", {"promptFeedback": {"blockReason": "SAFETY"}})
    assert chat(app).choices[0].finish_reason == "content_filter"


@pytest.mark.parametrize(
    ("last", "words"), [(b"", "incomplete"), ({"error": {"code": 500, "message": "Oops"}}, "Oops")]
)
def test_a_stream_without_a_finish_reason_fails(app, google, last, words):
    google.on("*:streamGenerateContent", sse(frame({"text": "Hi"}), last))
    with pytest.raises(openai.APIError, match=words):
        chat(app, stream=True)


@both_ways
def test_unknown_fields_and_hosted_tools_survive_a_route_from_gemini_to_gemini(app, google, stream):
    code = {"executableCode": {"language": "PYTHON", "code": "1 + 1"}, "thoughtSignature": SIGNATURE}
    video = {"fileData": {"fileUri": "https://youtu.be/x", "mimeType": "video/mp4"}, "videoMetadata": {"fps": 1}}
    answer = {"functionResponse": {"name": "get_weather", "response": {"degrees": 19}, "novel": 1}}
    openapi = {"type": "OBJECT", "properties": {"a": {"type": "STRING", "nullable": True}}}
    thinking = {"includeThoughts": True, "thinkingBudget": -1, "novel": 2}
    request = {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [video, {"text": "Hello", "novel": 3}], "novel": 4},
            {"role": "model", "parts": [code, CALL | {"thoughtSignature": SIGNATURE}]},
            {"role": "user", "parts": [answer]},
        ],
        "tools": [
            {"googleSearch": {}},
            {"functionDeclarations": [{"name": "get_weather", "parameters": openapi, "novel": 5}]},
            {"novelTool": {}},
        ],
        "toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}, "includeServerSideToolInvocations": True},
        "generationConfig": {"responseMimeType": "application/json", "responseSchema": openapi},
        "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}],
        "cachedContent": "cachedContents/1",
    }
    request["generationConfig"]["thinkingConfig"] = thinking
    parts = [code, {"text": "{}", "thoughtSignature": SIGNATURE, "novel": 6}]
    grounding = {"webSearchQueries": ["weather"]}
    script(google, *parts, finish="RECITATION", groundingMetadata=grounding)

    reply = app.http.post(f"/v1/models/{MODEL}:{'streamG' if stream else 'g'}enerateContent", json=request)
    assert google.last.json == request
    frames = reply.json() if stream else [reply.json()]
    candidates = [each["candidates"][0] for each in frames]
    assert [part for each in candidates for part in each["content"]["parts"] if part != {"text": ""}] == parts
    assert (candidates[-1]["finishReason"], candidates[-1]["groundingMetadata"]) == ("RECITATION", grounding)
    assert frames[-1]["usageMetadata"] == USAGE


def test_a_signature_that_follows_streamed_text_returns_as_it_came(app, google):
    parts = [{"text": "Hi"}, {"text": "", "thoughtSignature": "c2ln"}]
    script(google, *parts)
    conversation = app.gemini.chats.create(model=MODEL)
    for _ in range(2):
        assert "".join(chunk.text for chunk in conversation.send_message_stream("Hello")) == "Hi"
    assert sent(google)["contents"][1] == {"role": "model", "parts": parts}


@both_ways
def test_token_probabilities(app, google, stream):
    tokens = [{"token": "Hi", "logProbability": -0.5}, {"token": "Yo", "logProbability": -2.0}]
    logprobs = {"chosenCandidates": tokens[:1], "topCandidates": [{"candidates": tokens}]}
    whole = frame({"text": "Hi"}, finishReason="STOP", logprobsResult=logprobs)
    google.on("*enerateContent", sse(whole) if stream else whole)
    body = {"contents": {"parts": {"text": "Hello"}}, "generationConfig": {"responseLogprobs": True, "logprobs": 2}}
    reply = app.http.post(f"/v1/models/{MODEL}:{'streamG' if stream else 'g'}enerateContent", json=body).json()
    assert (reply[0] if stream else reply)["candidates"][0]["logprobsResult"] == logprobs
    assert sent(google)["generationConfig"] == body["generationConfig"]


def test_the_delay_in_a_429_rests_the_target_and_reaches_the_client(app, google):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "600.5s"}
    google.on("*:generateContent", Reply({"error": {"code": 429, "message": "Quota", "details": [delay]}}, 429))
    reply = app.http.post("/v1/chat/completions", json={"model": "limited", "messages": HELLO})
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "601")

    script(google, {"text": "Hi"})
    reply = app.http.post("/v1/chat/completions", json={"model": "either", "messages": HELLO})
    assert reply.headers["x-tolka-target"] == f"google/{MODEL}"


def test_a_signature_that_gemini_no_longer_takes_gives_way_to_the_placeholder(app, google):
    refusal = Reply({"error": {"code": 400, "message": "Corrupted thought signature."}}, 400)
    google.on("*:generateContent", refusal, frame({"text": "Mild."}, finishReason="STOP"))
    answer = {"functionResponse": {"name": "get_weather", "response": {"output": "mild"}}}
    turns = [("user", {"text": "Hello"}), ("model", CALL | {"thoughtSignature": SIGNATURE}), ("user", answer)]
    contents = [{"role": role, "parts": [part]} for role, part in turns]
    reply = app.http.post(f"/v1/models/{MODEL}:generateContent", json={"contents": contents})
    assert (reply.status_code, "messages[].signature=dropped" in reply.headers["x-tolka-notes"]) == (200, True)
    assert sent(google)["contents"][1]["parts"][0]["thoughtSignature"] == "skip_thought_signature_validator"


def test_an_overflow_is_recognised(app, google):
    words = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."
    google.on("*:generateContent", Reply([{"error": {"code": 400, "message": words}}], 400))
    with pytest.raises(openai.BadRequestError, match="2000000 tokens > 1048576"):
        chat(app)


def test_the_key_travels_only_in_a_header_and_a_refusal_does_not_show_it(serve, upstream):
    error = {"code": 400, "message": f"API key {KEY} not valid.", "details": [{"reason": "API_KEY_INVALID"}]}
    upstream.on("*", Reply({"error": error}, 400))
    provider = {"type": "gemini", "base_url": upstream.url, "api_key": KEY}
    app = serve({"providers": {"google": provider}, "models": {"*": "google/*"}})
    reply = app.http.post("/v1/chat/completions", json={"model": MODEL, "messages": HELLO})
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "upstream_auth_failed")
    assert upstream.last.headers["x-goog-api-key"] == KEY
    assert KEY not in reply.text + app.log + "".join(request.raw_path for request in upstream.requests)


def test_the_model_name_stays_one_segment_of_the_path(app, google):
    script(google, {"text": "Hi"})
    chat(app, model="a/b?c#d:e")
    assert google.last.raw_path == "/v1beta/models/a%2Fb%3Fc%23d%3Ae:generateContent"


def test_models_are_listed_from_every_page(app):
    assert {model.id for model in app.openai.models.list()} - {"limited", "either", "other"} == {
        MODEL,
        "gemini-embedding-001",
    }


def test_tokens_are_counted_by_gemini(app, google):
    google.on("*:countTokens", {"totalTokens": 41})
    assert app.anthropic.messages.count_tokens(model=MODEL, system="Be brief.", messages=HELLO).input_tokens == 41
    whole = google.last.json["generateContentRequest"]
    assert (whole["model"], whole["systemInstruction"]) == (f"models/{MODEL}", {"parts": [{"text": "Be brief."}]})


def embed_numbers(request):
    texts = [each["content"]["parts"][0]["text"] for each in request.json["requests"]]
    return {"embeddings": [{"values": [int(text), 1]} for text in texts], "usageMetadata": {"promptTokenCount": 7}}


def test_embeddings_go_in_batches_of_a_hundred(app, google):
    google.on("*:batchEmbedContents", embed_numbers)
    reply = app.openai.embeddings.create(model="gemini-embedding-001", input=[*map(str, range(101))])
    assert [(each.index, each.embedding[0]) for each in reply.data] == [(n, n) for n in range(101)]
    assert [len(each.json["requests"]) for each in google.received("*:batchEmbedContents")[-2:]] == [100, 1]
    assert reply.usage.prompt_tokens == 14


def test_shortened_vectors_have_length_one(app, google):
    google.on("*:batchEmbedContents", embed_numbers)
    reply = app.openai.embeddings.create(model="gemini-embedding-001", input="3", dimensions=2)
    assert math.hypot(*reply.data[0].embedding) == pytest.approx(1)


def test_an_embedding_keeps_its_task_and_title(app, google):
    google.on("*:batchEmbedContents", embed_numbers)
    config = {"task_type": "FACT_VERIFICATION", "title": "Three", "output_dimensionality": 2}
    app.gemini.models.embed_content(model="gemini-embedding-001", contents="3", config=config)
    [item] = google.last.json["requests"]
    assert (item.pop("model"), item.pop("content")) == ("models/gemini-embedding-001", {"parts": [{"text": "3"}]})
    assert types.EmbedContentConfig(**item) == types.EmbedContentConfig(**config)


def test_digits_that_gemini_would_cut_are_refused_unless_that_is_asked_for(app, google):
    google.on("*:batchEmbedContents", embed_numbers)
    google.on("*:countTokens", lambda request: {"totalTokens": len(request.json["contents"][0]["parts"][0]["text"])})
    body = {"model": "gemini-embedding-001", "input": ["0" * 2048, "0" * 2049]}
    assert app.http.post("/v1/embeddings", json=body).json()["error"]["param"] == "input[1]"
    assert app.http.post("/v1/embeddings", json=body | {"truncate": True}).headers["x-tolka-notes"] == "input=changed"


def test_a_text_that_gemini_would_cut_is_refused(app, google):
    google.on("*:batchEmbedContents", embed_numbers)
    google.on("*:countTokens", {"totalTokens": 3000})
    with pytest.raises(openai.BadRequestError, match=r"input\[1\]"):
        app.openai.embeddings.create(model="gemini-embedding-001", input=["1", "word " * 3000])
