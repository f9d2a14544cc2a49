"""`Gateway` and `create_app`."""

import asyncio
import contextlib
import json
import subprocess
import sys
import threading

import httpx
import pytest
from fastapi import FastAPI

from tests.rig.fake_ollama import done, say
from tests.rig.gateway import write_config
from tests.rig.puppet import WEATHER
from tests.rig.upstream import STALL
from tolka import Gateway, GatewayError, create_app

MOCK = {"providers": {"mock": {"type": "mock"}}, "models": {"mock": "mock/echo"}}


def user(text):
    return [{"role": "user", "content": text}]


def local(url):
    return {"providers": {"local": {"type": "ollama", "base_url": url}}, "models": {"*": "local/*"}}


@pytest.fixture
async def gateway(ollama, tmp_path):
    async with Gateway.from_file(write_config(tmp_path / "config.yaml", local(ollama.url))) as gateway:
        yield gateway


async def test_a_tool_loop(gateway):
    reply = await gateway.complete_chat("puppet", user("@plan"), tools=[WEATHER])
    (call,) = json.loads(json.dumps(reply.tool_calls))
    assert call["function"] == {"name": "get_weather", "arguments": {"city": "Lima"}}
    assert (reply.content, reply.thinking, reply.finish_reason) == ("", "I need a tool.", "tool_calls")
    assert (reply.model, reply.usage.input) == ("puppet", reply.raw["prompt_eval_count"])
    history = [
        *user("@plan"),
        {"role": "assistant", "content": reply.content, "tool_calls": reply.tool_calls},
        {"role": "tool", "tool_call_id": call["id"], "content": "Sunny"},
    ]
    final = await gateway.complete_chat("puppet", history, tools=[WEATHER])
    assert (final.content, final.tool_calls) == ("Hello from the puppet!!", None)


async def test_complete_and_embed(gateway):
    assert await gateway.complete("puppet", "Once upon a time", max_tokens=2) == "Hello from"
    assert [len(vector) for vector in await gateway.embed("minilm", ["a", "b"])] == [384, 384]


async def test_a_stream_ends_with_the_whole_reply(gateway):
    chunks = [chunk async for chunk in gateway.stream_chat("puppet", user("@think"))]
    assert "".join(chunk.thinking for chunk in chunks) == chunks[-1].reply.thinking == "Let me ponder."
    assert "".join(chunk.content for chunk in chunks) == chunks[-1].reply.content == "Forty-two."


async def test_failures_are_runtime_errors(gateway):
    with pytest.raises(RuntimeError, match="not found") as failure:
        await gateway.complete_chat("absent", user("hi"))
    assert failure.value.kind == "not_found"
    with pytest.raises(GatewayError, match="temperature"):
        await gateway.complete_chat("puppet", user("hi"), temperature="hot")
    with pytest.raises(GatewayError, match="without finishing"):
        async for _ in gateway.stream_chat("puppet", user("@stuck")):
            pass


async def test_closing_a_stream_cancels_the_upstream_call(fake_ollama):
    fake_ollama.chat(say("Hi"), STALL)
    async with Gateway(local(fake_ollama.url)) as gateway:
        async with contextlib.aclosing(gateway.stream_chat("fake", user("hi"))) as chunks:
            assert (await anext(chunks)).content == "Hi"
        assert await asyncio.to_thread(fake_ollama.received("/api/chat")[0].disconnected.wait, 10)


async def test_a_slow_consumer_is_not_taken_for_a_silent_provider(fake_ollama):
    go_on, config = threading.Event(), local(fake_ollama.url)
    config["providers"]["local"]["idle_seconds"] = 0.5
    fake_ollama.chat(say("One"), go_on, say(" two"), done())
    async with Gateway(config) as gateway:
        async for chunk in gateway.stream_chat("fake", user("hi")):
            if chunk.content == "One":
                go_on.set()
                await asyncio.sleep(1.2)
    assert chunk.reply.content == "One two"


@pytest.mark.parametrize("with_middleware", [False, True])
async def test_the_app_can_be_mounted_and_given_middleware(with_middleware):
    outer, inner, seen = FastAPI(), create_app(MOCK), []
    outer.mount("/llm", inner)
    if with_middleware:

        @inner.middleware("http")
        async def watch(request, call_next):
            seen.append(request.url.path)
            return await call_next(request)

    transport = httpx.ASGITransport(outer)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost/llm") as client:
        reply = await client.post("/v1/chat/completions", json={"model": "mock", "messages": user("hi")})
        assert (await client.get("/health")).status_code == 200
    await inner.engine.stop()
    assert reply.json()["choices"][0]["message"]["content"] == "hi"
    assert ("/llm/v1/chat/completions" in seen) == with_middleware


def test_the_codecs_need_no_server():
    code = (
        "import sys; from tolka_codecs.registry import codecs; codecs();"
        "print(sorted({'tolka', 'asyncio', 'aiohttp', 'fastapi'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
