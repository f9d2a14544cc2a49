"""Newline-delimited JSON."""

from tolka_codecs.framing.lines import Lines

MEDIA_TYPE = "application/x-ndjson"


class NdjsonFramer:
    __slots__ = ("_lines",)

    def __init__(self) -> None:
        self._lines = Lines()

    def feed(self, data: bytes) -> list[bytes]:
        return list(filter(bytes.strip, self._lines.feed(data)))

    def close(self) -> list[bytes]:
        return self.feed(b"\n")
