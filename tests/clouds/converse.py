"""Bedrock's side of a conversation, judged by botocore's model of the service and its reader of event streams."""

import base64
import json
import re
import struct
import zlib
from functools import cache

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters

from tests.rig.upstream import Reply, Stream

# No test may leave the credential chain a way to the metadata service.
AWS_ENV = {"AWS_EC2_METADATA_DISABLED": "true"}
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "us.amazon.nova-lite-v1:0"
USAGE = {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}
_OPERATIONS = {"converse": "Converse", "converse-stream": "ConverseStream", "count-tokens": "CountTokens"}


@cache
def _operation(name):
    return ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2")).operation_model(name)


def checked(request):
    """The body, once it has passed the service's model and the rules that Bedrock states in its errors."""
    model, _, action = request.path.removeprefix("/model/").rpartition("/")
    shape = _operation(_OPERATIONS[action]).input_shape
    validate_parameters({"modelId": model, **request.json}, shape)
    _check_values(request.json, shape)
    body = request.json.get("input", {}).get("converse", request.json)
    roles = [message["role"] for message in body["messages"]]
    assert roles == (["user", "assistant"] * len(roles))[: len(roles)]
    assert all(message["content"] for message in body["messages"])
    blocks = [block for message in body["messages"] for block in message["content"]]
    assert all(block["text"].strip() for block in blocks if "text" in block)
    assert "toolConfig" in body or not any(block.keys() & {"toolUse", "toolResult"} for block in blocks)
    return request.json


def _check_values(value, shape):
    """botocore leaves patterns, enumerations and maxima to the server."""
    rules = shape.metadata
    if shape.type_name == "structure" and not shape.is_document_type:
        for key, inner in value.items():
            _check_values(inner, shape.members[key])
    elif shape.type_name == "list":
        for inner in value:
            _check_values(inner, shape.member)
    elif shape.type_name == "blob":
        base64.b64decode(value, validate=True)
    elif shape.type_name in ("string", "float", "integer"):
        assert value in rules.get("enum", [value])
        assert "pattern" not in rules or re.fullmatch(rules["pattern"], value)
        assert "max" not in rules or (len(value) if isinstance(value, str) else value) <= rules["max"]


def signature_holds(request, secret, region="us-east-1"):
    """As the server would check it: from what arrived."""
    found = re.search(r"Credential=(\w+)/.*SignedHeaders=(.*), Signature=(\w+)", request.headers["authorization"])
    key, signed, signature = found.groups()
    headers = {name: request.headers[name] for name in signed.split(";")}
    seen = AWSRequest(request.method, f"http://{headers['host']}{request.raw_path}", headers, request.body)
    seen.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials(key, secret), "bedrock", region)
    return auth.signature(auth.string_to_sign(seen, auth.canonical_request(seen)), seen) == signature


def message(headers, payload):
    """A header's value is text, or the bytes of its type and value."""
    block = b""
    for name, value in headers.items():
        typed = value if isinstance(value, bytes) else struct.pack(">BH", 7, len(value.encode())) + value.encode()
        block += bytes([len(name)]) + name.encode() + typed
    head = struct.pack(">II", 16 + len(block) + len(payload), len(block))
    whole = head + zlib.crc32(head).to_bytes(4) + block + payload
    return whole + zlib.crc32(whole).to_bytes(4)


def read_by_botocore(data):
    buffer = EventStreamBuffer()
    buffer.add_data(data)
    return [({k: v for k, v in each.headers.items() if isinstance(v, str)}, each.payload) for each in buffer]


def event(kind, **fields):
    validate_parameters(fields, _operation("ConverseStream").output_shape.members["stream"].members[kind])
    return message({":event-type": kind, ":message-type": "event"}, json.dumps(fields | {"p": "abc"}).encode())


def exception(kind, words):
    return message({":exception-type": kind, ":message-type": "exception"}, json.dumps({"message": words}).encode())


def events(*blocks, stop="end_turn", usage=USAGE):
    yield event("messageStart", role="assistant")
    for index, block in enumerate(blocks):
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield event("contentBlockStart", contentBlockIndex=index, start=start)
            text = json.dumps(use["input"])
            deltas = [{"toolUse": {"input": piece}} for piece in (text[:3], text[3:])]
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {k: v}} for k, v in thought.get("reasoningText", thought).items()]
        else:
            deltas = [{"text": piece} for piece in (block["text"][:2], block["text"][2:])]
        yield from (event("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield event("contentBlockStop", contentBlockIndex=index)
    yield event("messageStop", stopReason=stop)
    yield event("metadata", usage=usage, metrics={"latencyMs": 1})


def stream(steps):
    return Stream(list(steps), content_type="application/vnd.amazon.eventstream")


def answer(*blocks, stop="end_turn", usage=USAGE):
    """Answers either endpoint, and fails the test for a request that Bedrock would refuse."""

    def reply(request):
        checked(request)
        if request.path.endswith("-stream"):
            return stream(events(*blocks, stop=stop, usage=usage))
        return {"output": {"message": {"role": "assistant", "content": blocks}}, "stopReason": stop, "usage": usage}

    return reply


def refusal(status, name, words):
    return Reply({"message": words}, status, headers={"x-amzn-errortype": f"{name}:http://internal.example/"})
