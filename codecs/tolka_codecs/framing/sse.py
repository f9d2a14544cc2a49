"""Server-sent events."""

import msgspec

from tolka_codecs.framing.lines import Lines, check_frame_size

MEDIA_TYPE = "text/event-stream; charset=utf-8"


def frame(payload: object, name: str | None = None) -> bytes:
    data = b"data: %b\n\n" % msgspec.json.encode(payload)
    return data if name is None else b"event: %b\n%b" % (name.encode(), data)


class SseFramer:
    """Gives each event's data. Every dialect repeats the event's name inside it."""

    __slots__ = ("_after_cr", "_data", "_lines", "_size")

    def __init__(self) -> None:
        self._lines = Lines()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, data: bytes) -> list[bytes]:
        if data and (self._after_cr or b"\r" in data):
            data = self._with_lf_endings(data)
        fields = self._data
        # Nearly always, a read is whole events of one line each.
        if data.endswith(b"\n\n") and data.startswith(b"data: ") and not fields and self._lines.is_empty:
            frames = data[6:-2].split(b"\n\ndata: ")
            if data.count(b"\n") == 2 * len(frames) and all(frames):
                return frames
        frames = []
        for line in self._lines.feed(data):
            if line.startswith(b"data:"):
                fields.append(line[6:] if line[5:6] == b" " else line[5:])
                self._size += len(line)
            elif fields and not line:
                if payload := b"\n".join(fields):
                    frames.append(payload)
                fields.clear()
                self._size = 0
        check_frame_size(self._size)
        return frames

    def close(self) -> list[bytes]:
        # Some servers leave out the blank line after their last event.
        return self.feed(b"\n\n\n")

    def _with_lf_endings(self, data: bytes) -> bytes:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
