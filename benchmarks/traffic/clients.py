"""How a client of each frontend writes a conversation and reads the reply. Shares no code with the gateway."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from benchmarks.traffic.conversations import Conversation, Json


@dataclass(frozen=True)
class Client:
    write: Callable[[Conversation, str, bool], tuple[str, Json]]  # from a model and `stream` to a path and a body
    whole: Callable[[Json], str]  # the text or tool arguments of a reply
    piece: Callable[[Json], str]  # and those of one frame of a stream
    ends: Callable[[Json], bool]  # whether a frame reports a clean stop


def _dumps(value: Json) -> str:
    return msgspec.json.encode(value).decode()


def _functions(talk: Conversation, schema_key: str = "parameters") -> list[Json]:
    return [{"name": tool.name, "description": tool.description, schema_key: tool.schema} for tool in talk.tools]


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _write_chat(talk: Conversation, model: str, stream: bool) -> tuple[str, Json]:
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{talk.png}"}}
    question = [image, {"type": "text", "text": talk.question}] if talk.png else talk.question
    messages: list[Json] = [{"role": "system", "content": talk.system}] if talk.system else []
    messages.append({"role": "user", "content": question})
    for step in talk.steps:
        call = {"id": step.id, "type": "function", "function": {"name": step.tool, "arguments": _dumps(step.arguments)}}
        messages.append({"role": "assistant", "content": step.text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": step.id, "content": step.result})
    tools = [{"type": "function", "function": function} for function in _functions(talk)]
    return "/v1/chat/completions", _given(model=model, messages=messages, tools=tools, stream=stream)


def _chat_said(message: Json) -> str:
    if calls := message.get("tool_calls"):
        arguments = calls[0]["function"].get("arguments", "")
        return arguments if isinstance(arguments, str) else _dumps(arguments)
    return message.get("content") or ""


def _write_ollama(talk: Conversation, model: str, stream: bool) -> tuple[str, Json]:
    messages: list[Json] = [{"role": "system", "content": talk.system}] if talk.system else []
    messages.append(_given(role="user", content=talk.question, images=talk.png and [talk.png]))
    for step in talk.steps:
        call = {"function": {"name": step.tool, "arguments": step.arguments}}
        messages.append({"role": "assistant", "content": step.text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_name": step.tool, "content": step.result})
    tools = [{"type": "function", "function": function} for function in _functions(talk)]
    return "/api/chat", _given(model=model, messages=messages, tools=tools) | {"stream": stream}


def _responses(store: bool) -> Client:
    def write(talk: Conversation, model: str, stream: bool) -> tuple[str, Json]:
        image = [{"type": "input_image", "image_url": f"data:image/png;base64,{talk.png}"}] if talk.png else []
        items: list[Json] = [{"role": "user", "content": [*image, {"type": "input_text", "text": talk.question}]}]
        for step in talk.steps:
            items += [
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]},
                {"type": "function_call", "call_id": step.id, "name": step.tool, "arguments": _dumps(step.arguments)},
                {"type": "function_call_output", "call_id": step.id, "output": step.result},
            ]
        tools = [{"type": "function", "strict": False, **function} for function in _functions(talk)]
        body = _given(model=model, instructions=talk.system, input=items, tools=tools, stream=stream)
        return "/v1/responses", body | {"store": store}

    return Client(
        write,
        whole=lambda reply: "".join(item.get("arguments") or item["content"][0]["text"] for item in reply["output"]),
        piece=lambda frame: frame.get("delta", ""),
        ends=lambda frame: frame["type"] == "response.completed",
    )


def _write_anthropic(talk: Conversation, model: str, stream: bool) -> tuple[str, Json]:
    source = {"type": "base64", "media_type": "image/png", "data": talk.png}
    question = [{"type": "image", "source": source}, {"type": "text", "text": talk.question}]
    messages: list[Json] = [{"role": "user", "content": question if talk.png else talk.question}]
    for step in talk.steps:
        call = {"type": "tool_use", "id": step.id, "name": step.tool, "input": step.arguments}
        result = {"type": "tool_result", "tool_use_id": step.id, "content": step.result}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": step.text}, call]})
        messages.append({"role": "user", "content": [result]})
    body = _given(model=model, system=talk.system, messages=messages, tools=_functions(talk, "input_schema"))
    return "/v1/messages", body | {"max_tokens": 4096, "stream": stream}


def _anthropic_piece(frame: Json) -> str:
    delta = frame.get("delta", {})
    return delta.get("text") or delta.get("partial_json") or ""


def _write_gemini(talk: Conversation, model: str, stream: bool) -> tuple[str, Json]:
    image = [{"inlineData": {"mimeType": "image/png", "data": talk.png}}] if talk.png else []
    contents: list[Json] = [{"role": "user", "parts": [*image, {"text": talk.question}]}]
    for step in talk.steps:
        call = {"functionCall": {"name": step.tool, "args": step.arguments}}
        result = {"functionResponse": {"name": step.tool, "response": {"output": step.result}}}
        contents += [{"role": "model", "parts": [{"text": step.text}, call]}, {"role": "user", "parts": [result]}]
    tools = [{"functionDeclarations": _functions(talk, "parametersJsonSchema")}] if talk.tools else []
    body = _given(systemInstruction=talk.system and {"parts": [{"text": talk.system}]}, contents=contents, tools=tools)
    return f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}", body


def _gemini_said(reply: Json) -> str:
    parts = reply["candidates"][0].get("content", {}).get("parts", [])
    return "".join(_dumps(part["functionCall"]["args"]) if "functionCall" in part else part["text"] for part in parts)


CLIENTS = {
    "chat": Client(
        _write_chat,
        whole=lambda reply: _chat_said(reply["choices"][0]["message"]),
        piece=lambda frame: _chat_said(frame["choices"][0]["delta"]) if frame["choices"] else "",
        ends=lambda frame: any(choice.get("finish_reason") in ("stop", "tool_calls") for choice in frame["choices"]),
    ),
    "responses": _responses(store=False),
    "responses, stored": _responses(store=True),
    "anthropic": Client(
        _write_anthropic,
        whole=lambda reply: "".join(block.get("text") or _dumps(block["input"]) for block in reply["content"]),
        piece=_anthropic_piece,
        ends=lambda frame: frame["type"] == "message_stop",
    ),
    "ollama": Client(
        _write_ollama,
        whole=lambda reply: _chat_said(reply["message"]),
        piece=lambda frame: _chat_said(frame["message"]),
        ends=lambda frame: frame["done"],
    ),
    "gemini": Client(
        _write_gemini,
        whole=_gemini_said,
        piece=_gemini_said,
        ends=lambda frame: frame["candidates"][0].get("finishReason") == "STOP",
    ),
}
