"""Tolka's codecs between uvicorn and aiohttp, with no routing, checks, emulation or metrics: the least it could cost.

python -m benchmarks.harness.bare OLLAMA_URL PORT
"""

import gc
import sys
from functools import cache

import aiohttp
import uvicorn
from starlette.types import Receive, Scope, Send
from yarl import URL

from benchmarks.upstream.chat import MODEL
from tolka.providers.connector import Connector
from tolka_codecs.context import Context, ReplyContext
from tolka_codecs.dialects.ollama.backend import PROFILE
from tolka_codecs.dialects.ollama.backend import Chat as Backend
from tolka_codecs.dialects.openai_chat.chat import Chat
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.stream.collect import collect

_START = {"type": "http.response.start", "status": 200}


@cache
def _upstream() -> tuple[aiohttp.ClientSession, URL]:
    session = aiohttp.ClientSession(connector=Connector(limit=0), timeout=aiohttp.ClientTimeout(total=None))
    return session, URL(sys.argv[1]) / "api/chat"


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())
    whole = b""
    if body := b"".join(message["body"] for message in messages):
        exchange, backend = Chat(HttpRequest("", body)), Backend()
        request, ctx, reply_ctx = exchange.request, Context("id", "ollama", MODEL, PROFILE), ReplyContext("id", 0)
        decoder, (session, url) = backend.decoder(request, ctx), _upstream()
        reply = await session.post(url, data=backend.encode_request(request, ctx).body)
        if request.stream:
            await send(_START)
            encode = exchange.stream(reply_ctx).encode
            while data := await reply.content.readany():
                decoder.feed(data)
                await send({"type": "http.response.body", "body": encode(decoder.out.take()), "more_body": True})
            return await send({"type": "http.response.body"})
        decoder.whole(await reply.read())
        whole = exchange.reply(collect(decoder.out.take()), reply_ctx).body
    await send(_START)
    return await send({"type": "http.response.body", "body": whole})


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(10_000)
    off = dict.fromkeys(["access_log", "server_header", "date_header", "proxy_headers"], False)
    uvicorn.run(app, port=int(sys.argv[2]), lifespan="off", ws="none", log_level="error", **off)
