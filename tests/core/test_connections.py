"""What clients do below the level of a request: upgrades, trailers, pipelining and many connections."""

import contextlib
import json
import socket
from http.client import HTTPConnection

import httpx
import pytest

from tests.rig.fake_ollama import say
from tests.rig.gateway import TOLKA
from tests.rig.upstream import STALL, ndjson
from tests.rig.waiting import eventually
from tolka import create_app

CHAT = "/v1/chat/completions"
MOCK = {"providers": {"m": {"type": "mock"}}, "models": {"m": "m/m"}}
# As Java's HttpClient and `curl --http2` offer it.
H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}


def body(text="hi", **fields):
    return json.dumps({"model": "m", "messages": [{"role": "user", "content": text}], **fields}).encode()


def post(data, headers=()):
    fields = {"host": "localhost", "content-length": len(data), **dict(headers)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {CHAT} HTTP/1.1\r\n{lines}\r\n".encode() + data


def connect(app):
    return socket.create_connection(("127.0.0.1", app.port), timeout=30)


def until_closed(connection):
    with connection.makefile("rb") as incoming:
        return incoming.read()


@pytest.fixture(scope="module")
def app(serve_module):
    return serve_module(MOCK)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http2_is_declined_and_the_request_is_served(app, chunked):
    with contextlib.closing(HTTPConnection("127.0.0.1", app.port, timeout=30)) as connection:
        connection.connect()
        first = connection.sock
        for text in ("one", "two " * 100_000):
            connection.request("POST", CHAT, iter([body(text)]) if chunked else body(text), H2C)
            assert text.strip() in json.load(connection.getresponse())["choices"][0]["message"]["content"]
        assert connection.sock is first


def test_offers_that_arrive_in_one_read_are_answered_in_order(app):
    closing = H2C | {"Connection": "Upgrade, close"}
    with connect(app) as connection:
        connection.sendall(post(body("alpha"), H2C) + post(body("beta")) + post(body("gamma"), closing))
        replies = until_closed(connection)
    assert replies.count(b"HTTP/1.1 200") == 3
    assert replies.index(b"alpha") < replies.index(b"beta") < replies.index(b"gamma")


def test_a_request_for_a_tunnel_is_refused(app):
    with connect(app) as connection:
        connection.sendall(b"CONNECT / HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert until_closed(connection).startswith(b"HTTP/1.1 400")


async def test_a_body_that_another_server_lost_to_an_offer_is_explained():
    mounted = create_app(MOCK)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(mounted), base_url="http://localhost")
    async with mounted.router.lifespan_context(mounted), client:
        reply = await client.post(CHAT, headers=H2C | {"content-length": "9"})
    assert (reply.status_code, "--http h11" in reply.json()["error"]["message"]) == (400, True)


def test_it_holds_more_connections_than_the_soft_limit_on_files(serve, tmp_path):
    launcher = tmp_path / "few-files"
    launcher.write_text(f'#!/bin/sh\nulimit -Sn 64\nexec "{TOLKA}" "$@"\n')
    launcher.chmod(0o755)
    app = serve(MOCK, exe=launcher)
    with contextlib.ExitStack() as connections:
        for _ in range(100):
            connection = connections.enter_context(connect(app))
            connection.sendall(post(body()))
            assert connection.recv(12) == b"HTTP/1.1 200"


def chunked_head(path):
    return f"POST {path} HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n"


def test_a_body_in_chunks_may_have_a_trailer(app):
    data = body("word " * 100_000)
    with connect(app) as connection:
        connection.sendall(chunked_head(CHAT).encode() + b"%x\r\n%b\r\n0\r\nx-sum: 1\r\n\r\n" % (len(data), data))
        assert connection.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("path", [CHAT, "/refused"])
def test_endless_trailers_end_the_connection(app, path):
    with connect(app) as connection, pytest.raises(ConnectionError):
        connection.sendall(chunked_head(path).encode() + b"0\r\n")
        for _ in range(500):
            connection.sendall(b"name: value\r\n" * 5000)


def test_endless_pipelining_ends_the_connection(app):
    with connect(app) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(post(body()) * 300)
        assert b"requests wait" in until_closed(connection)


def test_a_client_that_leaves_with_a_request_in_line_cancels_the_one_before(serve, fake_ollama):
    app = serve(
        {"providers": {"local": {"type": "ollama", "base_url": fake_ollama.url}}, "models": {"m": "local/fake"}}
    )
    fake_ollama.on("/api/chat", ndjson(say("Hi"), STALL))
    with connect(app) as connection:
        connection.sendall(post(body(stream=True)) * 2)
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert eventually(lambda: fake_ollama.received("/api/chat"))[0].disconnected.wait(10)
