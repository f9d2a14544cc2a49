"""The laws of `tolka_codecs.laws`, for every dialect."""

import dataclasses
import json
from importlib.metadata import entry_points
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.laws.samples import TOOLS, replies, requests, rounds
from tolka.server.endpoints import Endpoints
from tolka_codecs import laws
from tolka_codecs.context import ReplyContext
from tolka_codecs.model import ChatRequest, Message, Text
from tolka_codecs.registry import codecs
from tolka_codecs.stream.collect import collect

ALL = {
    entry.load().codec.name: entry.load().codec
    for entry in entry_points(group="tolka.providers")
    if entry.name != "mock"
}
CHATTING = [name for name, codec in ALL.items() if codec.backend.chat]
each_backend = pytest.mark.parametrize("codec", [ALL[name] for name in CHATTING], ids=CHATTING)
TWO_SIDED = ["openai", "openai-responses", "anthropic", "gemini", "ollama"]
each_two_sided = pytest.mark.parametrize("codec", [codecs()[name] for name in TWO_SIDED], ids=TWO_SIDED)
HI = ChatRequest("model", [Message("user", [Text("hi")])])
ADDED_TOOLS = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "added"}]}


def receive(codec, http):
    """The frontend's exchange for a request that the same dialect's backend wrote."""
    path, _, query = http.path.partition("?")
    found = (Endpoints([codec]).find("POST", prefix + path, {}) for prefix in ("", "/v1", "/v1beta"))
    endpoint, params = next(filter(None, found))
    return endpoint.route.decode(replace(http, path=path, params=params, query=dict(parse_qsl(query))))


def written(codec, events, stream=True):
    exchange, ctx = receive(codec, laws.encode(codec, replace(HI, stream=stream))), ReplyContext("id", 1, "model")
    ctx.seconds = ctx.first_token_seconds = 1
    ctx.announce()
    return exchange.stream(ctx).encode(events) if stream else exchange.reply(collect(events), ctx).body


@each_two_sided
@given(requests())
def test_a_request_survives_with_its_unknown_keys(codec, asked):
    laws.a_request_survives(codec, asked, lambda http: receive(codec, http).request)


@pytest.mark.parametrize(
    ("dialect", "more"),
    [
        ("gemini", {"toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}}}),
        ("openai-responses", {"input": [ADDED_TOOLS, {"role": "user", "content": "hi"}]}),
    ],
)
def test_one_request_does_not_change_the_tools_of_the_next(dialect, more):
    codec = codecs()[dialect]
    plain = laws.encode(codec, replace(HI, tools=TOOLS))
    before = repr(receive(codec, plain).request.tools)
    other = replace(plain, body=json.dumps(json.loads(plain.body) | more, separators=(",", ":")).encode())
    assert repr(receive(codec, other).request.tools) != before
    assert repr(receive(codec, plain).request.tools) == before


@each_two_sided
@given(replies(), st.data())
def test_any_split_reads_the_same(codec, events, data):
    stream = written(codec, events)
    laws.any_split_reads_the_same(codec, HI, stream, data.draw(st.lists(st.integers(0, len(stream)))))
    laws.any_split_reads_the_same(codec, HI, stream, range(0, len(stream), 3))


@each_two_sided
@given(replies())
def test_a_stream_equals_the_whole(codec, events):
    laws.a_stream_equals_the_whole(codec, HI, written(codec, events), written(codec, events, stream=False))


@each_two_sided
@given(replies(), st.data())
def test_a_cut_stream_fails(codec, events, data):
    stream = written(codec, events)
    line_ends = [index + 1 for index, byte in enumerate(stream) if byte == ord("\n")]
    for length in [0, *line_ends, data.draw(st.integers(0, len(stream)))]:
        laws.a_cut_stream_fails(codec, HI, stream, length)


@each_backend
def test_every_setting_counts(codec):
    laws.every_setting_counts(codec, HI)


@each_backend
@given(requests(), rounds(first=10))
def test_a_prefix_stays(codec, asked, more):
    laws.a_prefix_stays(codec, asked, more)


def test_the_laws_catch_a_backend_that_ignores_its_request():
    class Deaf:
        def encode_request(self, request, ctx):
            return laws.encode(ALL["openai"], HI)

    deaf = dataclasses.replace(ALL["openai"], backend=dataclasses.replace(ALL["openai"].backend, chat=Deaf()))
    with pytest.raises(AssertionError, match="dropped in silence"):
        laws.every_setting_counts(deaf, HI)
