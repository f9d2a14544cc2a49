"""What counts as a host's being up, and as a route's being ready."""

import threading

from tests.rig.upstream import STALL, Reply
from tests.rig.waiting import eventually
from tests.routing.asking import chat, fleet, openings, ready, with_spare

ANSWER = {"choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}]}
REFUSAL = Reply({"error": {"message": "not allowed"}}, 401)


def cloud(upstream):
    provider = {"type": "openai", "flavor": "compatible", "base_url": upstream.url}
    return {"providers": {"local": provider}, "models": {"fake": "local/fake"}}


def test_a_key_that_may_not_list_is_wrong_only_once_a_request_is_refused_too(serve, upstream):
    upstream.on("/models", REFUSAL)
    upstream.on("/chat/completions", ANSWER, REFUSAL, ANSWER)
    app = serve(with_spare(cloud(upstream)))
    assert app.http.get("/ready").json()["status"] == "ready"
    assert chat(app, "either").headers["x-tolka-target"] == "local/fake"
    assert chat(app).status_code == 502
    assert app.http.get("/ready").status_code == 503
    assert chat(app).is_success and app.http.get("/ready").is_success


def test_a_probe_that_fails_does_not_outweigh_a_later_answer(serve, upstream, threads):
    asked, go_on = threading.Event(), threading.Event()
    upstream.on("/chat/completions", ANSWER)
    upstream.on("/models", {"data": []})
    app = serve(cloud(upstream))
    eventually(lambda: "Models" in app.log)
    upstream.on("/models", lambda _: asked.set() or (go_on.wait(20) and Reply({}, 500)))
    readiness = threads.submit(app.http.get, "/ready")
    assert asked.wait(20) and chat(app).is_success
    go_on.set()
    assert readiness.result().is_success


def test_an_estimate_of_tokens_does_not_bring_a_host_back(serve, upstream):
    app = serve(cloud(upstream))
    upstream.stop()
    assert chat(app).status_code == 502
    app.anthropic.messages.count_tokens(model="fake", messages=[{"role": "user", "content": "hi"}])
    assert app.http.get("/ready").status_code == 503


def test_a_route_whose_model_is_not_pulled_is_not_ready(serve, fake_ollama):
    app = serve(fleet(fake_ollama) | {"models": {"a": "local/library/Fake", "b": "local/absent"}})
    assert ready(app).http.get("/ready").json() == {"status": "degraded", "routes": 2, "routes_ready": 1}


def test_a_host_with_no_models_is_not_asked_for_one(serve, start_fake_ollama):
    empty, full = start_fake_ollama(), start_fake_ollama()
    empty.models.clear()
    app = ready(serve(fleet(empty, full)))
    assert app.openai.models.retrieve("fake").id == "fake"


def test_a_host_that_hangs_gets_nothing_until_it_answers_a_probe(serve, start_fake_ollama):
    hung, well = start_fake_ollama(), start_fake_ollama()
    hung.on("/api/tags", STALL)
    app = serve(fleet(hung, well))
    eventually(lambda: "did not answer" in app.log)
    asked = len(hung.received("/api/tags"))
    eventually(lambda: len(hung.received("/api/tags")) > asked)
    probe = hung.received("/api/tags")[-1]
    while not probe.disconnected.wait(0.2):
        assert chat(app, opening=str(len(well.requests))).is_success
    assert not openings(hung)


def test_names_that_callers_make_up_are_not_counted_as_loaded(serve, start_upstream):
    hosts = start_upstream(), start_upstream()
    provider = {"type": "openai", "base_url": [host.url for host in hosts]}
    app = ready(serve({"providers": {"local": provider}, "models": {"*": "local/*"}}))
    assert chat(app, "made-up").status_code == 404
    gauges = [line for line in app.http.get("/metrics").text.splitlines() if line.startswith("tolka_host_loaded")]
    assert [line.split()[-1] for line in gauges] == ["0.0", "0.0"]


def test_a_list_neither_asks_nor_names_the_providers_of_other_keys(serve, free_port):
    config = with_spare(cloud(free_port()))
    config["models"]["own"] = "spare/echo"
    app = serve(config | {"keys": [{"name": "a", "key": "test-key", "models": ["own"]}]})
    listing = app.http.get("/v1/models")
    assert [model["id"] for model in listing.json()["data"]] == ["own"] and "x-tolka-notes" not in listing.headers
