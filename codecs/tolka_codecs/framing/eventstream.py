"""AWS's binary event stream.

A message is its length, the length of its headers and a CRC-32 of those two, then the headers, the payload and a
CRC-32 of all that came before. Numbers are big-endian.
"""

import struct
from collections.abc import Mapping
from functools import lru_cache
from zlib import crc32

from tolka_codecs.framing.lines import check_frame_size
from tolka_codecs.model import GatewayError

MEDIA_TYPE = "application/vnd.amazon.eventstream"
MAX_HEADER_BYTES = 128 * 2**10

# The headers whose values are text, and the payload.
Message = tuple[Mapping[str, str], bytes]

_PRELUDE, _CHECKSUM = 12, 4
_read_prelude = struct.Struct(">III").unpack_from
_read_checksum = struct.Struct(">I").unpack_from
_BYTES, _TEXT = 6, 7
# By type: true, false, byte, short, integer, long, timestamp and UUID.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class EventStreamFramer:
    """A fault waits until the messages before it have been handed over, as they would be had they come alone."""

    __slots__ = ("_fault", "_needed", "_partial")

    def __init__(self) -> None:
        self._partial = bytearray()
        # Nothing can be read until this much is there.
        self._needed = _PRELUDE
        self._fault: GatewayError | None = None

    def feed(self, data: bytes) -> list[Message]:
        if self._fault:
            raise self._fault
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return []
            data = bytes(self._partial)
            self._partial.clear()
        messages: list[Message] = []
        try:
            self._partial += data[self._cut(data, messages) :]
        except GatewayError as fault:
            if not messages:
                raise
            self._fault = fault
        return messages

    def close(self) -> list[Message]:
        """Half a message needs no error here: the reply then lacks its end."""
        return self.feed(b"")

    def _cut(self, data: bytes, messages: list[Message]) -> int:
        """Returns where the first unfinished message starts."""
        start, size = 0, len(data)
        self._needed = _PRELUDE
        while size - start >= _PRELUDE:
            length, header_length, checksum = _read_prelude(data, start)
            if crc32(data[start : start + 8]) != checksum:
                raise _corrupt("the checksum of a message's length is wrong")
            payload, end = start + _PRELUDE + header_length, start + length - _CHECKSUM
            if payload > end or header_length > MAX_HEADER_BYTES:
                raise _corrupt("a message's headers do not fit in it")
            check_frame_size(length)
            if start + length > size:
                self._needed = length
                break
            if crc32(data[start:end]) != _read_checksum(data, end)[0]:
                raise _corrupt("the checksum of a message is wrong")
            messages.append((_headers(data[start + _PRELUDE : payload]), data[payload:end]))
            start += length
        return start


@lru_cache(maxsize=32)
def _headers(block: bytes) -> Mapping[str, str]:
    """Every message of one kind has the same headers."""
    headers, at = {}, 0
    try:
        while at < len(block):
            name_end = at + 1 + block[at]
            name, kind, at = block[at + 1 : name_end].decode(), block[name_end], name_end + 1
            if kind in (_BYTES, _TEXT):
                start, at = at + 2, at + 2 + int.from_bytes(block[at : at + 2])
                if kind == _TEXT:
                    headers[name] = block[start:at].decode()
            else:
                at += _FIXED_SIZES[kind]
    except (LookupError, UnicodeError):
        raise _corrupt("a header is malformed") from None
    if at > len(block):
        raise _corrupt("a header is cut short")
    return headers


def _corrupt(problem: str) -> GatewayError:
    return GatewayError("bad_upstream", f"The provider's event stream is corrupt: {problem}.")
