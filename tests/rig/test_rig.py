"""The rig does what the other tests rely on it for."""

import threading

import httpx
import pytest
from ollama import Client

from tests.rig.fake_ollama import call, done, say
from tests.rig.puppet import WEATHER
from tests.rig.upstream import CUT, STALL, Reply, sse
from tests.rig.waiting import eventually


def ask(server, model, text, **fields):
    body = {"model": model, "stream": False, "messages": [{"role": "user", "content": text}], **fields}
    return server.call("/api/chat", body)["message"]


@pytest.mark.parametrize("model", ["puppet", "puppet-go"])
def test_the_puppet_recites_on_both_runners(ollama, model):
    assert ask(ollama, model, "hi")["content"] == "Hello from the puppet!!"
    assert ask(ollama, model, "@think")["thinking"] == "Let me ponder."
    calls = ask(ollama, model, "@two", tools=[WEATHER])["tool_calls"]
    assert [c["function"]["arguments"]["city"] for c in calls] == ["Oslo", "Rome"]


def test_a_host_keeps_its_port_and_its_own_puppet_over_a_kill(start_ollama):
    host = start_ollama()
    host.puppet("mine", {"@go": ["Ready", ", steady"]})
    host.kill()
    with pytest.raises(httpx.ConnectError):
        host.loaded()
    host.start()
    assert ask(host, "mine", "@go")["content"] == "Ready, steady"
    filled = host.call("/api/generate", {"model": "puppet-insert", "prompt": "a", "suffix": "b", "stream": False})
    assert filled["response"] == "Hello from the puppet!!"
    assert host.loads == 2
    host.unload()
    assert host.loaded() == {}


def test_the_upstream_plays_replies_in_turn_and_records_requests(upstream):
    upstream.on("/v1/*", Reply({"error": "busy"}, 429), lambda request: request.json)
    replies = [httpx.post(f"{upstream.url}/v1/a?b=c", json={"n": n}, headers={"X-Key": "k"}) for n in range(3)]
    assert [reply.status_code for reply in replies] == [429, 200, 200]
    assert replies[2].json() == {"n": 2}
    assert (upstream.last.query, upstream.last.headers["x-key"]) == ({"b": "c"}, "k")
    upstream.stop()
    with pytest.raises(httpx.ConnectError):
        httpx.get(upstream.url)


def test_the_upstream_notes_a_peer_that_leaves(upstream):
    go_on = threading.Event()
    upstream.on("/", sse("one", go_on, "two", STALL))
    with httpx.stream("POST", upstream.url) as reply:
        chunks = reply.iter_raw()
        assert next(chunks) == b"data: one\n\n"
        go_on.set()
        assert next(chunks) == b"data: two\n\n"
        assert (upstream.open_connections, upstream.last.disconnected.is_set()) == (1, False)
    assert upstream.last.disconnected.wait(20)
    eventually(lambda: upstream.open_connections == 0)


@pytest.mark.parametrize("reply", [CUT, sse("one", CUT)])
def test_the_upstream_cuts_a_connection(upstream, reply):
    upstream.on("/", reply)
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.get(upstream.url)


def test_the_official_client_accepts_the_fake_ollama(fake_ollama):
    fake_ollama.chat(say("On "), say("it"), call("get_weather", city="Oslo"), done())
    fake_ollama.loaded["fake"] = 4096
    with Client(fake_ollama.url) as client:
        assert [chunk.done for chunk in client.chat("fake", stream=True)] == [False, False, False, True]
        message = client.chat("fake").message
        assert (message.content, message.tool_calls[0].function.arguments) == ("On it", {"city": "Oslo"})
        assert client.generate("fake", "hi").response == "Hello there"
        assert len(client.embed("fake-embed", ["a", "b"]).embeddings) == 2
        assert client.show("fake-embed").capabilities == ["embedding"]
        assert [model.model for model in client.list().models] == ["fake:latest", "fake-embed:latest"]
        assert client.ps().models[0].context_length == 4096
