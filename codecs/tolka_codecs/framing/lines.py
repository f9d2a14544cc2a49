"""Whole lines out of arbitrary reads."""

from tolka_codecs.model import GatewayError

MAX_FRAME_BYTES = 32 * 2**20


def check_frame_size(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        message = f"The provider sent a stream frame of more than {MAX_FRAME_BYTES // 2**20} MiB."
        raise GatewayError("bad_upstream", message)


class Lines:
    """Breaks at LF alone: U+0085 and U+2028 are text, and so is half a character at the end of a read."""

    __slots__ = ("_partial",)

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        lines = data.split(b"\n")
        tail = lines.pop()
        if self._partial and lines:
            lines[0] = self.rest() + lines[0]
        if tail:
            self._partial += tail
            check_frame_size(len(self._partial))
        return lines

    @property
    def is_empty(self) -> bool:
        return not self._partial

    def rest(self) -> bytes:
        rest = bytes(self._partial)
        self._partial.clear()
        return rest
