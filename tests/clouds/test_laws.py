"""The laws of every dialect, for each family on Bedrock and for Cohere's chat."""

import dataclasses
import json

import pytest

from tests.clouds.converse import CLAUDE, NOVA, USAGE, events
from tolka_codecs import laws
from tolka_codecs.dialects.bedrock import BedrockCodec
from tolka_codecs.dialects.bedrock.families import profile_of
from tolka_codecs.dialects.cohere import CohereCodec
from tolka_codecs.model import ChatRequest, Message, Text

REQUEST = ChatRequest("m", [Message("system", [Text("Be brief.")]), Message("user", [Text("Hi")])])
BLOCKS = [
    {"reasoningContent": {"reasoningText": {"text": "Hm…", "signature": "c2ln"}}},
    {"reasoningContent": {"redactedContent": "/wBB"}},
    {"text": "Två städer"},
    *({"toolUse": {"toolUseId": f"t{n}", "name": "f", "input": {"n": n}}} for n in range(2)),
]
STREAM = b"".join(events(*BLOCKS, stop="tool_use"))
MODELS = [
    CLAUDE,
    NOVA,
    "amazon.nova-2-lite",
    "meta.llama3-8b",
    "mistral.large",
    "openai.gpt-oss",
    "qwen.qwen3-32b",
    "new",
]


def bedrock(model):
    return dataclasses.replace(
        BedrockCodec, backend=dataclasses.replace(BedrockCodec.backend, profile=profile_of(model))
    )


def test_a_stream_reads_the_same_split_or_whole_and_fails_when_cut():
    codec = bedrock(CLAUDE)
    whole = {"output": {"message": {"content": BLOCKS}}, "stopReason": "tool_use", "usage": USAGE}
    laws.a_stream_equals_the_whole(codec, REQUEST, STREAM, json.dumps(whole).encode())
    for place in range(len(STREAM)):
        laws.any_split_reads_the_same(codec, REQUEST, STREAM, [place])
        laws.a_cut_stream_fails(codec, REQUEST, STREAM, place)


@pytest.mark.parametrize("codec", [*map(bedrock, MODELS), CohereCodec], ids=[*MODELS, "cohere"])
def test_no_setting_is_lost_and_a_prefix_stays(codec):
    laws.every_setting_counts(codec, REQUEST)
    laws.a_prefix_stays(codec, REQUEST, [Message("assistant", [Text("Hello")]), Message("user", [Text("More")])])
