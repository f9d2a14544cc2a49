"""Clients of the Responses API, served by a fake Ollama that shows the exact request."""

import base64
import io
import json

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.responses.wire import PATCH, TRAVEL, WEATHER, check_response, create, events_of, replay
from tests.rig.fake_ollama import call, done, say
from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_responses.create import Create
from tolka_codecs.model import Seal, Text, ToolCall
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.stream.sequencer import Sequencer

HI = {"role": "user", "content": "Hi"}


@pytest.fixture(scope="module")
def app(serve_module, fake):
    providers = {"local": {"type": "ollama", "base_url": fake.url}}
    models = {"exact": {"targets": "local/fake", "strict": True}, "*": "local/*"}
    return serve_module({"server": {"heartbeat_seconds": 0.2}, "providers": providers, "models": models})


def test_each_item_is_announced_filled_and_closed(app, fake):
    fake.chat(say(thinking="Hm"), say(thinking="m."), say("On"), say(" 100%"), call("get_weather", city="Oslo"), done())
    reply = app.http.post("/v1/responses", json={"model": "fake", "input": "Hi", "tools": [WEATHER], "stream": True})
    events = events_of(reply.text)
    kinds = [event["type"].removeprefix("response.") for event in events if event["type"] != "response.in_progress"]
    assert " ".join(kinds) == (
        "created output_item.added reasoning_summary_part.added reasoning_summary_text.delta "
        "reasoning_summary_text.delta reasoning_summary_text.done reasoning_summary_part.done output_item.done "
        "output_item.added content_part.added output_text.delta output_text.delta output_text.done content_part.done "
        "output_item.done output_item.added function_call_arguments.delta function_call_arguments.done "
        "output_item.done completed"
    )
    response = replay(events)
    thought, message, called = response["output"]
    assert (thought["summary"][0]["text"], message["content"][0]["text"]) == ("Hmm.", "On 100%")
    assert (called["name"], json.loads(called["arguments"])) == ("get_weather", {"city": "Oslo"})
    assert (
        response["usage"]["total_tokens"] == response["usage"]["input_tokens"] + response["usage"]["output_tokens"] > 0
    )


def test_settings_reach_the_model_and_are_repeated(app, fake, stream):
    fake.chat(say("ok"), done())
    settings = {"instructions": "Be brief.", "temperature": 0, "max_output_tokens": 9, "metadata": {"run": "7"}}
    response = create(app, stream, model="fake", input="Hi", reasoning={"effort": "none"}, **settings)
    assert response.items() >= settings.items() and response["model"] == "fake"
    sent = fake.last.json
    assert sent["messages"] == [{"role": "system", "content": "Be brief."}, HI]
    assert (sent["think"], sent["options"]["temperature"], sent["options"]["num_predict"]) == (False, 0, 9)
    assert "top_p" not in sent["options"]


def test_a_body_laid_out_in_lines_does_not_break_the_frames(app, fake):
    fake.chat(say("ok"), done())
    body = {"model": "fake", "input": [HI], "tools": [WEATHER, TRAVEL, {"type": "function", "name": "bare"}]}
    laid_out = json.dumps(body | {"stream": True}, indent=2).replace("\n", "\r\n")
    assert replay(events_of(app.http.post("/v1/responses", content=laid_out).text))["tools"][:2] == [WEATHER, TRAVEL]


@pytest.mark.parametrize("as_item", [False, True], ids=["tools", "additional_tools"])
def test_namespaced_and_custom_tools_return_in_their_own_shapes(app, fake, stream, as_item):
    patch = '*** Begin "é"\n\\ 😀'
    fake.chat(call("travel__get_weather", city="Oslo"), call("travel__apply_patch", 1, input=patch), done())
    item = {"type": "additional_tools", "role": "developer", "tools": [TRAVEL]}
    asked = {"input": [item, HI]} if as_item else {"input": [HI], "tools": [TRAVEL]}
    weather, edit = create(app, stream, model="fake", **asked)["output"]
    assert (weather["type"], weather["namespace"], weather["name"]) == ("function_call", "travel", "get_weather")
    assert (edit["type"], edit["namespace"], edit["name"]) == ("custom_tool_call", "travel", "apply_patch")
    assert edit["input"] == patch
    first, second = (tool["function"] for tool in fake.last.json["tools"])
    assert "For planning trips." in first["description"] and "start: /.+/" in second["description"]

    outputs = [
        {"type": "function_call_output", "call_id": weather["call_id"], "output": "Rain"},
        {"type": "custom_tool_call_output", "call_id": edit["call_id"], "output": "Done"},
    ]
    create(app, stream, model="fake", **asked | {"input": [*asked["input"], weather, edit, *outputs]})
    _, turn, *results = fake.last.json["messages"]
    assert [made["function"]["arguments"] for made in turn["tool_calls"]] == [{"city": "Oslo"}, {"input": patch}]
    assert [result["tool_name"] for result in results] == ["travel__get_weather", "travel__apply_patch"]


def test_a_flattened_name_does_not_take_another_tool_s(app, fake):
    fake.chat(call("travel__get_weather", city="A"), call("travel__get_weather_0", 1, city="B"), done())
    output = create(app, model="fake", input="Hi", tools=[TRAVEL, WEATHER | {"name": "travel__get_weather"}])["output"]
    assert [(made.get("namespace"), made["name"]) for made in output] == [
        (None, "travel__get_weather"),
        ("travel", "get_weather"),
    ]


def encode(body, feed):
    exchange, out = Create(HttpRequest("", json.dumps(body).encode())), Sequencer("1")
    feed(out)
    out.end()
    return events_of(exchange.stream(ReplyContext("1", 0, "m")).encode(out.take()).decode())


@given(st.text(), st.booleans(), st.integers(1, 9), st.sampled_from(["input", "patch"]))
def test_a_custom_tool_s_input_streams_however_its_json_is_cut(text, ascii_only, size, parameter):
    arguments = json.dumps({parameter: text}, ensure_ascii=ascii_only)

    def feed(out):
        out.call(0, ToolCall("c", "apply_patch", ""))
        for start in range(0, len(arguments), size):
            out.arguments(0, arguments[start : start + size])

    assert replay(encode({"model": "m", "input": "Hi", "tools": [PATCH]}, feed))["output"][0]["input"] == text


def test_seals_of_reasoning_text_and_calls_come_back_to_their_parts():
    seals = [Seal("elsewhere", data) for data in ("thought", "text", "early", "late")]

    def feed(out):
        out.reasoning("Hm")
        out.close(seal=seals[0])
        out.whole(Text("So", seal=seals[1]))
        out.whole(ToolCall("a", "get_weather", "{}", seal=seals[2]))
        out.call(0, ToolCall("b", "get_weather", "{}"))
        out.close(seal=seals[3])

    body = {"model": "m", "input": [HI]}
    assert not Create(HttpRequest("", json.dumps(body).encode())).request.keeps_seals
    body["input"] += replay(encode(body, feed))["output"]
    request = Create(HttpRequest("", json.dumps(body).encode())).request
    assert [part.seal for part in request.messages[1].parts] == seals and request.keeps_seals


def test_neighbouring_texts_share_one_message():
    events = encode({"model": "m", "input": "Hi"}, lambda out: [out.whole(Text(text)) for text in ("One, ", "two")])
    [message] = replay(events)["output"]
    assert [block["text"] for block in message["content"]] == ["One, ", "two"]


def test_an_image_in_a_tool_s_output_reaches_the_model(app, fake):
    file = io.BytesIO()
    Image.new("RGB", (40, 40)).save(file, "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    fake.chat(say("Black."), done())
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{data}", "detail": "auto"}
    history = [
        {"type": "function_call", "call_id": "c", "name": "get_weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": [image]},
    ]
    create(app, model="eyes", input=[HI, *history], tools=[WEATHER])
    assert fake.last.json["messages"][-1]["images"] == [data]


def test_a_reply_cut_by_the_limit_is_incomplete(app, fake, stream):
    fake.chat(say("One"), done("length"))
    response = create(app, stream, model="fake", input="Count", max_output_tokens=1)
    assert (response["status"], response["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
    assert response["output"][0]["status"] == "incomplete"


def test_a_broken_stream_ends_as_failed_and_the_sdk_raises(app, fake):
    fake.chat(say("Half"), 0.05, {"error": "runner died"})
    events = events_of(app.http.post("/v1/responses", json={"model": "fake", "input": "Hi", "stream": True}).text)
    failed = check_response(events[-1]["response"])
    assert (events[-1]["type"], failed["status"], failed["error"]["code"]) == (
        "response.failed",
        "failed",
        "server_error",
    )
    with pytest.raises(openai.APIError, match="runner died"):
        list(app.openai.responses.create(model="fake", input="Hi", stream=True))


def test_silence_is_filled_with_real_events(app, fake):
    fake.chat(1.5, say("Late"), done())
    events = events_of(app.http.post("/v1/responses", json={"model": "fake", "input": "Hi", "stream": True}).text)
    assert events[2]["type"] == "response.in_progress"
    assert replay(events)["output"][0]["content"][0]["text"] == "Late"


def test_a_hosted_tool_is_dropped_with_a_note_unless_it_is_forced_or_the_route_is_strict(app, fake):
    fake.chat(say("ok"), done())
    body = {"model": "fake", "input": "Hi", "tools": [{"type": "web_search"}]}
    assert "tools[].web_search=dropped" in app.http.post("/v1/responses", json=body).headers["x-tolka-notes"]
    for change in ({"tool_choice": {"type": "web_search"}}, {"model": "exact"}):
        assert app.http.post("/v1/responses", json=body | change).status_code == 400


def test_replayed_output_is_no_loss_on_a_strict_route(app, fake):
    fake.chat(say(thinking="Hm"), say("Hello"), done())
    body = {"model": "exact", "include": ["reasoning.encrypted_content"], "store": False}
    output = create(app, input=[HI], **body)["output"]
    create(app, input=[HI, *output, HI], **body)
    assert fake.last.json["messages"][1] == {"role": "assistant", "thinking": "Hm", "content": "Hello"}


@pytest.mark.parametrize(
    ("change", "param"),
    [
        ({"input": []}, "input"),
        ({"input": [HI, {"role": "robot", "content": "x"}]}, "input[1].role"),
        ({"input": [HI, 7]}, "input[1]"),
        ({"input": [{"type": "function_call", "name": "f", "arguments": "{}"}]}, "input[0].call_id"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "input[0].content[].image_url"),
        ({"input": [HI, {"type": "compaction", "encrypted_content": "x"}]}, "messages[].content[].compaction"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools[0].name"),
        ({"text": {"format": {"type": "json_schema", "name": "x"}}}, "text.format.schema"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
    ],
)
def test_a_bad_request_names_its_field(app, change, param):
    reply = app.http.post("/v1/responses", json={"model": "fake", "input": "Hi"} | change)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


@pytest.mark.parametrize(
    "text", [b'"\xff"', b'"\\ud800"', b"[" * 300 + b"]" * 300, b"[" * 50000 + b"]" * 50000], ids=len
)
@pytest.mark.parametrize(
    "field",
    [
        b'"input":[{"role":"user","content":"x","more":%b}]',
        b'"input":[{"type":"novel","more":%b}]',
        b'"input":[{"type":"reasoning","id":"r","summary":[{"text":"x","more":%b}]}]',
        b'"input":[{"type":"additional_tools","tools":[],"more":%b},{"role":"user","content":"x"}]',
        b'"input":"x","tools":[{"type":"novel","more":%b}]',
    ],
)
def test_unreadable_or_too_deep_json_inside_an_item_is_a_400(app, field, text):
    reply = app.http.post("/v1/responses", content=b'{"model":"fake",%b}' % (field % text))
    assert (reply.status_code, reply.json()["error"]["code"]) in ((400, "invalid_json"), (400, "invalid_value"))


def test_a_websocket_attempt_gets_426(app):
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    assert app.http.get("/v1/responses", headers=headers).status_code == 426


def test_input_tokens_are_estimated_where_the_provider_has_no_counter(app):
    short, long = (app.openai.responses.input_tokens.count(model="fake", input="word " * n) for n in (1, 500))
    assert 0 < short.input_tokens < 500 < long.input_tokens
