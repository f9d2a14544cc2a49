"""Replies in the shapes that Claude gives, for a fake upstream."""

import json

from tests.rig.upstream import sse

KEY = "sk-ant-provider-secret"
HI = [{"role": "user", "content": "hi"}]
WEATHER = {
    "name": "get_weather",
    "description": "Get the current weather in a city",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
CALL_ID = "toolu_01AbCdEfGhIjKlMnOpQrStUv"
THOUGHT = {"type": "thinking", "thinking": "I need the weather.", "signature": "c2lnbmVkLW9uZQ=="}
REDACTED = {"type": "redacted_thinking", "data": "cmVkYWN0ZWQ="}
OMITTED = {"type": "thinking", "thinking": "", "signature": "c2lnbmVkLXR3bw=="}
CALL = {"type": "tool_use", "id": CALL_ID, "name": "get_weather", "input": {"city": "Oslo"}}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def message(*content, stop="end_turn", usage=None, **fields):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": [*content]}
    usage = usage or {"input_tokens": 5, "output_tokens": 2}
    return {**head, "stop_reason": stop, "stop_sequence": None, "usage": usage, **fields}


def event(kind, **fields):
    return kind, {"type": kind, **fields}


def block_events(index, block):
    deltas = []
    if block["type"] == "text":
        deltas = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations", ())]
        deltas.append({"type": "text_delta", "text": block["text"]})
        block = text("")
    elif block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": block["thinking"]}]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        block = {"type": "thinking", "thinking": "", "signature": ""}
    elif "input" in block:
        arguments = json.dumps(block["input"])
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", arguments[:4], arguments[4:])]
        block = {**block, "input": {}}
    return [
        event("content_block_start", index=index, content_block=block),
        *(event("content_block_delta", index=index, delta=delta) for delta in deltas),
        event("content_block_stop", index=index),
    ]


def events(reply):
    start = {**reply, "content": [], "stop_reason": None, "usage": {**reply["usage"], "output_tokens": 1}}
    ending = {key: reply[key] for key in ("stop_reason", "stop_sequence", "container") if key in reply}
    start.pop("container", None)
    return [
        event("message_start", message=start),
        event("ping"),
        *(each for index, block in enumerate(reply["content"]) for each in block_events(index, block)),
        event("message_delta", delta=ending, usage={"output_tokens": reply["usage"]["output_tokens"]}),
        event("message_stop"),
    ]


def answering(reply):
    """A handler that gives this reply, streamed if the request asks."""
    return lambda request: sse(*events(reply)) if request.json.get("stream") else reply


def events_in(response):
    """The data of each event, whose name must be its type."""
    found = []
    for frame in response.text.removesuffix("\n\n").split("\n\n"):
        name, data = frame.split("\n")
        found.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {found[-1]['type']}"
    return found


def ask(client, stream, **request):
    """The SDK's own assembly of the reply."""
    request = {"max_tokens": 2000, **request}
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as reply:
        return reply.get_final_message()


def blocks(reply):
    return [block.to_dict(exclude_none=True) for block in reply.content]
