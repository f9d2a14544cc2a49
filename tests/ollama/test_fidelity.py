"""What an Ollama client's request becomes on its way to an Ollama."""

import json

import pytest

from tests.rig.fake_ollama import call, done, say
from tests.rig.puppet import WEATHER

HELLO = [{"role": "user", "content": "Hi"}]
KEYS = [{"name": "boss", "key": "test-key", "admin": True}, {"name": "guest", "key": "guest-key"}]


@pytest.fixture(scope="module")
def shared_host(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture
def host(shared_host):
    shared_host.chat(say("Hello"), done())
    return shared_host


@pytest.fixture(scope="module")
def app(shared_host, serve_module, config):
    routes = {
        "mock": "fake/echo",
        "tuned": {"targets": "local/fake", "options": {"keep_alive": "1h", "num_thread": 4}},
        "strict": {"targets": "local/fake", "strict": True},
    }
    return serve_module(config(shared_host, routes, {"keys": KEYS}, max_context=16384))


def post(client, model="fake", **fields):
    return client.http.post("/api/chat", json={"model": model, "messages": HELLO, "stream": False, **fields})


def test_a_request_and_its_reply_arrive_whole_with_their_unknown_fields(app, host):
    calls = [{"id": "call_a", "function": {"name": "get_weather", "arguments": {"n": 2**53 + 1}, "new": 1}, "new": 2}]
    body = {
        "model": "fake",
        "stream": False,
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "control", "content": "thinking"},
            {"role": "user", "content": "Hi", "new": [3]},
            {"role": "assistant", "content": "", "thinking": "Hm", "tool_calls": calls},
            {"role": "tool", "content": "mild", "tool_name": "get_weather", "tool_call_id": "call_a"},
        ],
        "tools": [WEATHER | {"new": 4}],
        "think": "high",
        "keep_alive": "10m",
        "options": {"temperature": 0, "seed": -1, "num_predict": -1, "num_gpu": 0, "stop": ["x"], "mirostat": 2},
        "new": {"a": None},
    }
    host.chat(say("Hello"), done(remote_model="far", new=[5]))
    reply = app.http.post("/api/chat", json=body)
    assert host.last.json == body | {"truncate": False, "shift": False}
    assert (reply.json()["remote_model"], reply.json()["new"]) == ("far", [5])
    # The number is sent exactly, but Ollama will round it.
    assert reply.headers["x-tolka-notes"] == "messages[].tool_calls[].arguments=changed"


def test_another_provider_notes_the_options_that_it_lacks(app):
    reply = post(app, "mock", keep_alive="5m", options={"num_gpu": 1, "seed": -1})
    assert reply.headers["x-tolka-notes"] == "options.num_gpu=dropped"


def test_truncation_cannot_be_turned_on(app, host):
    reply = post(app, truncate=True, shift=True)
    assert (host.last.json["truncate"], host.last.json["shift"]) == (False, False)
    assert reply.headers["x-tolka-notes"] == "truncate=dropped, shift=dropped"
    assert [post(app, "strict", truncate=True).status_code, post(app, Truncate=True).status_code] == [400, 400]


def test_a_callers_window_is_a_minimum_within_the_cap(app, host):
    host.add_model("own")
    sent = []
    for size in 5000, 6000, 2048, 10**6:
        reply = post(app, "own", options={"num_ctx": size})
        sent.append((host.last.json["options"]["num_ctx"], reply.headers.get("x-tolka-notes")))
        host.loaded["own"] = sent[-1][0]
    assert sent == [(8192, None), (8192, None), (8192, None), (16384, "options.num_ctx=changed")]


@pytest.mark.parametrize(
    ("path", "work"),
    [
        ("/api/chat", {"messages": HELLO}),
        ("/api/generate", {"prompt": "Hi"}),
        ("/api/generate", {}),
        ("/api/embed", {"input": "Hi", "model": "fake-embed"}),
    ],
)
def test_only_an_admin_changes_how_a_model_is_loaded(app, host, path, work):
    body = {"model": "fake", "keep_alive": -1, "options": {"num_thread": 1, "num_keep": 9}, **work}
    app.http.post(path, json=body)
    assert (host.last.json["keep_alive"], host.last.json["options"]) == (-1, body["options"])
    reply = app.clients("guest-key").http.post(path, json=body)
    assert ("keep_alive" in host.last.json, host.last.json["options"]) == (False, {"num_keep": 9})
    assert reply.headers["x-tolka-notes"] == "keep_alive=dropped, options.num_thread=dropped"


def test_the_operators_values_hold_for_other_callers(app, host):
    guest = app.clients("guest-key")
    reply = post(guest, "tuned", keep_alive=0, options={"num_thread": 4})
    assert (host.last.json["keep_alive"], host.last.json["options"]) == ("1h", {"num_thread": 4})
    assert reply.headers["x-tolka-notes"] == "keep_alive=dropped"
    assert post(guest, messages=[], keep_alive="0s").status_code == 403


def test_results_without_ids_are_paired_by_name_the_same_way_on_every_turn(app, host):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("a", "b", "a")]
    results = [{"role": "tool", "content": "", "tool_name": "b"}, *[{"role": "tool", "content": ""}] * 2]
    history = [*HELLO, {"role": "assistant", "tool_calls": calls}, *results]
    post(app, messages=history)
    first = host.last.json["messages"]
    ids = [each["id"] for each in first[1]["tool_calls"]]
    assert [message["tool_call_id"] for message in first[2:]] == [ids[1], ids[0], ids[2]]
    post(app, messages=history * 2)
    assert (host.last.json["messages"][:5], len(set(ids))) == (first, 3)


def test_a_stream_is_the_default_and_numbers_its_calls(app, host):
    host.chat(call("get_weather", city="Oslo"), call("get_weather", 1, city="Rome"), done())
    reply = app.http.post("/api/chat", json={"model": "fake", "messages": HELLO, "tools": [WEATHER]})
    *lines, last = map(json.loads, reply.content.splitlines())
    assert reply.headers["content-type"] == "application/x-ndjson"
    assert [line["message"]["tool_calls"] for line in lines] == [
        call("get_weather", index, city=city)["message"]["tool_calls"] for index, city in enumerate(["Oslo", "Rome"])
    ]
    assert last["done_reason"] == "stop"


@pytest.mark.parametrize("ending", [[{"error": "the runner died"}], []])
def test_a_broken_stream_ends_with_an_error_and_is_never_done(app, host, ending):
    host.chat(say("Hel"), *ending)
    lines = [*map(json.loads, post(app, stream=True).content.splitlines())]
    assert (lines[0]["message"]["content"], type(lines[-1]["error"])) == ("Hel", str)
    assert not any(line.get("done") for line in lines)


def test_a_silent_stream_gets_heartbeats_that_the_client_reads(fake_ollama, serve, config):
    fake_ollama.chat(0.5, say("Hello"), done())
    app = serve(config(fake_ollama, more={"server": {"heartbeat_seconds": 0.1}}))
    pieces = [line.message.content for line in app.ollama.chat("fake", HELLO, stream=True)]
    assert (pieces[0], "".join(pieces)) == ("", "Hello")


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"model": "absent"}, 404, "absent"),
        ({"keep_alive": "300"}, 400, "keep_alive"),
        ({"format": "yaml"}, 400, "format"),
        ({"options": {"stop": "x"}}, 400, "options.stop"),
        ({"options": {"num_ctx": 1e300}}, 400, "options.num_ctx"),
        ({"messages": [{"role": "user", "content": ["Hi"]}]}, 400, "messages[0].content"),
        (
            {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}]},
            400,
            "arguments",
        ),
        ({"_debug_render_only": True}, 400, "_debug_render_only"),
    ],
)
def test_an_error_is_a_text_that_names_its_cause(app, fields, status, named):
    reply = post(app, **fields)
    assert (reply.status_code, named in reply.json()["error"]) == (status, True)


def test_only_the_greeting_and_the_version_need_no_key(app):
    stranger = app.clients("wrong").http
    assert (stranger.head("/").status_code, stranger.get("/").text) == (200, "Ollama is running")
    assert stranger.get("/api/version").json() == {"version": "0.24.0"}
    refusal = stranger.get("/api/tags")
    assert (refusal.status_code, type(refusal.json()["error"])) == (401, str)
