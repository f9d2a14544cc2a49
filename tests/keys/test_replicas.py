"""Several processes that share a real Valkey."""

import socket
import time
from collections import Counter
from functools import partial

import httpx
import pytest
from redis import Redis

from tests.keys.common import (
    HELLO,
    MOCK,
    Gated,
    at_once,
    bearer,
    chat,
    create_key,
    key,
    secret,
    status_with,
    total,
    usage,
)
from tests.rig.waiting import eventually
from tolka.state.redis.link import LEASE_SECONDS

KEYS = [
    key("admin", admin=True),
    key("shared", requests_per_minute=25),
    key("single", max_concurrency=1),
    key("doomed", max_concurrency=1),
]


@pytest.fixture(scope="module")
def gated(start_upstream_module):
    return Gated(start_upstream_module())


@pytest.fixture(scope="module")
def config(valkey_module, gated):
    providers, models = MOCK["providers"] | {"slow": gated.provider}, {"mock": "mock/echo", "slow": "slow/m"}
    return {"providers": providers, "models": models, "keys": KEYS, "state": valkey_module().url}


@pytest.fixture(scope="module")
def replicas(serve_module, config):
    return serve_module(config), serve_module(config)


def test_replicas_admit_exactly_one_limit(replicas):
    replies = at_once([partial(chat, app, "shared") for app in replicas * 40])
    assert Counter(reply.status_code for reply in replies) == {200: 25, 429: 55}
    assert [total(usage(app, "shared"), "requests") for app in replicas] == [25, 25]


def test_a_place_left_on_one_replica_is_free_on_the_other_at_once(replicas):
    for client in [app.clients(secret("single")).openai for app in replicas] * 10:
        assert list(client.chat.completions.create(model="mock", messages=HELLO, stream=True))


@pytest.mark.parametrize("stream", [False, True])
def test_a_conversation_continues_on_the_other_replica(replicas, gated, stream):
    one, two = (app.clients(secret("admin")).openai.responses for app in replicas)
    first = one.create(model="mock", input="The word is tangerine.", stream=stream)
    first = list(first)[-1].response if stream else first
    two.create(model="slow", input="Which word?", previous_response_id=first.id)
    messages = gated.upstream.last.json["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert "tangerine" in str(messages[0])


def test_keys_are_made_and_revoked_for_all(replicas):
    made = create_key(replicas[0], "made")
    eventually(lambda: [status_with(app, made) for app in replicas] == [200, 200])
    assert "is taken" in replicas[1].run("keys", "create", "made").stderr
    replicas[1].run("keys", "revoke", "made")
    eventually(lambda: [status_with(app, made) for app in replicas] == [401, 401])


def test_a_place_is_held_while_its_replica_lives_and_no_longer(replicas, serve, config, gated):
    dying, body = serve(config), {"model": "slow", "messages": HELLO, "stream": True}
    gated.open.clear()
    try:
        with replicas[0].http.stream("POST", "/v1/chat/completions", json=body, headers=bearer("single")):
            began = time.monotonic()
            with dying.http.stream("POST", "/v1/chat/completions", json=body, headers=bearer("doomed")):
                dying.kill()
            assert chat(replicas[1], "doomed").status_code == 429
            eventually(lambda: time.sleep(0.3) or chat(replicas[1], "doomed").status_code == 200)
            assert time.monotonic() - began >= LEASE_SECONDS
            assert chat(replicas[1], "single").status_code == 429
    finally:
        gated.open.set()


def test_while_valkey_is_down_nothing_opens_and_no_usage_is_lost(serve, valkey):
    store = valkey("--requirepass", "hunter2-of-valkey")
    app = serve(MOCK | {"keys": KEYS, "state": store.url.replace("//", "//:hunter2-of-valkey@")})
    made = create_key(app, "stored")
    eventually(lambda: status_with(app, made) == 200)
    store.kill()
    limited = chat(app, "shared")
    assert (limited.status_code, limited.json()["error"]["code"]) == (503, "state_unavailable")
    assert limited.headers["retry-after"] == "1"
    eventually(lambda: status_with(app, made) == 503)
    assert [status_with(app, "wrong"), chat(app, "admin").status_code] == [503, 200]
    assert (
        app.http.post("/v1/responses", json={"model": "mock", "input": "x"}, headers=bearer("admin")).status_code == 503
    )
    streamed = app.http.post(
        "/v1/responses", json={"model": "mock", "input": "x", "stream": True}, headers=bearer("admin")
    )
    assert "response.failed" in streamed.text
    assert "response.completed" not in streamed.text
    refused = app.run("serve")
    assert f"Cannot use the state in {store.url}" in refused.stderr
    store.start()
    eventually(lambda: chat(app, "shared").status_code == 200)
    eventually(lambda: status_with(app, made) == 401)
    assert total(usage(app, "admin"), "requests") == 3
    assert "hunter2" not in app.log + refused.stderr + limited.text


def test_a_newer_schema_in_valkey_is_refused(tolka, tmp_path, valkey):
    store = valkey()
    with Redis.from_url(store.url) as redis:
        redis.set("tolka:schema", 99)
        (tmp_path / "config.yaml").write_text(str(MOCK | {"state": store.url}))
        assert "version 99" in tolka("keys", "create", "a", "--config", "config.yaml").stderr
        assert redis.keys() == [b"tolka:schema"]


def test_workers_are_one_gateway(serve, valkey, free_port):
    port = free_port()
    providers = MOCK["providers"] | {"itself": {"type": "openai", "base_url": f"{port.url}/v1"}}
    models = {"mock": "mock/echo", "loop": "itself/loop"}
    config = {"providers": providers, "models": models, "keys": KEYS, "state": valkey().url}
    app = serve(config, args=["--workers", 2], port=port)
    post = partial(httpx.post, f"{app.url}/v1/chat/completions", verify=False)
    replies = at_once([partial(post, json={"model": "mock", "messages": HELLO}, headers=bearer("shared"))] * 40)
    assert Counter(reply.status_code for reply in replies) == {200: 25, 429: 15}
    assert "leads back to this gateway" in chat(app, "admin", "loop").text
    assert app.log.count("Tolka is serving") == 1

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", app.port)) == 0

    app.process.kill()
    eventually(lambda: not listening())
