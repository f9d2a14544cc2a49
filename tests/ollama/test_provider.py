"""What a real Ollama cannot be made to do, and what is sent to one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.upstream import Reply
from tests.rig.waiting import eventually
from tolka.config import ConfigError, load

NO_MEMORY = Reply({"error": "model requires more system memory (9.0 GiB) than is available (4.0 GiB)"}, 500)
OVERFLOW = Reply({"error": "the input length exceeds the context length"}, 400)


def ask(app, size=2, model="fake", **options):
    body = {"model": model, "messages": [{"role": "user", "content": "x" * size}]}
    return app.http.post("/v1/chat/completions", json=body, **options)


def sizes(host):
    return [request.json["options"].get("num_ctx") for request in host.received("/api/chat")]


def with_memory_for(host, most):
    """Makes the fake load as Ollama does, and count a token for every three bytes."""
    answer = host.script(say("ok"), done())

    def chat(request):
        size = request.json["options"].get("num_ctx", 4096)
        host.loaded = {} if size > most else {"fake": size}
        if size > most:
            return NO_MEMORY
        return OVERFLOW if len(request.json["messages"][0]["content"]) > 3 * size else answer(request)

    host.on("/api/chat", chat)


def test_a_size_that_ran_out_of_memory_is_never_tried_again(fake_ollama, serve, config):
    with_memory_for(fake_ollama, 10000)
    app = serve(config(fake_ollama))
    assert ask(app, 23000).status_code == 200
    refusal = ask(app, 40000).json()["error"]
    assert (refusal["code"], "ran out of memory" in refusal["message"]) == ("context_length_exceeded", True)
    assert sizes(fake_ollama) == [16384, 8192, 8192]
    assert app.http.get("/v1/models/fake").json()["context_length"] == 8192


def test_a_model_that_fits_at_no_size_loses_no_window(fake_ollama, serve, config):
    with_memory_for(fake_ollama, 0)
    app = serve(config(fake_ollama))
    assert ask(app, 40000).json()["error"]["code"] == "out_of_memory"
    with_memory_for(fake_ollama, 99999)
    assert ask(app, 40000).status_code == 200


def test_replicas_share_a_window_and_its_limit(fake_ollama, valkey, serve, config):
    with_memory_for(fake_ollama, 10000)
    # As while the model is still loading.
    fake_ollama.on("/api/ps", {"models": []})
    shared = config(fake_ollama, more={"state": valkey().url})
    first, second = serve(shared), serve(shared)
    for app, size in (first, 23000), (second, 2), (second, 23000):
        assert ask(app, size).status_code == 200
    assert sizes(fake_ollama) == [16384, 8192, 8192, 8192]


@pytest.mark.parametrize(
    ("status", "words", "counts"),
    [
        (400, "the input length exceeds the context length", "> 4096 maximum"),
        (400, '{"error":{"message":"request (9001 tokens) exceeds the available context size (4096 tokens)"}}', "9001"),
        (500, "template: no user query found in messages", "> 4096 maximum"),
    ],
)
def test_each_wording_of_overflow_becomes_the_one_that_agents_know(fake_ollama, serve, config, status, words, counts):
    fake_ollama.on("/api/chat", Reply({"error": words}, status))
    reply = ask(serve(config(fake_ollama, max_context=4096)))
    error = reply.json()["error"]
    assert (reply.status_code, error["code"]) == (400, "context_length_exceeded")
    assert error["message"].startswith("prompt is too long: ")
    assert counts in error["message"]


def test_growth_ends_at_the_cap_even_if_the_model_never_stays_loaded(fake_ollama, serve, config):
    fake_ollama.on("/api/chat", OVERFLOW)
    assert ask(serve(config(fake_ollama, max_context=20000))).status_code == 400
    assert sizes(fake_ollama) == [None, 8192, 16384, 20000]


def test_a_modelfile_window_is_a_minimum_and_does_not_shrink_a_shared_one(fake_ollama, serve, config):
    fake_ollama.add_model("small", weights="fake", num_ctx=2048)
    fake_ollama.add_model("large", num_ctx=50000, context_length=131072)
    with_memory_for(fake_ollama, 99999)
    app = serve(config(fake_ollama))
    for model in "fake", "small", "large":
        ask(app, model=model)
    assert sizes(fake_ollama) == [None, 4096, 50000]


def test_a_server_that_would_cut_prompts_is_refused(fake_ollama, serve, config):
    fake_ollama.version = "0.12.5"
    error = ask(serve(config(fake_ollama))).json()["error"]
    assert (error["code"], "0.12.6" in error["message"], sizes(fake_ollama)) == ("ollama_too_old", True, [])


@pytest.mark.parametrize(("settings", "sent"), [({}, None), ({"api_key": "configured"}, "Bearer configured")])
def test_the_key_in_the_environment_is_never_sent(fake_ollama, serve, config, settings, sent):
    app = serve(config(fake_ollama, **settings), env={"OLLAMA_API_KEY": "from-the-environment"})
    app.http.get("/v1/models")
    ask(app)
    assert {"/api/tags", "/api/show", "/api/ps", "/api/chat"} <= {request.path for request in fake_ollama.requests}
    assert {request.headers.get("authorization") for request in fake_ollama.requests} == {sent}


def test_discovery_follows_no_redirect(upstream, fake_ollama, serve, config):
    upstream.on("*", lambda request: Reply({}, 307, headers={"location": fake_ollama.url + request.path}))
    reply = ask(serve(config(upstream)))
    assert (reply.status_code, "redirect" in reply.text, fake_ollama.requests) == (502, True, [])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"num_context": 1}, "Did you mean `num_ctx`"),
        ({"num_ctx": "large"}, "expected a number"),
        ({"num_ctx": 0}, "above 0"),
        ({"temperature": True}, "expected a number"),
        ({"stop": "END"}, "list"),
        ({"keep_alive": "5 minutes"}, "with its unit"),
    ],
)
def test_a_routes_options_are_checked_at_start(config, upstream, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load(config(upstream, {"m": {"targets": "local/m", "options": options}}))


def test_options_can_come_from_the_environment(fake_ollama, serve, config):
    options = {"num_ctx": "${WINDOW}", "keep_alive": "${KEEP}", "stop": ["${WINDOW}"]}
    routes = {"m": {"targets": "local/fake", "options": options}}
    ask(serve(config(fake_ollama, routes), env={"WINDOW": "6000", "KEEP": "-1"}), model="m")
    sent = fake_ollama.last.json
    assert (sent["options"], sent["keep_alive"]) == ({"num_ctx": 6000, "stop": ["6000"]}, -1)


def test_growth_waits_for_requests_under_way_and_a_caller_who_leaves_blocks_nobody(fake_ollama, serve, config):
    release = threading.Event()
    fake_ollama.loaded = {"fake": 4096}
    fake_ollama.on("/api/chat", fake_ollama.script(release, done()), fake_ollama.script(say("ok"), done()))
    app = serve(config(fake_ollama))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, app)
        try:
            eventually(lambda: sizes(fake_ollama))
            with pytest.raises(httpx.ReadTimeout):
                ask(app, 20000, timeout=0.5)
            assert ask(app).status_code == 200
        finally:
            release.set()
        assert slow.result().status_code == 200
    ask(app, 20000)
    assert sizes(fake_ollama) == [4096, 4096, 8192]
