"""What must come back on the second turn of a tool loop: seals, reasoning, and the same aliases."""

import json
import re

import pytest
from anthropic import Anthropic
from msgspec.structs import replace

from tests.anthropic.claude import (
    CALL,
    CALL_ID,
    HI,
    OMITTED,
    REDACTED,
    THOUGHT,
    WEATHER,
    answering,
    ask,
    blocks,
    message,
    text,
)
from tests.rig.puppet import WEATHER as FUNCTION
from tests.rig.upstream import Reply, Stream, Upstream
from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.anthropic.messages import Messages
from tolka_codecs.model import (
    Delta,
    End,
    PartEnd,
    PartStart,
    Reasoning,
    Seal,
    Start,
    Stop,
    Stopped,
    Text,
    ToolCall,
    Usage,
)
from tolka_codecs.protocols import HttpRequest
from tolka_codecs.stream.collect import collect

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
MODEL = "claude-sonnet-4-5"
TURN = [THOUGHT, REDACTED, text("Looking."), OMITTED, CALL]


def chat(client, stream, **request):
    """The assistant's message, without its reasoning, as most chat clients send it back."""
    if stream:
        with client.chat.completions.stream(**request) as reply:
            said = reply.until_done().current_completion_snapshot.choices[0].message
    else:
        said = client.chat.completions.create(**request).choices[0].message
    return said.model_dump(include={"role", "content", "tool_calls"})


def answered(said):
    return [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "Sunny"}]


def completion(**fields):
    return {"choices": [{"index": 0, "message": {"role": "assistant", **fields}, "finish_reason": "stop"}]}


def call(call_id, name="get_weather"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}


@both_ways
def test_signed_blocks_come_back_in_order_through_chat_and_only_for_their_caller(cloud, claude, stream):
    turn = [*TURN[:-1], {**CALL, "id": f"{CALL_ID}{stream}"}]
    claude.on("/v1/messages", answering(message(*turn, stop="tool_use")), message(text("Done.")))
    settings = {"model": MODEL, "tools": [FUNCTION], "reasoning_effort": "low"}
    history = [*HI, *answered(chat(cloud.openai, stream, messages=HI, **settings))]

    cloud.openai.chat.completions.create(messages=history, **settings)
    assert (claude.last.json["messages"][1]["content"], claude.last.json["thinking"]["type"]) == (turn, "enabled")

    stranger = cloud.clients("test-key-of-the-second").openai
    reply = stranger.chat.completions.with_raw_response.create(messages=history, **settings)
    assert claude.last.json["messages"][1]["content"] == [text("Looking."), turn[-1]]
    assert claude.last.json["thinking"] == {"type": "disabled"}
    assert "thinking=dropped" in reply.headers["x-tolka-notes"]


def test_seals_outlast_a_restart(cloud, claude):
    claude.on("/v1/messages", message(*TURN, stop="tool_use"))
    settings = {"model": MODEL, "tools": [FUNCTION], "reasoning_effort": "low"}
    history = [*HI, *answered(chat(cloud.openai, False, messages=HI, **settings))]
    cloud.restart()
    cloud.openai.chat.completions.create(messages=history, **settings)
    assert claude.last.json["messages"][1]["content"] == TURN


def test_a_seal_that_its_issuer_refuses_does_not_end_the_conversation(cloud, claude):
    stale = {"error": {"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}}
    claude.on("/v1/messages", message(*TURN, stop="tool_use"), Reply(stale, 400), message(text("Done.")))
    settings = {"model": MODEL, "tools": [FUNCTION], "reasoning_effort": "low"}
    history = [*HI, *answered(chat(cloud.openai, False, messages=HI, **settings))]
    reply = cloud.openai.chat.completions.with_raw_response.create(messages=history, **settings)
    assert reply.parse().choices[0].message.content == "Done."
    assert claude.last.json["messages"][1]["content"] == [text("Looking."), CALL]
    assert "messages[].signature=dropped" in reply.headers["x-tolka-notes"]


def test_a_client_that_drops_call_ids_gets_its_seals_back(cloud, claude):
    claude.on("/v1/messages", message(*TURN, stop="tool_use"))
    said = cloud.ollama.chat(MODEL, HI, tools=[FUNCTION], think=True).message
    result = {"role": "tool", "tool_name": "get_weather", "content": "Sunny"}
    cloud.ollama.chat(MODEL, [*HI, said, result], tools=[FUNCTION], think=True)
    assert claude.last.json["messages"][1]["content"][:-1] == TURN[:-1]


def test_a_lost_seal_costs_thinking_only_until_the_users_next_turn(cloud, claude):
    claude.on("/v1/messages", message(text("Hello")))
    loop = answered({"role": "assistant", "tool_calls": [call("call_never_seen_before")]})
    history = [*HI, *loop, {"role": "assistant", "content": "Sunny."}, *HI]
    cloud.openai.chat.completions.create(model=MODEL, messages=history, tools=[FUNCTION], reasoning_effort="low")
    assert claude.last.json["thinking"]["type"] == "enabled"


@both_ways
@pytest.mark.parametrize(("first", "second"), [(MODEL, "other/kimi"), ("other/kimi", MODEL)])
def test_a_seal_goes_back_to_its_issuer_and_to_no_other(cloud, claude, stream, first, second):
    claude.on("/v1/messages", answering(message(*TURN, stop="tool_use")))
    said = ask(cloud.anthropic, stream, model=first, messages=HI, tools=[WEATHER]).content
    result = {"type": "tool_result", "tool_use_id": CALL_ID, "content": "Sunny"}
    history = [*HI, {"role": "assistant", "content": said}, {"role": "user", "content": [result]}]

    ask(cloud.anthropic, False, model=first, messages=history, tools=[WEATHER])
    assert claude.last.json["messages"][1]["content"] == TURN

    reply = cloud.anthropic.messages.with_raw_response.create(
        model=second, max_tokens=2000, messages=history, tools=[WEATHER]
    )
    unsigned = [{**THOUGHT, "signature": ""}] if second != MODEL else []
    assert claude.last.json["messages"][1]["content"] == [*unsigned, text("Looking."), CALL]
    assert "messages[].signature=dropped" in reply.headers["x-tolka-notes"]


def test_reasoning_is_restored_for_a_target_that_demands_it_even_if_its_ids_repeat(cloud, claude):
    settings = {"model": "deepseek/deepseek-reasoner", "tools": [FUNCTION]}
    histories = {}
    for city in ("Oslo", "Rome"):
        claude.on("/chat/completions", completion(reasoning_content=city, tool_calls=[call("functions.get_weather:0")]))
        opening = [{"role": "user", "content": f"Weather in {city}?"}]
        histories[city] = [*opening, *answered(chat(cloud.openai, False, messages=opening, **settings))]
    for city, history in histories.items():
        cloud.openai.chat.completions.create(messages=history, **settings)
        assert claude.last.json["messages"][1]["reasoning_content"] == city


def test_call_ids_get_the_same_distinct_aliases_on_every_turn(cloud, claude):
    claude.on("/chat/completions", completion(content="Hello"))
    history, seen = [*HI], []
    for call_id in (CALL_ID, "call_0", "abcDEF123", "call_0", "abcDEF123"):
        history += answered({"role": "assistant", "tool_calls": [call(call_id)]})
        cloud.openai.chat.completions.create(model="mistral/mistral-large", messages=history, tools=[FUNCTION])
        sent = claude.last.json["messages"]
        ids = [turn["tool_calls"][0]["id"] for turn in sent[1::2]]
        assert ids[:-1] == seen and ids == [turn["tool_call_id"] for turn in sent[2::2]]
        seen = ids
    assert len(set(seen)) == 5 and seen[2] == "abcDEF123"
    assert all(re.fullmatch("[A-Za-z0-9]{9}", alias) for alias in seen)


@both_ways
def test_tool_names_get_aliases_that_the_client_never_sees(cloud, claude, stream):
    def answer(request):
        chosen = request.json["tool_choice"]["name"]
        return answering(message({**CALL, "name": chosen}, stop="tool_use"))(request)

    claude.on("/v1/messages", answer)
    names = ["fs.read", "fs/read", "fs_read", "x" * 200, "x" * 201]
    said = chat(
        cloud.openai,
        stream,
        model=MODEL,
        messages=[*HI, *answered({"role": "assistant", "tool_calls": [call("a", "fs.read")]})],
        tools=[{"type": "function", "function": {"name": name}} for name in names],
        tool_choice={"type": "function", "function": {"name": "fs.read"}},
    )
    sent = claude.last.json
    aliases = [tool["name"] for tool in sent["tools"]]
    assert len(set(aliases)) == 5 and all(re.fullmatch(r"[\w-]{1,64}", alias) for alias in aliases)
    assert aliases[0] == sent["tool_choice"]["name"] == sent["messages"][1]["content"][0]["name"]
    assert (aliases[2], said["tool_calls"][0]["function"]["name"]) == ("fs_read", "fs.read")


@both_ways
@pytest.mark.parametrize("late", [False, True], ids=["given at the start", "given at the end"])
def test_another_issuers_seals_return_to_their_parts_through_signatures(stream, late):
    parts = [
        Reasoning("Hm.", seal=Seal("openai", "encrypted", redacted=True, item_id="rs_1")),
        Text("Looking.", seal=Seal("google", "on the text")),
        ToolCall("a", "get_weather", "{}", seal=Seal("google", "on the call")),
        ToolCall("b", "get_weather", "{}"),
    ]
    events = [Start()]
    for part in parts:
        field = "arguments" if isinstance(part, ToolCall) else "text"
        opening = replace(part, seal=None if late else part.seal, **{field: ""})
        events += PartStart(opening), Delta(getattr(part, field)), PartEnd(0, part.seal if late else None)
    events += Stopped(Stop("tool_calls")), End(Usage(1, 1))

    def decode(*messages):
        return Messages(HttpRequest("/v1/messages", json.dumps({"model": "m", "messages": messages}).encode()))

    def serve(request):
        exchange, ctx = decode(*HI), ReplyContext("1", 0)
        if stream:
            return Stream([exchange.stream(ctx).encode(events)], content_type="text/event-stream")
        return Reply(exchange.reply(collect(events), ctx).body)

    with Upstream() as server, Anthropic(base_url=server.url, api_key="any") as client:
        server.on("/v1/messages", serve)
        said = blocks(ask(client, stream, model="m", messages=HI))
    assert decode(*HI, {"role": "assistant", "content": said}).request.messages[1].parts == parts
