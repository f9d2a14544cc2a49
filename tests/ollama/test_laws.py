import json

from hypothesis import given
from hypothesis import strategies as st

from tests.rig.fake_ollama import call, done, say
from tolka_codecs import laws
from tolka_codecs.dialects.ollama import OllamaCodec, exchanges
from tolka_codecs.model import ChatRequest, Message, Reasoning, Sampling, Text, Tool, ToolCall, ToolResult

TEXT = st.text(min_size=1, max_size=20)
PLAIN = ChatRequest("m", [Message("user", [Text("Hi")])])


def turn(text):
    return [
        Message("assistant", [Reasoning(text), Text(text), ToolCall("id", "f", json.dumps({"a": text}))]),
        Message("user", [ToolResult("id", "f", [Text(text)])]),
    ]


def lines(*objects):
    return b"".join(json.dumps(each, ensure_ascii=False).encode() + b"\n" for each in objects)


@given(TEXT, st.booleans())
def test_a_request_survives_and_keeps_its_prefix(text, stream):
    messages = [Message("system", [Text(text)]), Message("user", [Text(text)]), *turn(text)]
    request = ChatRequest("m", messages, [Tool("f", text)], sampling=Sampling(0, seed=1), stop=[text], stream=stream)
    laws.a_request_survives(OllamaCodec, request, lambda http: exchanges.chat(http).request)
    laws.a_prefix_stays(OllamaCodec, request, turn(text))


@given(TEXT, st.data())
def test_a_reply_reads_the_same_however_it_arrives(text, data):
    called = call("f", a=text)
    stream = lines(say(thinking=text), say(text), called, done())
    whole = done() | {"message": called["message"] | {"content": text, "thinking": text}}
    places = st.integers(0, len(stream))
    laws.any_split_reads_the_same(OllamaCodec, PLAIN, stream, data.draw(st.lists(places)))
    laws.a_stream_equals_the_whole(OllamaCodec, PLAIN, stream, lines(whole))
    laws.a_cut_stream_fails(OllamaCodec, PLAIN, stream, data.draw(places))


def test_every_setting_counts():
    laws.every_setting_counts(OllamaCodec, PLAIN)
