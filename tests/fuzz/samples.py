"""Valid requests and replies that use as much of each dialect as they can."""

import json
from types import SimpleNamespace

from tests.laws import providers
from tests.laws.samples import PNG
from tests.rig.fake_ollama import call, done, say

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "pattern": "^[A-Z]", "maxLength": 40, "description": "Where"},
        "days": {"anyOf": [{"type": "integer", "minimum": 1, "multipleOf": 1}, {"type": "null"}], "default": 1},
        "units": {"type": "array", "items": {"$ref": "#/$defs/a"}, "minItems": 1},
    },
    "required": ["city"],
    "additionalProperties": False,
    "$defs": {"a": {"allOf": [{"enum": ["C", "F"]}, {"oneOf": [{"const": "C"}, {"format": "date"}]}]}},
}
NAME, CITY, ARGUMENTS = "get_weather", providers.CITY, providers.ARGUMENTS
FUNCTION = {"name": NAME, "description": "Looks outside.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
IMAGE, PDF = f"data:image/png;base64,{PNG}", "data:application/pdf;base64,JVBERi0="
USER = {"role": "user", "content": "Hi"}
TEXT = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
SAMPLING = {"model": "m", "temperature": 0.5, "top_p": 0.9, "stream": True}
FORMAT = {"name": "a", "schema": SCHEMA, "strict": True}
CALL = {"id": "call_1", "type": "function", "function": {"name": NAME, "arguments": ARGUMENTS}}

CHAT = [
    {"role": "system", "content": [TEXT]},
    {"role": "user", "name": "a", "content": [{"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}}]},
    {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Sun"},
]
FILES = [
    {"type": "file", "file": {"file_data": PDF, "filename": "a.pdf"}},
    {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
]
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": IMAGE}]},
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}], "encrypted_content": "AA"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "So", "annotations": []}]},
    {"type": "function_call", "call_id": "call_1", "name": NAME, "arguments": ARGUMENTS},
    {"type": "function_call_output", "call_id": "call_1", "output": "Sun"},
    {"type": "custom_tool_call", "call_id": "call_2", "name": "patch", "input": "a"},
    {"type": "custom_tool_call_output", "call_id": "call_2", "output": [{"type": "input_text", "text": "Done"}]},
]
ITEM_TOOLS = [
    {"type": "function", **FUNCTION, "strict": True},
    {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /a/"}},
    {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f", "defer_loading": True}]},
    {"type": "web_search"},
]
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
DOCUMENT = {"type": "document", "title": "A", "source": {"type": "text", "media_type": "text/plain", "data": "Hi"}}
USE = {"type": "tool_use", "id": "toolu_1", "name": NAME, "input": CITY}
BLOCKS = [
    {"role": "user", "content": [TEXT, DOCUMENT]},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "AA"}, USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": [TEXT, PICTURE]}]},
]
CONTENTS = [
    {"role": "user", "parts": [{"text": "Hi"}, {"inline_data": {"mime_type": "image/png", "data": PNG}}]},
    {"role": "model", "parts": [{"functionCall": {"name": NAME, "args": CITY}, "thoughtSignature": "AAAA"}]},
    {"role": "user", "parts": [{"functionResponse": {"name": NAME, "response": {"output": "Sun"}}}]},
]
OPENAPI = {"type": "OBJECT", "properties": {"city": {"type": "STRING", "nullable": True, "max_length": "9"}}}
DECLARED = [
    {"functionDeclarations": [{"name": NAME, "parameters": OPENAPI}, {"name": "f", "parametersJsonSchema": {}}]}
]
GENERATE = {"contents": CONTENTS, "tools": DECLARED, "toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}
SETTINGS = {"responseMimeType": "application/json", "responseSchema": OPENAPI, "thinkingConfig": {"thinkingBudget": 9}}
CONTENT = {"parts": [{"text": "Hi"}]}
NATIVE = [
    USER | {"images": [PNG]},
    {"role": "assistant", "thinking": "Hm", "tool_calls": [{"function": {"name": NAME, "arguments": CITY}}]},
    {"role": "tool", "tool_name": NAME, "content": "Sun"},
]
OPTIONS = {"num_ctx": 4096, "num_predict": 9, "stop": ["END"], "seed": 1, "top_k": 4, "temperature": 1}
GEMINI = "/v1beta/models/{model:path}"

# By the path of the route.
REQUESTS = {
    "/v1/chat/completions": [
        SAMPLING | {"messages": CHAT, "tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False},
        {"model": "m", "messages": [USER], "response_format": {"type": "json_schema", "json_schema": FORMAT}},
        SAMPLING | {"messages": [USER], "n": 2, "stop": ["END"], "seed": 1, "reasoning_effort": "low", "user": "a"},
        {
            "model": "m",
            "messages": [USER],
            "logprobs": True,
            "top_logprobs": 1,
            "max_tokens": 9,
            "metadata": {"a": "b"},
        },
        {"model": "m", "messages": [USER | {"content": FILES}], "functions": [FUNCTION], "function_call": "auto"},
    ],
    "/v1/completions": [SAMPLING | {"prompt": ["a", "b"], "max_tokens": 9, "stop": "END", "echo": False}],
    "/v1/embeddings": [{"model": "m", "input": ["a"], "dimensions": 2, "encoding_format": "base64"}],
    "/v1/responses": [
        SAMPLING | {"input": ITEMS, "tools": ITEM_TOOLS, "reasoning": {"effort": "low", "summary": "auto"}},
        {
            "model": "m",
            "input": "Hi",
            "instructions": "Be brief",
            "text": {"format": {"type": "json_schema", **FORMAT}},
        },
        SAMPLING | {"input": [USER], "tools": ITEM_TOOLS, "tool_choice": {"type": "function", "name": NAME}},
        {"model": "m", "input": "Hi", "include": ["reasoning.encrypted_content"], "metadata": {"a": "b"}},
    ],
    "/v1/messages": [
        SAMPLING
        | {"max_tokens": 9, "system": [TEXT], "messages": BLOCKS, "tools": [{"name": NAME, "input_schema": SCHEMA}]},
        {"model": "m", "max_tokens": 4000, "messages": [USER], "thinking": {"type": "enabled", "budget_tokens": 2000}},
        {
            "model": "m",
            "max_tokens": 9,
            "messages": [USER],
            "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        },
    ],
    f"{GEMINI}:streamGenerateContent": [GENERATE | {"systemInstruction": CONTENT}],
    f"{GEMINI}:generateContent": [GENERATE, {"contents": [CONTENT], "generationConfig": SETTINGS}],
    f"{GEMINI}:countTokens": [{"generateContentRequest": GENERATE}],
    f"{GEMINI}:batchEmbedContents": [{"requests": [{"content": CONTENT, "taskType": "CLUSTERING", "title": "A"}]}],
    "/api/chat": [
        {"model": "m", "messages": NATIVE, "tools": TOOLS, "think": True, "keep_alive": "5m", "options": OPTIONS},
        {"model": "m", "messages": [USER], "format": SCHEMA, "stream": False},
    ],
    "/api/generate": [{"model": "m", "prompt": "Hi", "system": "Be brief", "format": "json", "options": OPTIONS}],
    "/api/embed": [{"model": "m", "input": ["a"], "truncate": True, "options": OPTIONS}],
    "/v2/rerank": [
        {"model": "m", "query": "a", "documents": ["a", {"text": "b"}], "top_n": 1, "return_documents": True}
    ],
}

_ERROR = {"message": "No.", "type": "a", "code": 429, "status": "A", "details": [{"retryDelay": "1s"}], "param": "a"}
ERRORS = [
    {"error": _ERROR},
    {"error": "prompt is too long: 9 tokens > 8 maximum"},
    {"message": "No.", "detail": [{"msg": "No."}]},
]
_USAGE = {"usage": {"prompt_tokens": 1, "total_tokens": 1}, "meta": {"billed_units": {"input_tokens": 1}}}
VECTORS = [
    {"data": [{"index": 0, "embedding": [0.5, 1]}], **_USAGE},
    {"data": [{"index": 0, "embedding": "AAAAAAAAAAA="}]},
    {"embeddings": [[0.5, 1]], "embedding": [0.5, 1], "prompt_eval_count": 1},
    {"embeddings": {"float": [[0.5, 1]]}, **_USAGE},
    {"embeddings": [{"values": [0.5, 1]}]},
]
RANKINGS = [{key: [{"index": 0, "relevance_score": 0.5}], **_USAGE} for key in ("results", "data")]


def chat_replies(dialect, stream):
    """Each is a list of frames. A frame of Bedrock's is its name and its payload."""
    if dialect == "ollama":
        logprobs = {"logprobs": [{"token": "a", "logprob": -1, "bytes": [97], "top_logprobs": []}]}
        tagged = f'<think>Hm</think><tool_call>{{"name":"{NAME}","arguments":{ARGUMENTS}}}</tool_call>'
        replies = [[say(thinking="Hm"), call(NAME, **CITY)], [say(ARGUMENTS) | logprobs], [say(tagged)]]
        return [[*said, done(total_duration=1)] if stream else [done() | said[-1] | {"done": True}] for said in replies]
    answer = getattr(providers, dialect.removeprefix("openai-"), providers.openai)
    path = {"gemini": ":streamGenerateContent", "bedrock": "/converse-stream"}.get(dialect, "") * stream
    replies = [
        answer(SimpleNamespace(body=body, json={"stream": stream}, path=path))
        for body in (b"", providers.RESULT.encode())
    ]
    return [[_payload(step) for step in reply.steps] if stream else [reply] for reply in replies]


def _payload(frame):
    if frame.startswith(b"\0"):
        start = 12 + int.from_bytes(frame[4:8])
        return [frame[12:start].partition(b":event-type")[2][3:].decode(), json.loads(frame[start:-4])]
    data = frame.partition(b"data: ")[2].strip()
    return data if data == b"[DONE]" else json.loads(data)
