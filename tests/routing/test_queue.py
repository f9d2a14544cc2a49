"""The queue of a host under `max_concurrency`."""

import asyncio
import json
import socket
import threading

import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.upstream import CUT, STALL, Reply, ndjson
from tests.rig.waiting import eventually
from tests.routing.asking import chat, fleet, openings, with_spare
from tolka import Gateway


@pytest.fixture
def go_on(fake_ollama):
    gate = threading.Event()
    fake_ollama.chat(gate, say("Hi"), done())
    yield gate
    gate.set()


def test_requests_past_the_depth_are_refused_with_a_hint(serve, fake_ollama, go_on, threads):
    app = serve(fleet(fake_ollama, max_concurrency=1, max_queue=2))
    asked = [threads.submit(chat, app) for _ in range(6)]
    eventually(lambda: sum(each.done() for each in asked) == 3 and openings(fake_ollama))
    assert len(openings(fake_ollama)) == 1
    go_on.set()
    replies = sorted((each.result() for each in asked), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200] * 3 + [429] * 3
    assert (replies[-1].headers["retry-after"], replies[-1].json()["error"]["code"]) == ("1", "queue_full")


def test_a_request_that_waits_too_long_moves_to_the_next_target(serve, fake_ollama, go_on, threads):
    app = serve(with_spare(fleet(fake_ollama, max_concurrency=1, queue_seconds=0.1)))
    threads.submit(chat, app)
    eventually(lambda: openings(fake_ollama))
    assert chat(app, "either").headers["x-tolka-target"] == "spare/echo"
    assert chat(app).json()["error"]["code"] == "queue_timeout"
    go_on.set()


def abandon(app, when, opening):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": opening}]
    body = json.dumps({"model": "fake", "messages": messages, "stream": True}).encode()
    with socket.create_connection(("127.0.0.1", app.port)) as connection:
        head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % len(body)
        connection.sendall(head + body)
        eventually(when)


def test_a_slot_is_released_once_on_every_exit(serve, fake_ollama, threads):
    config = fleet(fake_ollama, max_concurrency=1, max_queue=1, idle_seconds=0.3) | {"retries": {"per_host": 0}}
    app = serve(config)
    for ending in ([done()], [{"error": "died"}], [0.01, CUT], [STALL]):
        fake_ollama.on("/api/chat", ndjson(say("Hi"), *ending))
        assert chat(app, stream=True).is_success
    fake_ollama.on("/api/chat", Reply({"error": "bad"}, 400))
    assert chat(app).status_code == 400
    fake_ollama.on("/api/chat", ndjson(STALL))
    abandon(app, lambda: "left" in openings(fake_ollama), "left")
    assert fake_ollama.received("/api/chat")[-1].disconnected.wait(10)

    gate = threading.Event()
    fake_ollama.chat(gate, say("Hi"), done())
    asked = [threads.submit(chat, app, opening="last", stream=True) for _ in range(3)]
    eventually(lambda: any(each.done() for each in asked) and "last" in openings(fake_ollama))
    assert openings(fake_ollama).count("last") == 1
    gate.set()
    assert sorted(each.result().status_code for each in asked) == [200, 200, 429]


async def test_a_request_cancelled_in_the_queue_never_reaches_the_host(fake_ollama, go_on):
    async with Gateway(fleet(fake_ollama, max_concurrency=1)) as gateway:

        def ask(opening):
            messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": opening}]
            return asyncio.create_task(gateway.complete_chat("fake", messages))

        first = ask("first")
        await asyncio.to_thread(eventually, lambda: openings(fake_ollama))
        cancelled, last = ask("cancelled"), ask("last")
        await asyncio.sleep(0.05)
        cancelled.cancel()
        go_on.set()
        await asyncio.gather(first, last)
    assert openings(fake_ollama) == ["first", "last"]


def test_one_key_cannot_keep_another_waiting(serve, fake_ollama, go_on, threads):
    keys = [{"name": name, "key": f"{name}-0123456789abcdef"} for name in ("greedy", "modest")]
    app = serve(fleet(fake_ollama, max_concurrency=1, max_queue=4) | {"keys": keys})
    greedy, modest = (app.clients(key["key"]) for key in keys)
    many = [threads.submit(chat, greedy, opening="greedy") for _ in range(6)]
    eventually(lambda: sum(each.done() for each in many) == 1)
    one = threads.submit(chat, modest, opening="modest")
    eventually(lambda: sum(each.done() for each in many) == 2)
    go_on.set()
    assert one.result().is_success
    assert sorted(each.result().status_code for each in many) == [200] * 4 + [429] * 2
    assert openings(fake_ollama) == ["greedy", "greedy", "modest", "greedy", "greedy"]


def test_replicas_share_a_hosts_slots(serve, fake_ollama, go_on, valkey, threads):
    config = fleet(fake_ollama, max_concurrency=1, queue_seconds=0.3) | {"state": valkey().url}
    one, two = serve(config), serve(config)
    first = threads.submit(chat, one)
    eventually(lambda: openings(fake_ollama))
    assert chat(two).json()["error"]["code"] == "queue_timeout"
    go_on.set()
    assert first.result().is_success
    assert chat(two).is_success
