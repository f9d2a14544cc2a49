"""For each chat backend, a provider that thinks and calls a tool, and then answers. Each speaks in its own words."""

import base64
import json
import struct
import zlib

from tests.rig.fake_ollama import call, done, say
from tests.rig.upstream import Stream, sse

THOUGHT, ANSWER, RESULT = "I should look.", "It is sunny.", "Sun, 20 degrees"
SEALS = {
    issuer: base64.b64encode(f"Sealed by {issuer}".encode()).decode()
    for issuer in ("openai-responses", "anthropic", "gemini", "bedrock")
}
CITY = {"city": "Oslo"}
ARGUMENTS = json.dumps(CITY)


def answers(request):
    return RESULT.encode() in request.body


def openai(request):
    made = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": ARGUMENTS}}
    pieces = [{"content": ANSWER}] if answers(request) else [{"reasoning_content": THOUGHT}, {"tool_calls": [made]}]
    end = {"index": 0, "finish_reason": "stop" if answers(request) else "tool_calls"}
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    if not request.json.get("stream"):
        message = {key: value for piece in pieces for key, value in piece.items()}
        return {"choices": [{**end, "message": {"role": "assistant", **message}}], "usage": usage}
    chunks = [{"choices": [{"index": 0, "delta": piece}]} for piece in pieces]
    return sse(*chunks, {"choices": [{**end, "delta": {}}]}, {"choices": [], "usage": usage}, "[DONE]")


def responses(request):
    said = {"type": "output_text", "text": ANSWER, "annotations": []}
    summary = {"type": "summary_text", "text": THOUGHT}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [summary], "encrypted_content": SEALS["openai-responses"]}
    made = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "get_weather", "arguments": ARGUMENTS}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [said]}
    items = [message] if answers(request) else [thought, made]
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    whole = {"id": "resp_1", "object": "response", "status": "completed", "output": items, "usage": usage}
    if not request.json.get("stream"):
        return whole
    growth = {
        "message": ({"content": []}, "output_text", {"delta": ANSWER, "content_index": 0}),
        "reasoning": ({"summary": []}, "reasoning_summary_text", {"delta": THOUGHT, "summary_index": 0}),
        "function_call": ({"arguments": ""}, "function_call_arguments", {"delta": ARGUMENTS}),
    }
    events = [("response.created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(items):
        empty, name, delta = growth[item["type"]]
        events += [
            ("response.output_item.added", {"output_index": index, "item": item | empty}),
            (f"response.{name}.delta", {"output_index": index, "item_id": item["id"], **delta}),
            ("response.output_item.done", {"output_index": index, "item": item}),
        ]
    return named(*events, ("response.completed", {"response": whole}))


def named(*events):
    return sse(*((name, {"type": name, **fields}) for name, fields in events))


def anthropic(request):
    thought = {"type": "thinking", "thinking": THOUGHT, "signature": SEALS["anthropic"]}
    made = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": CITY}
    blocks = [{"type": "text", "text": ANSWER}] if answers(request) else [thought, made]
    end = {"stop_reason": "end_turn" if answers(request) else "tool_use", "stop_sequence": None}
    usage = {"input_tokens": 7, "output_tokens": 3}
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "content": blocks, "usage": usage, **end}
    if not request.json.get("stream"):
        return whole
    growth = {
        "text": ({"text": ""}, [("text_delta", "text", ANSWER)]),
        "thinking": (
            {"thinking": "", "signature": ""},
            [("thinking_delta", "thinking", THOUGHT), ("signature_delta", "signature", SEALS["anthropic"])],
        ),
        "tool_use": ({"input": {}}, [("input_json_delta", "partial_json", ARGUMENTS)]),
    }
    events = [("message_start", {"message": {**whole, "content": [], "stop_reason": None}})]
    for index, block in enumerate(blocks):
        empty, deltas = growth[block["type"]]
        events.append(("content_block_start", {"index": index, "content_block": block | empty}))
        events += [("content_block_delta", {"index": index, "delta": {"type": t, k: v}}) for t, k, v in deltas]
        events.append(("content_block_stop", {"index": index}))
    return named(*events, ("message_delta", {"delta": end, "usage": usage}), ("message_stop", {}))


def gemini(request):
    made = {"functionCall": {"name": "get_weather", "args": CITY}, "thoughtSignature": SEALS["gemini"]}
    parts = [{"text": ANSWER}] if answers(request) else [{"text": THOUGHT, "thought": True}, made]
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10}

    def chunk(parts, **end):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **end}], "usageMetadata": usage}

    if not request.path.endswith(":streamGenerateContent"):
        return chunk(parts, finishReason="STOP")
    return sse(*(chunk([part]) for part in parts[:-1]), chunk(parts[-1:], finishReason="STOP"))


def bedrock(request):
    thought = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SEALS["bedrock"]}}}
    use = {"toolUseId": "tooluse_1", "name": "get_weather"}
    end = {"stopReason": "end_turn" if answers(request) else "tool_use"}
    usage = {"usage": {"inputTokens": 7, "outputTokens": 3, "totalTokens": 10}}
    if not request.path.endswith("/converse-stream"):
        blocks = [{"text": ANSWER}] if answers(request) else [thought, {"toolUse": {**use, "input": CITY}}]
        return {"output": {"message": {"role": "assistant", "content": blocks}}, **end, **usage}
    steps = [(0, "Delta", {"delta": {"text": ANSWER}}), (0, "Stop", {})]
    if not answers(request):
        steps = [
            (0, "Delta", {"delta": {"reasoningContent": {"text": THOUGHT}}}),
            (0, "Delta", {"delta": {"reasoningContent": {"signature": SEALS["bedrock"]}}}),
            (0, "Stop", {}),
            (1, "Start", {"start": {"toolUse": use}}),
            (1, "Delta", {"delta": {"toolUse": {"input": ARGUMENTS}}}),
            (1, "Stop", {}),
        ]
    events = [(f"contentBlock{name}", {"contentBlockIndex": index, **fields}) for index, name, fields in steps]
    events = [("messageStart", {"role": "assistant"}), *events, ("messageStop", end), ("metadata", usage)]
    return Stream([binary_event(*event) for event in events], content_type="application/vnd.amazon.eventstream")


def binary_event(name, payload):
    """A payload of bytes goes out as it is."""
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key, 7, len(value)) + value
        for key, value in ((b":message-type", b"event"), (b":event-type", name.encode()))
    )
    rest = headers + (payload if isinstance(payload, bytes) else json.dumps(payload).encode())
    prelude = struct.pack(">II", len(rest) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + rest
    return message + struct.pack(">I", zlib.crc32(message))


def script(fake):
    """Makes one fake Ollama stand in for all the providers, and gives their configuration."""
    first, second = (
        fake.script(say(thinking=THOUGHT), call("get_weather", **CITY), done()),
        fake.script(say(ANSWER), done()),
    )
    fake.on("/api/chat", lambda request: (second if answers(request) else first)(request))
    fake.on("*/chat/completions", openai)
    fake.on("/v1/responses", responses)
    fake.on("/v1/messages", anthropic)
    fake.on("*enerateContent", gemini)
    fake.on("/model/*", bedrock)
    root, v1 = ({"base_url": fake.url + path, "api_key": "dummy-key"} for path in ("", "/v1"))
    targets = {
        "ollama": ({"base_url": fake.url}, "fake"),
        "openai": (v1, "any"),
        "azure": (root, "gpt-5.1"),
        "openai-responses": (v1, "gpt-5.1"),
        "anthropic": (root, "claude-sonnet-4-5"),
        "gemini": (root, "gemini-3-pro-preview"),
        "bedrock": (root | {"region": "us-east-1"}, "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    }
    return {
        "providers": {name: {"type": name, **settings} for name, (settings, _) in targets.items()},
        "models": {name: {"targets": f"{name}/{model}", "think": True} for name, (_, model) in targets.items()},
    }
