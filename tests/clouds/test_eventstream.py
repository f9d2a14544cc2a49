"""The binary event stream, beside botocore's reader."""

import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.clouds.converse import message, read_by_botocore
from tolka_codecs.framing.eventstream import EventStreamFramer
from tolka_codecs.model import GatewayError

OTHER_TYPES = [b"\0", b"\1", b"\2a", b"\3ab", b"\4abcd", b"\5abcdefgh", b"\6\0\2\xff\xfe", b"\10abcdefgh", b"\11" * 17]
HEADERS = st.dictionaries(st.text("abc:-", min_size=1), st.text(max_size=9) | st.sampled_from(OTHER_TYPES), max_size=5)
MESSAGES = st.lists(st.builds(message, HEADERS, st.binary(max_size=40)), min_size=1, max_size=4)


def read(data, size):
    framer, messages = EventStreamFramer(), []
    try:
        for start in range(0, len(data), size):
            messages += framer.feed(data[start : start + size])
        return messages + framer.close(), None
    except GatewayError as error:
        return messages, error.message


@given(MESSAGES)
def test_every_split_gives_what_botocore_reads(messages):
    data = b"".join(messages)
    expected = read_by_botocore(data), None
    assert all(read(data, size) == expected for size in (*range(1, 20), 61, len(data)))


@given(MESSAGES, st.data())
def test_a_flipped_bit_is_found_after_the_messages_before_it(messages, draw):
    good, last = b"".join(messages[:-1]), bytearray(messages[-1])
    last[draw.draw(st.integers(0, len(last) - 1))] ^= 1 << draw.draw(st.integers(0, 7))
    outcomes = [read(good + last, size) for size in (1, 7, 10_000)]
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert outcomes[0][0] == read_by_botocore(good)
    assert "checksum" in outcomes[0][1]


@pytest.mark.parametrize(
    ("length", "headers", "words"), [(2**31, 0, "more than 32 MiB"), (0, 0, "do not fit"), (2**20, 2**19, "do not fit")]
)
def test_an_impossible_size_is_refused_before_the_rest_arrives(length, headers, words):
    head = struct.pack(">II", length, headers)
    with pytest.raises(GatewayError, match=words):
        EventStreamFramer().feed(head + zlib.crc32(head).to_bytes(4))


@pytest.mark.parametrize("value", [b"", b"\x63", b"\7\0\11ab", b"\7\0\1\xff", b"\4a"])
def test_a_malformed_header_is_an_error(value):
    assert "a header is" in read(message({"name": value}, b"{}"), 100)[1]
