"""Streams that fail, stall, are abandoned or are read slowly."""

import contextlib
import gzip
import itertools
import json
import signal
import socket
import sys
import threading
import time

import httpx
import openai
import psutil
import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.upstream import CUT, GARBLE, STALL, Stream, ndjson
from tests.rig.waiting import eventually

HI = [{"role": "user", "content": "hi"}]


def config(fake, server=(), **settings):
    providers = {"local": {"type": "ollama", "base_url": fake.url, **settings}}
    return {"server": dict(server), "providers": providers, "models": {"*": "local/*"}, "retries": {"per_host": 0}}


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, fake):
    return serve_module(config(fake))


def stream(app):
    return app.openai.chat.completions.create(model="fake", messages=HI, stream=True)


def events(response):
    return [json.loads(event[6:]) for event in response.text.split("\n\n") if event.startswith("data: {")]


@contextlib.contextmanager
def raw_request(app, body, length=None):
    data = json.dumps(body).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length or len(data)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", app.port), timeout=30) as connection:
        connection.sendall(head.encode() + data)
        yield connection


def next_chat(fake, known):
    return eventually(lambda: fake.received("/api/chat")[known:])[0]


def test_text_survives_any_split_and_any_line_separator(app, fake):
    text = "naïve\u0085 \u2028 中文 🙂"
    data = b"".join(json.dumps(line, ensure_ascii=False).encode() + b"\r\n" for line in (say(text), done()))
    fake.on("/api/chat", Stream([piece for byte in data for piece in (bytes([byte]), 0)]))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream(app)) == text


def test_a_chunk_with_thinking_and_text_gives_both_in_order(app, fake):
    fake.chat(say("A", thinking="T"), say(thinking="U"), say("B"), done())
    deltas = [chunk.choices[0].delta.to_dict() for chunk in stream(app)]
    assert deltas[1:-1] == [{"reasoning_content": "T"}, {"content": "A"}, {"reasoning_content": "U"}, {"content": "B"}]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ([{"error": "runner died"}], "runner died"),
        ([0.05, CUT], "incomplete"),
        ([0.05, GARBLE, STALL], "incomplete"),
        ([], "without finishing"),
        ([b'{"message": {"cont'], "cut off"),
        ([b"<html>\n"], "malformed"),
    ],
)
def test_a_broken_stream_gives_what_came_and_then_an_error(app, fake, ending, words):
    fake.on("/api/chat", ndjson(say("Half"), *ending))
    response = app.http.post("/v1/chat/completions", json={"model": "fake", "messages": HI, "stream": True})
    *chunks, last = events(response)
    assert [chunk["choices"][0]["delta"]["content"] for chunk in chunks] == ["", "Half"]
    assert words in last["error"]["message"]
    assert "[DONE]" not in response.text
    with pytest.raises(openai.APIError, match=words):
        list(stream(app))


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_reply_far_larger_than_the_read_buffer_arrives_whole(app, fake, encoding):
    pieces = [f"{number:>999} " for number in range(3000)]
    data = b"".join(json.dumps(line).encode() + b"\n" for line in [*map(say, pieces), done()])
    body = gzip.compress(data) if encoding == "gzip" else data
    fake.on("/api/chat", Stream([body], headers={"content-encoding": encoding}))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream(app)) == "".join(pieces)


def test_an_endless_line_meets_a_limit(app, fake):
    fake.on("/api/chat", Stream(itertools.repeat(b"x" * 2**20)))
    with pytest.raises(openai.InternalServerError, match="32 MiB"):
        stream(app)


@pytest.mark.parametrize(("streamed", "steps"), [(True, [STALL]), (True, [say("Hi"), STALL]), (False, [STALL])])
def test_a_client_that_leaves_cancels_the_upstream_call(app, fake, streamed, steps):
    fake.on("/api/chat", ndjson(*steps))
    known = len(fake.received("/api/chat"))
    with raw_request(app, {"model": "fake", "messages": HI, "stream": streamed}) as connection:
        upstream = next_chat(fake, known)
        if len(steps) > 1:
            assert connection.recv(12) == b"HTTP/1.1 200"
    assert upstream.disconnected.wait(10)


def test_a_slow_reader_holds_the_upstream_back_and_one_that_stops_is_let_go(serve, fake):
    app = serve(config(fake, {"client_seconds": 3}, idle_seconds=1))
    line = json.dumps(say("x" * 50_000)).encode() + b"\n"
    fake.on("/api/chat", Stream(itertools.repeat(line)))
    known = len(fake.received("/api/chat"))
    with raw_request(app, {"model": "fake", "messages": HI, "stream": True}):
        upstream = next_chat(fake, known)
        assert upstream.disconnected.wait(30)
    assert upstream.chunks_sent * len(line) < 50 * 2**20
    assert upstream.disconnected_at - upstream.at >= 3


@pytest.mark.skipif(sys.platform != "linux", reason="It takes Linux's TCP_USER_TIMEOUT.")
@pytest.mark.parametrize("streamed", [True, False])
def test_a_client_that_never_reads_loses_its_connection(serve, fake, streamed):
    app = serve(config(fake, {"client_seconds": 1}))
    fake.on("/api/chat", ndjson(done() | {"message": {"content": "x" * 2**24}}))

    def peers():
        return [each.raddr for each in psutil.Process(app.pid).net_connections()]

    with raw_request(app, {"model": "fake", "messages": HI, "stream": streamed}) as connection:
        eventually(lambda: connection.getsockname() in peers())
        eventually(lambda: connection.getsockname() not in peers())


def test_a_body_that_trickles_is_refused(serve, fake):
    with raw_request(serve(config(fake, {"client_seconds": 0.3})), {}, length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_a_body_past_the_limit_is_refused_before_it_is_read(app):
    with raw_request(app, {}, length=33 * 2**20) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_chunked_body_past_the_limit_is_refused(app):
    with socket.create_connection(("127.0.0.1", app.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/embeddings HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n")
        connection.sendall(b"%x\r\n" % 2**30 + b" " * (32 * 2**20 + 1))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_heartbeats_are_real_chunks_and_later_errors_travel_in_the_stream(serve, fake):
    app = serve(config(fake, {"heartbeat_seconds": 0.1}))
    for ending, error in (([say("Hi"), done()], None), ([{"error": "no memory left"}], "no memory left")):
        go_on = threading.Event()
        fake.on("/api/chat", ndjson(go_on, *ending))
        chunks = stream(app)
        beats = [next(chunks).choices[0].delta for _ in range(3)]
        assert [(beat.role, beat.content) for beat in beats] == [("assistant", None), (None, None), (None, None)]
        go_on.set()
        with pytest.raises(openai.APIError, match=error) if error else contextlib.nullcontext():
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Hi"


def test_first_token_and_idle_have_their_own_limits(serve, fake):
    app = serve(config(fake, first_token_seconds=1.5, idle_seconds=0.3))
    fake.chat(0.6, say("Slow"), done())
    assert list(stream(app))[-1].choices[0].finish_reason == "stop"
    fake.chat(say("Hi"), STALL)
    with pytest.raises(openai.APIError, match="idle_seconds"):
        list(stream(app))
    fake.on("/api/chat", lambda request: ndjson(STALL) if request.json.get("messages") else done("unload"))
    with pytest.raises(openai.InternalServerError, match="first_token_seconds") as failure:
        stream(app)
    assert failure.value.status_code == 504


def test_sigterm_lets_a_stream_finish(serve, fake):
    app, go_on = serve(config(fake)), threading.Event()
    fake.chat(say("One"), go_on, say(" two"), done())
    chunks = stream(app)
    app.process.send_signal(signal.SIGTERM)

    def refuses():
        try:
            return not httpx.get(f"{app.url}/health")
        except httpx.TransportError:
            return True

    eventually(refuses)
    go_on.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "One two"
    assert app.process.wait(20) in (0, -signal.SIGTERM)


def test_a_stream_that_outlasts_the_drain_ends_as_an_error(serve, fake):
    app = serve(config(fake, {"drain_seconds": 1}))
    fake.chat(say("One"), STALL)
    chunks = stream(app)
    app.process.send_signal(signal.SIGTERM)
    with pytest.raises(openai.APIError, match="shutting down"):
        list(chunks)


def test_with_ollama_down_it_starts_says_so_and_recovers(serve, fake_ollama):
    fake_ollama.stop()
    app = serve(env={"OLLAMA_BASE_URL": fake_ollama.url})
    eventually(lambda: "ollama serve" in app.log)
    with pytest.raises(openai.InternalServerError, match="ollama serve") as failure:
        stream(app)
    assert (failure.value.status_code, app.http.get("/ready").status_code) == (502, 503)
    assert app.openai.chat.completions.create(model="mock", messages=HI).choices[0].message.content == "hi"
    fake_ollama.start()
    assert list(stream(app))[-1].choices[0].finish_reason == "stop"
    assert app.http.get("/ready").json()["status"] == "ready"


def test_a_base_url_that_leads_back_is_an_error_and_no_loop(serve, free_port):
    port = free_port()
    app = serve(env={"OLLAMA_BASE_URL": port.url}, port=port)
    with pytest.raises(openai.InternalServerError, match="leads back to this gateway"):
        stream(app)


def test_streams_reuse_their_upstream_connection(serve, fake_ollama):
    app = serve(config(fake_ollama))
    fake_ollama.chat(say("Hi"), done(), 0.01)
    for _ in range(5):
        list(stream(app))
        time.sleep(0.05)
    assert sum(request.disconnected.is_set() for request in fake_ollama.received("/api/chat")) < 5
