"""However a request ends, it is freed then and there: the server seldom collects cycles, and requests can be large."""

import asyncio
import gc
import json

import pytest
import uvicorn
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from tests.laws.samples import PNG
from tests.rig.fake_ollama import done, say
from tests.rig.puppet import WEATHER
from tests.rig.upstream import CUT, STALL, Reply, ndjson
from tests.rig.waiting import eventually
from tolka import create_app
from tolka.server.connection import Connection
from tolka_codecs.context import Context

IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
ENDINGS = {
    "served": ndjson(say("Hi"), done()),
    "refused": Reply({"error": "bad value"}, 400),
    "failed": Reply({"error": "runner died"}, 500),
    "dropped": CUT,
    "cut": ndjson(say("Hi"), 0.01, CUT),
    "errored": ndjson(say("Hi"), {"error": "runner died"}),
    "unusable": ndjson(done(eval_count=50)),
    "abandoned": ndjson(say("Hi"), STALL),
}


async def ask(app, body, leaves):
    """Straight on ASGI, so that no client library holds on to anything."""
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})

    async def send(message):
        if leaves:
            incoming.put_nowait({"type": "http.disconnect"})

    scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": [], "query_string": b""}
    await asyncio.create_task(app(scope, incoming.get, send))


@pytest.mark.parametrize("ending", ENDINGS)
async def test_no_cycle_keeps_a_request(fake_ollama, ending):
    fake_ollama.add_model(ending, capabilities=["completion", "tools", "vision"])
    fake_ollama.on("/api/chat", ENDINGS[ending])
    providers = {"local": {"type": "ollama", "base_url": fake_ollama.url}}
    app = create_app({"providers": providers, "models": {"*": "local/*"}, "retries": {"per_host": 1}})
    body = {"model": ending, "messages": [{"role": "user", "content": [IMAGE]}], "tools": [WEATHER], "stream": True}
    async with app.router.lifespan_context(app):
        gc.disable()
        try:
            await ask(app, body, leaves=ending == "abandoned")
            await asyncio.sleep(0.05)
            kept = sum(type(each) is Context and each.model == ending for each in gc.get_objects())
        finally:
            gc.enable()
    assert (bool(fake_ollama.received("/api/chat")), kept) == (True, 0)


async def test_no_cycle_keeps_a_request_whose_client_left_unanswered(free_port):
    port, app = free_port().number, create_app({"providers": {"m": {"type": "mock"}}, "models": {"m": "m/m"}})
    server = uvicorn.Server(
        uvicorn.Config(app, port=port, http=Connection, proxy_headers=False, log_config=None, ws="none")
    )
    serving = asyncio.create_task(server.serve())

    def kept():
        return sum(type(each) is RequestResponseCycle for each in gc.get_objects())

    await asyncio.to_thread(eventually, lambda: server.started)
    gc.collect()
    gc.disable()
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n")
        await asyncio.to_thread(eventually, lambda: kept() == 1)
        writer.close()
        await asyncio.to_thread(eventually, lambda: kept() == 0)
    finally:
        gc.enable()
        server.should_exit = True
        await serving
