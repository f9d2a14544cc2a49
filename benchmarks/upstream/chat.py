"""A cued reply in each provider's dialect: whole, or as one frame a token with the frames around them."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import msgspec
from msgspec.json import encode

from benchmarks.traffic.conversations import Json
from benchmarks.traffic.cue import PROMPT_TOKENS, Cue, reply_tokens

MODEL = "bench"
_TOOL, _CALL_ID = "tool_0", "call_k3v9x2mq"


@dataclass(frozen=True)
class Rendered:
    whole: Json
    before: bytes
    tokens: list[bytes]
    after: bytes
    stream_type: str = "text/event-stream"

    @cached_property
    def body(self) -> bytes:
        return encode(self.whole)

    @cached_property
    def burst(self) -> bytes:
        """With each token in an HTTP chunk of its own, as real servers send them, though all leave in one write."""
        chunks = filter(None, [self.before, *self.tokens, self.after])
        return b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


def _data(payload: Json) -> bytes:
    return b"data: " + encode(payload) + b"\n\n"


def _event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\n".encode() + _data({"type": kind, **fields})


def _aws_event(kind: str, **fields: object) -> bytes:
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = encode(fields | {"p": "abcdefghijklmnop"})  # Bedrock pads each event
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + zlib.crc32(prelude).to_bytes(4) + headers + payload
    return message + zlib.crc32(message).to_bytes(4)


def _ollama(tokens: list[str], tool: bool) -> Rendered:
    def line(number: int, **message: object) -> Json:
        head = {"model": MODEL, "created_at": f"2026-01-01T00:00:00.{number * 7919 % 10**9:09}Z"}
        return head | {"message": {"role": "assistant", "content": "", **message}, "done": False}

    end = {"done": True, "done_reason": "stop", "total_duration": 912345678, "load_duration": 12345678}
    end |= {"prompt_eval_count": PROMPT_TOKENS, "prompt_eval_duration": 123456789}
    end |= {"eval_count": len(tokens), "eval_duration": 765432109}
    if tool:
        function = {"index": 0, "name": _TOOL, "arguments": msgspec.json.decode("".join(tokens))}
        whole = line(0, tool_calls=[{"id": _CALL_ID, "function": function}])
        lines = [whole]
    else:
        whole, lines = line(0, content="".join(tokens)), [line(n, content=token) for n, token in enumerate(tokens)]
    frames = [encode(each) + b"\n" for each in lines]
    return Rendered(whole | end, b"", frames, encode(line(0) | end) + b"\n", "application/x-ndjson")


def _openai(tokens: list[str], tool: bool) -> Rendered:
    head = {"id": "chatcmpl-9f2k1x7c", "object": "chat.completion.chunk", "created": 1767225600, "model": MODEL}

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        return _data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    def call(arguments: str) -> Json:
        return {"id": _CALL_ID, "type": "function", "function": {"name": _TOOL, "arguments": arguments}}

    text, finish = "".join(tokens), "tool_calls" if tool else "stop"
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": len(tokens)}
    usage["total_tokens"] = sum(usage.values())
    message: Json = {"content": None, "tool_calls": [call(text)]} if tool else {"content": text}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    opening: Json = {"tool_calls": [{"index": 0, **call("")}]} if tool else {"content": ""}
    return Rendered(
        head | {"object": "chat.completion", "choices": [choice], "usage": usage},
        chunk({"role": "assistant", **opening}),
        [
            chunk({"tool_calls": [{"index": 0, "function": {"arguments": t}}]} if tool else {"content": t})
            for t in tokens
        ],
        chunk({}, finish) + _data(head | {"choices": [], "usage": usage}) + b"data: [DONE]\n\n",
    )


def _responses(tokens: list[str], tool: bool) -> Rendered:
    numbers = iter(range(len(tokens) + 10))

    def event(kind: str, **fields: object) -> bytes:
        return _event(f"response.{kind}", sequence_number=next(numbers), **fields)

    text, part = "".join(tokens), {"type": "output_text", "text": "", "annotations": []}
    call = {"type": "function_call", "call_id": _CALL_ID, "name": _TOOL, "arguments": ""}
    empty: Json = {"id": "item_1", **(call if tool else {"type": "message", "role": "assistant", "content": []})}
    item = empty | {"status": "completed"} | ({"arguments": text} if tool else {"content": [part | {"text": text}]})
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": len(tokens), "total_tokens": PROMPT_TOKENS + len(tokens)}
    head = {"id": "resp_9f2k1x7c", "object": "response", "created_at": 1767225600, "model": MODEL}
    whole = head | {"status": "completed", "output": [item], "usage": usage}
    place: Json = {"item_id": "item_1", "output_index": 0} | ({} if tool else {"content_index": 0})

    before = event("created", response=head | {"status": "in_progress", "output": []})
    before += event("output_item.added", output_index=0, item=empty | {"status": "in_progress"})
    if tool:
        frames = [event("function_call_arguments.delta", **place, delta=token) for token in tokens]
        after = event("function_call_arguments.done", **place, arguments=text)
    else:
        before += event("content_part.added", **place, part=part)
        frames = [event("output_text.delta", **place, delta=token, logprobs=[]) for token in tokens]
        after = event("output_text.done", **place, text=text, logprobs=[])
        after += event("content_part.done", **place, part=part | {"text": text})
    after += event("output_item.done", output_index=0, item=item) + event("completed", response=whole)
    return Rendered(whole, before, frames, after)


def _anthropic(tokens: list[str], tool: bool) -> Rendered:
    text = "".join(tokens)
    empty: Json = (
        {"type": "tool_use", "id": _CALL_ID, "name": _TOOL, "input": {}} if tool else {"type": "text", "text": ""}
    )
    block = empty | ({"input": msgspec.json.decode(text)} if tool else {"text": text})
    kind, key = ("input_json_delta", "partial_json") if tool else ("text_delta", "text")
    head = {"id": "msg_9f2k1x7c", "type": "message", "role": "assistant", "model": MODEL}
    stop = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": len(tokens)}
    opening = head | dict.fromkeys(stop) | {"content": [], "usage": usage | {"output_tokens": 1}}
    return Rendered(
        head | stop | {"content": [block], "usage": usage},
        _event("message_start", message=opening) + _event("content_block_start", index=0, content_block=empty),
        [_event("content_block_delta", index=0, delta={"type": kind, key: token}) for token in tokens],
        _event("content_block_stop", index=0)
        + _event("message_delta", delta=stop, usage=usage)
        + _event("message_stop"),
    )


def _gemini(tokens: list[str], tool: bool) -> Rendered:
    def reply(part: Json, count: int, **end: str) -> Json:
        candidate = {"content": {"parts": [part], "role": "model"}, **end, "index": 0}
        usage = {"promptTokenCount": PROMPT_TOKENS, "candidatesTokenCount": count}
        usage["totalTokenCount"] = sum(usage.values())
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": MODEL, "responseId": "9f2k1x7c"}

    text = "".join(tokens)
    part: Json = {"functionCall": {"name": _TOOL, "args": msgspec.json.decode(text)}} if tool else {"text": text}
    parts = [part] if tool else [{"text": token} for token in tokens]
    return Rendered(
        reply(part, len(tokens), finishReason="STOP"),
        b"",
        [_data(reply(each, count)) for count, each in enumerate(parts, 1)],
        _data(reply({"text": ""}, len(tokens), finishReason="STOP")),
    )


def _bedrock(tokens: list[str], tool: bool) -> Rendered:
    text, stop, use = "".join(tokens), "tool_use" if tool else "end_turn", {"toolUseId": _CALL_ID, "name": _TOOL}
    block = {"toolUse": use | {"input": msgspec.json.decode(text)}} if tool else {"text": text}
    usage = {"inputTokens": PROMPT_TOKENS, "outputTokens": len(tokens), "totalTokens": PROMPT_TOKENS + len(tokens)}
    totals = {"usage": usage, "metrics": {"latencyMs": 912}}
    deltas = [{"toolUse": {"input": token}} if tool else {"text": token} for token in tokens]
    before = _aws_event("messageStart", role="assistant")
    before += _aws_event("contentBlockStart", contentBlockIndex=0, start={"toolUse": use}) if tool else b""
    after = _aws_event("contentBlockStop", contentBlockIndex=0) + _aws_event("messageStop", stopReason=stop)
    return Rendered(
        {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": stop, **totals},
        before,
        [_aws_event("contentBlockDelta", contentBlockIndex=0, delta=delta) for delta in deltas],
        after + _aws_event("metadata", **totals),
        "application/vnd.amazon.eventstream",
    )


# By the last word of the path.
RENDERERS: dict[str, Callable[[list[str], bool], Rendered]] = {
    "chat": _ollama,
    "completions": _openai,
    "responses": _responses,
    "messages": _anthropic,
    "generateContent": _gemini,
    "streamGenerateContent": _gemini,
    "converse": _bedrock,
    "converse-stream": _bedrock,
}


@cache
def render(action: str, cue: Cue) -> Rendered:
    return RENDERERS[action](reply_tokens(cue), cue.script == "tool")
