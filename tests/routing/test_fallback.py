"""Retries and fallback along a route's targets."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.upstream import STALL, Reply, ndjson
from tests.rig.waiting import eventually
from tests.routing.asking import chat, fleet, last_event, openings, with_spare


@pytest.fixture(scope="module")
def app(serve_module):
    return serve_module("""
        server: {heartbeat_seconds: 0.2}
        providers:
          good: {type: mock}
          also: {type: mock}
          broken: {type: mock, fail: {status: 500}, profile: {logprobs: true}}
          picky: {type: mock, fail: {status: 400}}
          limited: {type: mock, fail: {status: 429, retry_after: 30}}
          cut-early: {type: mock, fail: {cut_after: 0}}
          cut-late: {type: mock, fail: {cut_after: 1}}
          stalls: {type: mock, fail: {stall_after: 0}, first_token_seconds: 1}
          blind: {type: mock, profile: {vision: false, logprobs: false}}
          able: {type: mock, profile: {logprobs: true}}
        models:
          broken-then-good: [broken/echo, good/echo]
          picky-then-good: [picky/echo, good/echo]
          limited: limited/echo
          early-then-good: [cut-early/echo, good/echo]
          late-then-good: [cut-late/echo, good/echo]
          stalls-then-good: [stalls/echo, good/echo]
          blind-then-able: [blind/echo, able/echo]
          broken-then-blind: [broken/echo, blind/echo]
          split: [{target: good/echo, weight: 3}, {target: also/echo, weight: 1}, able/echo]
          mixed: [good/one, also/other]
          copies: [broken/one, also/one]
          vouched: {targets: [broken/one, also/other], same_model: true}
          "a*": good/short-*
          "ab*": good/long-*
          abc: good/exact
    """)


def target(response):
    return response.raise_for_status().headers["x-tolka-target"]


def test_an_exact_name_beats_a_pattern_and_a_longer_pattern_a_shorter(app):
    expected = {"abc": "exact", "abc:latest": "exact", "abd": "long-d", "axe": "short-xe"}
    assert {name: target(chat(app, name)).removeprefix("good/") for name in expected} == expected
    assert chat(app, "good/echo").status_code == 404


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["broken-then-good", "early-then-good"])
def test_a_failure_before_content_falls_back(app, route, stream):
    assert target(chat(app, route, stream=stream)) == "good/echo"


def test_after_content_a_failure_is_an_error_unless_nothing_went_out(app):
    assert target(chat(app, "late-then-good", "one two")) == "good/echo"
    streamed = chat(app, "late-then-good", "one two", stream=True)
    assert (target(streamed), last_event(streamed)["error"]["code"]) == ("cut-late/echo", "upstream_truncated")


def test_a_target_that_changes_after_a_heartbeat_is_named_in_the_last_event(app):
    streamed = chat(app, "stalls-then-good", stream=True)
    assert (target(streamed), last_event(streamed)["x_tolka"]) == ("stalls/echo", {"target": "good/echo"})


def test_heartbeats_do_not_put_off_a_time_out(serve):
    app = serve("""
        server: {heartbeat_seconds: 0.01}
        providers:
          good: {type: mock}
          stalls: {type: mock, fail: {stall_after: 0}, first_token_seconds: 1, idle_seconds: 20}
        models:
          m: [stalls/echo, good/echo]
    """)
    with ThreadPoolExecutor(60) as pool:
        replies = list(pool.map(lambda _: chat(app, "m", stream=True), range(60)))
    assert {last_event(reply)["choices"][0]["finish_reason"] for reply in replies} == {"stop"}
    assert max(reply.elapsed.total_seconds() for reply in replies) < 20


def test_a_bad_request_is_not_passed_on(app):
    assert chat(app, "picky-then-good").status_code == 400


def test_a_missing_capability_moves_on(app):
    assert target(chat(app, "blind-then-able")) == "blind/echo"
    assert target(chat(app, "blind-then-able", logprobs=True)) == "able/echo"


def test_an_outage_is_reported_before_the_fallbacks_lack(app):
    assert chat(app, "broken-then-blind", logprobs=True).status_code == 502


def test_a_long_retry_after_goes_to_the_caller_and_the_only_target_is_still_tried(app):
    for _ in range(2):
        reply = chat(app, "limited")
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "30")


def test_weighted_targets_share_conversations_and_keep_them(app):
    first = [target(chat(app, "split", f"opening {n}")) for n in range(100)]
    assert 60 < Counter(first)["good/echo"] < 90
    assert set(first) == {"good/echo", "also/echo"}
    assert [target(chat(app, "split", f"opening {n}", turns=1)) for n in range(20)] == first[:20]


def test_embeddings_fail_over_only_among_copies_of_one_model(app):
    mixed, copies, vouched = (
        app.http.post("/v1/embeddings", json={"model": model, "input": "hi"})
        for model in ("mixed", "copies", "vouched")
    )
    assert (mixed.status_code, mixed.json()["error"]["code"]) == (400, "mixed_embedding_models")
    assert (target(copies), target(vouched)) == ("also/one", "also/other")


def test_failures_of_the_mock_follow_their_seed(serve):
    provider = {"type": "mock", "seed": 7, "fail": {"status": 400, "probability": 0.5}}
    app = serve({"providers": {"a": provider, "b": dict(provider)}, "models": {"a": "a/echo", "b": "b/echo"}})
    a, b = ([chat(app, name).status_code for _ in range(20)] for name in "ab")
    assert (a, set(a)) == (b, {200, 400})


def test_an_error_as_the_first_event_is_retried_after_its_retry_after(serve, fake_ollama):
    limited = Reply({"error": "slow down"}, 429, headers={"retry-after": "1"})
    fake_ollama.on("/api/chat", limited, ndjson({"error": "server busy"}), fake_ollama.script(say("Hi"), done()))
    assert "[DONE]" in chat(serve(fleet(fake_ollama)), stream=True).text
    first, second, _ = fake_ollama.received("/api/chat")
    assert second.at - first.at >= 1


def test_a_limited_target_rests_for_as_long_as_it_asked(serve, fake_ollama):
    fake_ollama.on("/api/chat", Reply({"error": "slow down"}, 429, headers={"retry-after": "60"}))
    app = serve(with_spare(fleet(fake_ollama)))
    assert [target(chat(app, "either")) for _ in range(3)] == ["spare/echo"] * 3
    assert len(openings(fake_ollama)) == 1


def test_one_budget_covers_all_attempts(serve, fake_ollama):
    fake_ollama.on("/api/chat", Reply({"error": "died"}, 500))
    app = serve(fleet(fake_ollama) | {"retries": {"attempts": 2, "per_host": 9}})
    assert (chat(app).status_code, len(openings(fake_ollama))) == (502, 2)


def test_overflow_moves_on_to_a_larger_target(serve, ollama):
    app = serve(with_spare(fleet(ollama, max_context=4096), "puppet-plain"))
    assert [target(chat(app, "either", text)) for text in ("hi", "x" * 40_000)] == ["local/puppet-plain", "spare/echo"]


def unloads(fake):
    return [request for request in fake.requests if request.body and request.json.get("keep_alive") == 0]


def hanging(fake, *steps):
    """Requests that open with "hang" get no answer until the model has been unloaded."""

    def answer(request):
        if request.json.get("keep_alive") == 0:
            return done("unload")
        hangs = request.json["messages"][1]["content"] == "hang" and not unloads(fake)
        return ndjson(STALL) if hangs else fake.script(*steps)(request)

    fake.on("/api/chat", answer)
    fake.on("/api/generate", answer)


def test_a_model_that_hangs_is_unloaded_and_asked_again(serve, fake_ollama):
    hanging(fake_ollama, say("Hi"), done())
    app = serve(fleet(fake_ollama, first_token_seconds=1))
    assert "[DONE]" in chat(app, opening="hang", stream=True).text
    assert len(unloads(fake_ollama)) == 1


def test_a_model_that_is_only_busy_is_left_loaded(serve, fake_ollama, threads):
    go_on = threading.Event()
    hanging(fake_ollama, *[say("Hi "), 0.1] * 30, go_on, done())
    app = serve(fleet(fake_ollama, first_token_seconds=1))
    busy = threads.submit(chat, app, stream=True)
    eventually(lambda: openings(fake_ollama))
    status = chat(app, opening="hang", stream=True).status_code
    go_on.set()
    assert (status, unloads(fake_ollama), busy.result().is_success) == (504, [], True)
