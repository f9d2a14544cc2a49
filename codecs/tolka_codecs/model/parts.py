"""The pieces that messages and replies are made of."""

from typing import Any, Literal

from msgspec import Struct

from tolka_codecs.model.extra import Extra


class Seal(Struct, frozen=True, gc=False):
    """Opaque provider state (a signature, encrypted reasoning) that only its issuer may get back."""

    issuer: str
    data: str
    # The data stands in for the text, rather than signing it.
    redacted: bool = False
    # The issuer's id of the sealed item, where it wants that back too.
    item_id: str | None = None


class CacheMark(Struct, frozen=True, gc=False):
    """Asks the provider to cache the prompt up to here."""

    ttl: str | None = None


class _Part(Struct, kw_only=True, tag=True, omit_defaults=True, gc=False):
    seal: Seal | None = None
    cache: CacheMark | None = None
    extra: Extra | None = None


class Text(_Part):
    text: str


class Reasoning(_Part):
    text: str


class Refusal(_Part):
    text: str


class Media(_Part):
    """An image, document or sound, given by exactly one of `data` (base64), `url` and `file_id`.

    Where only the kind is known, `mime` is a range such as `image/*`. A file id means something only to `file_dialect`.
    """

    mime: str
    data: str | None = None
    url: str | None = None
    file_id: str | None = None
    file_dialect: str | None = None
    name: str | None = None


class ToolCall(_Part):
    id: str
    name: str
    # JSON text, so that partial and malformed output survives.
    arguments: str


class Foreign(_Part):
    """A block, item or hosted tool that only `dialect` understands. If `required`, other targets must refuse it."""

    dialect: str
    raw: dict[str, Any]
    required: bool = False


class ToolResult(_Part):
    call_id: str
    # Empty if no earlier call has this id.
    name: str
    parts: list[Text | Media | Foreign]
    is_error: bool | None = None


Part = Text | Reasoning | Refusal | Media | ToolCall | ToolResult | Foreign
Role = Literal["system", "user", "assistant"]


class Message(Struct, omit_defaults=True, gc=False):
    """Tool results are parts of `user` messages. Decoders keep the caller's order and message boundaries."""

    role: Role
    parts: list[Part]
    extra: Extra | None = None
