"""Connections that send no request, and an app whose life is in the hands of another."""

import asyncio
import contextlib
import socket
import sys

import httpx
import pytest

from scripts.provision.service import Port, Service
from tests.rig.environment import clean_env
from tests.rig.gateway import write_config
from tests.rig.upstream import Reply
from tolka import create_app

MOCK = {"providers": {"mock": {"type": "mock"}}, "models": {"mock": "mock/echo"}}
CHAT = {"model": "mock", "messages": [{"role": "user", "content": "hi"}]}
HEALTH = b"GET /health HTTP/1.1\r\nhost: localhost\r\n"


@pytest.fixture(scope="module")
def impatient(serve_module):
    return serve_module(MOCK | {"server": {"client_seconds": 0.5}})


@pytest.mark.parametrize(
    ("opening", "drip"),
    [(b"", b""), (HEALTH, b"a"), (HEALTH + b"\r\n" + HEALTH, b"a"), (HEALTH + b"content-length: 9999\r\n\r\n", b"a")],
    ids=["silence", "headers", "second request", "unread body"],
)
def test_a_request_that_never_ends_loses_its_connection(impatient, opening, drip):
    with socket.create_connection(("127.0.0.1", impatient.port), timeout=0.1) as connection:
        connection.sendall(opening)
        with pytest.raises(ConnectionError):
            for _ in range(200):
                connection.sendall(drip)
                with contextlib.suppress(TimeoutError):
                    if not connection.recv(4096):
                        raise ConnectionResetError


def test_endless_headers_are_not_held(serve):
    with socket.create_connection(("127.0.0.1", serve(MOCK).port), timeout=30) as connection:
        connection.sendall(HEALTH + b"cookie: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"a" * 2**26)


def test_a_slow_reply_keeps_its_connection(serve):
    slow = {"providers": {"mock": {"type": "mock", "time_to_first_token": 1}}, "server": {"client_seconds": 0.5}}
    assert serve(MOCK | slow).http.post("/v1/chat/completions", json=CHAT).is_success


@pytest.mark.parametrize("lifespan", ["None", "lambda _: gateway.router.lifespan_context(gateway)"])
def test_a_mounted_app_loses_no_usage_at_a_stop(tmp_path, tolka, lifespan):
    config = write_config(tmp_path / "config.yaml", MOCK | {"state": "usage.db"})
    (tmp_path / "outer.py").write_text(
        "import fastapi, tolka\ngateway = tolka.create_app('config.yaml')\n"
        f"app = fastapi.FastAPI(lifespan={lifespan})\napp.mount('/llm', gateway)\napp.mount('/', gateway)"
    )
    port = Port()
    command = [sys.executable, "-m", "uvicorn", "outer:app", "--port", port.number]
    with Service(command, clean_env(tmp_path), tmp_path, port) as outer:
        assert httpx.post(f"{outer.url}/llm/v1/chat/completions", json=CHAT).is_success
        outer.stop()
    assert '"requests": 1' in tolka("usage", "--config", config, "--format", "json").stdout


def test_an_app_outlives_its_event_loop():
    app = create_app(MOCK)

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return (await client.post("/v1/chat/completions", json=CHAT)).status_code

    assert [asyncio.run(ask()) for _ in range(3)] == [200] * 3


def test_a_placeholder_key_leaves_errors_readable(serve, upstream):
    upstream.on("*", Reply({"error": {"message": "max_tokens exceeds the maximum"}}, 400))
    app = serve(
        {"providers": {"p": {"type": "openai", "base_url": upstream.url, "api_key": "x"}}, "models": {"*": "p/*"}}
    )
    assert "max_tokens exceeds the maximum" in app.http.post("/v1/chat/completions", json=CHAT).text
