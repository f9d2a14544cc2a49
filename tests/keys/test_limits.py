"""Limits and usage, which must come out the same in SQLite and in Valkey."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import pytest

from tests.keys.common import HELLO, MOCK, Gated, at_once, bearer, chat, key, secret, total, usage
from tests.rig.waiting import eventually

KEYS = [
    key("admin", admin=True),
    key("requests", requests_per_minute=5),
    key("choices", requests_per_minute=5, tokens_per_minute=10_000),
    key("tokens", tokens_per_minute=400),
    key("racing", tokens_per_minute=1000),
    key("unbounded", monthly_tokens=6000),
    key("single", max_concurrency=1),
    key("leaver", max_concurrency=1),
    key("budget", monthly_tokens=300),
    key("money", monthly_cost=1),
    key("claude", requests_per_minute=1),
    key("embedder", tokens_per_minute=50),
    key("fallen"),
]


@pytest.fixture(scope="module")
def gated(start_upstream_module):
    return Gated(start_upstream_module())


@pytest.fixture(autouse=True)
def _reopen(gated):
    yield
    gated.open.set()


@pytest.fixture(scope="module", params=["sqlite", "valkey"])
def app(request, serve_module, valkey_module, gated):
    failing = {"type": "mock", "fail": {"cut_after": 1}}
    return serve_module(
        {
            "providers": MOCK["providers"] | {"paid": gated.provider, "failing": failing, "cut": failing},
            "models": {"mock": "mock/echo", "paid": "paid/m", "cut": "cut/echo", "flaky": ["failing/echo", "paid/m"]},
            # A reply of `paid` costs 0.4.
            "prices": {"paid/*": {"input": 2000, "output": 4000}, "mock/echo": 0},
            "keys": KEYS,
            "state": "tolka.db" if request.param == "sqlite" else valkey_module().url,
        }
    )


def _while_held(gated, calls):
    """The statuses of calls of which none finishes before each has been admitted or refused."""
    gated.open.clear()
    before = gated.arrived
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(call) for call in calls]
        try:
            eventually(lambda: gated.arrived - before + sum(future.done() for future in futures) == len(calls))
        finally:
            gated.open.set()
    return sorted(future.result().status_code for future in futures)


def test_requests_per_minute_are_exact_under_concurrency(app):
    replies = at_once([partial(chat, app, "requests")] * 20)
    admitted = [reply for reply in replies if reply.status_code == 200]
    assert sorted(reply.headers["x-ratelimit-remaining-requests"] for reply in admitted) == list("01234")
    refused = chat(app, "requests")
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "rate_limit_exceeded")
    assert "requests_per_minute: 5" in refused.text
    assert 30 < int(refused.headers["retry-after"]) <= 60
    assert (refused.headers["x-ratelimit-limit-requests"], refused.headers["x-ratelimit-remaining-requests"]) == (
        "5",
        "0",
    )
    assert chat(app, "admin").status_code == 200


def test_choices_count_as_requests(app):
    assert chat(app, "choices", n=3, max_tokens=4000).status_code == 429
    assert chat(app, "choices", n=4).status_code == 429
    assert chat(app, "choices", n=3, max_tokens=10).status_code == 200
    assert chat(app, "choices", n=3, max_tokens=10).status_code == 429
    assert chat(app, "choices", n=2, max_tokens=10).status_code == 200


def test_tokens_are_charged_as_used_not_as_held(app):
    hopeless = chat(app, "tokens", "paid", max_tokens=10**9)
    assert (hopeless.status_code, hopeless.headers["x-should-retry"]) == (429, "false")
    assert [chat(app, "tokens", "paid", max_tokens=200).status_code for _ in range(3)] == [200, 200, 429]
    assert chat(app, "tokens", "paid", max_tokens=200).headers["x-ratelimit-remaining-tokens"] == "100"


def test_concurrent_requests_hold_their_tokens(app, gated):
    assert _while_held(gated, [partial(chat, app, "racing", "paid", max_tokens=300)] * 6) == [200] * 3 + [429] * 3


def test_requests_without_a_maximum_hold_a_presumed_one(app, gated):
    assert _while_held(gated, [partial(chat, app, "unbounded", "paid")] * 5) == [200] * 2 + [429] * 3
    assert chat(app, "unbounded", "paid").status_code == 200


def test_a_place_is_free_as_soon_as_its_request_has_ended(app, gated):
    assert _while_held(gated, [partial(chat, app, "single", "paid", stream=True)] * 3) == [200, 429, 429]
    client = app.clients(secret("single")).openai
    for _ in range(10):
        assert list(client.chat.completions.create(model="paid", messages=HELLO, stream=True))
        assert "error" in chat(app, "single", "cut", stream=True).text
        assert chat(app, "single").status_code == 200


def test_an_abandoned_stream_is_charged_and_frees_its_place(app, gated):
    gated.open.clear()
    body = {"model": "paid", "messages": HELLO, "stream": True}
    with app.http.stream("POST", "/v1/chat/completions", json=body, headers=bearer("leaver")) as reply:
        assert reply.status_code == 200
        assert chat(app, "leaver").status_code == 429
    [row] = eventually(lambda: usage(app, "leaver"))
    assert (row["requests"], row["estimated_requests"], row["output_tokens"]) == (1, 1, 10)
    assert row["input_tokens"] > 0
    assert chat(app, "leaver").status_code == 200


def test_a_budget_in_money_counts_prices_and_refuses_what_has_none(app):
    assert [chat(app, "money", "paid", max_tokens=50).status_code for _ in range(3)] == [200, 200, 429]
    assert total(usage(app, "money"), "cost") == pytest.approx(0.8)
    assert chat(app, "money", "mock").status_code == 200
    unpriced = chat(app, "money", "flaky")
    assert (unpriced.status_code, unpriced.json()["error"]["code"]) == (403, "model_not_priced")


def test_cached_tokens_have_their_own_price(serve, upstream):
    counts = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}}
    provider = Gated(upstream, counts).provider
    prices = {"up/*": 99, "up/m": {"input": 2, "output": 8, "cache_read": 0.5}}
    app = serve({"providers": {"up": provider}, "models": {"m": "up/m"}, "prices": prices, "keys": KEYS})
    chat(app, "admin", "m")
    assert total(usage(app), "cost") == pytest.approx((100 * 2 + 900 * 0.5 + 10 * 8) / 1e6)


def test_another_spelling_of_a_model_has_its_price(serve, upstream):
    provider = Gated(upstream, {"prompt_tokens": 1000, "completion_tokens": 0}).provider
    app = serve(
        {"providers": {"up": provider}, "models": {"*": "up/*"}, "prices": {"up/*": 0, "up/m": 2}, "keys": KEYS}
    )
    names = ["m", "M:Latest", "library/m", "registry.ollama.ai/library/m:latest"]
    for name in [*names, "other"]:
        chat(app, "admin", name).raise_for_status()
    assert total(usage(app), "cost") == pytest.approx(len(names) * 1000 * 2 / 1e6)


def test_a_refusal_is_in_the_callers_dialect(app):
    from anthropic import RateLimitError

    create = partial(
        app.clients(secret("claude")).anthropic.messages.create, model="mock", messages=HELLO, max_tokens=9
    )
    create()
    with pytest.raises(RateLimitError) as refusal:
        create()
    headers = refusal.value.response.headers
    assert refusal.value.body["error"]["type"] == "rate_limit_error"
    assert headers["anthropic-ratelimit-requests-remaining"] == "0"
    assert 0 < datetime.fromisoformat(headers["anthropic-ratelimit-requests-reset"]).timestamp() - time.time() <= 60


def test_embeddings_count(app):
    embed = partial(app.http.post, "/v1/embeddings", headers=bearer("embedder"))
    assert [embed(json={"model": "mock", "input": "word " * 18}).status_code for _ in range(2)] == [200, 429]
    assert total(usage(app, "embedder"), "input_tokens") == 30


def test_a_fallback_is_one_request_with_each_targets_own_tokens(app):
    assert chat(app, "fallen", "flaky").status_code == 200
    failed, served = usage(app, "fallen")
    assert (failed["target"], failed["requests"], failed["output_tokens"] > 0) == ("failing/echo", 0, True)
    assert (served["model"], served["requests"], served["input_tokens"], served["output_tokens"]) == (
        "flaky",
        1,
        100,
        50,
    )


def test_a_monthly_budget_outlasts_a_restart(app):
    assert [chat(app, "budget", "paid").status_code for _ in range(2)] == [200, 200]
    app.restart()
    refused = chat(app, "budget", "paid")
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "insufficient_quota")
    renewal = datetime.fromtimestamp(time.time() + int(refused.headers["retry-after"]), UTC)
    assert (renewal.day, renewal.hour) == (1, 0)
