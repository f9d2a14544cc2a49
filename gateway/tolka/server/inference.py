"""Serves one request to a frontend's route, straight on ASGI."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from starlette.types import Receive, Scope, Send

from tolka.engine.callers import ANYONE
from tolka.engine.engine import Engine
from tolka.providers.heavy import LARGE_BYTES, aside
from tolka.server import guard
from tolka.server.client import Client, ClientLeft
from tolka.server.endpoints import Endpoint, Found
from tolka.server.soon import Soon
from tolka_codecs.model import Embeddings, End, Event, GatewayError
from tolka_codecs.protocols import ChatExchange, Exchange, HttpRequest

MANY_VECTORS = 128

log = logging.getLogger("tolka")


async def serve(
    engine: Engine, soon: Soon, found: Found, headers: Mapping[str, str], scope: Scope, receive: Receive, send: Send
) -> None:
    endpoint, params = found
    job = engine.open(endpoint.dialect, ANYONE)
    client = Client(job, receive, send, engine.config.server, soon)
    try:
        query = dict(parse_qsl(scope["query_string"].decode("latin-1"))) if scope["query_string"] else {}
        http = job.http = HttpRequest(scope["path"], b"", headers, scope["method"], query, params)
        job.caller = guard.admit(engine, headers, endpoint.route.open, query.get("key"))
        await _answer(engine, client, endpoint, http)
    except ClientLeft:
        job.cancelled = True
    except GatewayError as error:
        await _fail(client, endpoint, error)
    except asyncio.CancelledError:
        # The server cancels what outlasts the drain, and would log a traceback if this went on up.
        await _fail(client, endpoint, GatewayError("overloaded", "The gateway is shutting down.", code="shutting_down"))
    except Exception:
        log.exception("Request %s failed inside the gateway.", job.ctx.id)
        await _fail(client, endpoint, GatewayError("internal", f"The gateway failed. Its log has more: {job.ctx.id}"))
    finally:
        engine.close(job)


async def _answer(engine: Engine, client: Client, endpoint: Endpoint, http: HttpRequest) -> None:
    job = client.job
    with client:
        http.body = await client.body(http.headers)
        if job.capture is not None:
            job.capture.asked(http)
        job.large = len(http.body) > LARGE_BYTES
        exchange = await aside(endpoint.route.decode, http) if job.large else endpoint.route.decode(http)
        # A long stream should not keep its request twice.
        http.body = b""
        while wanted := exchange.wanted():
            exchange.supply(await engine.state.records.get(job.caller.name, wanted))
        if isinstance(exchange, ChatExchange) and exchange.request.stream:
            job.ctx.model = exchange.request.model
            client.encoder = exchange.stream(job.ctx)
            stores = type(exchange).records is not Exchange.records
            deliver = partial(_deliver_and_store, engine, client, exchange) if stores else client.deliver
            await engine.chat(job, exchange.request, deliver)
        else:
            answer = None if exchange.request is None else await engine.answer(job, exchange.request)
    if client.encoder is not None:
        return await client.write(b"", more=False)
    large = type(answer) is Embeddings and len(answer.vectors) > MANY_VECTORS
    response = await aside(exchange.reply, answer, job.ctx) if large else exchange.reply(answer, job.ctx)
    if records := exchange.records():
        await engine.state.records.put(job.caller.name, records)
    return await client.respond(response)


async def _deliver_and_store(engine: Engine, client: Client, exchange: ChatExchange, events: list[Event]) -> None:
    """A client that has seen the end may refer to the reply at once, so the end waits for the store."""
    if not events or type(events[-1]) is not End:
        return await client.deliver(events)
    assert client.encoder is not None
    job = client.job
    await client.deliver(events[:-1])
    job.ctx.seconds = time.monotonic() - job.started
    end = client.encoder.encode(events[-1:])
    if records := exchange.records():
        await engine.state.records.put(job.caller.name, records)
    return await client.write(end)


async def _fail(client: Client, endpoint: Endpoint, error: GatewayError) -> None:
    client.job.error = error
    if error.status == 401:
        client.job.headers.append((b"www-authenticate", b"Bearer"))
    with suppress(ClientLeft):
        if not client.started:
            await client.respond(endpoint.frontend.encode_error(error), error)
        elif client.encoder is not None:
            await client.fail_stream(error)
