"""Carries one provider's seal in the opaque slot of another dialect, with no storage."""

import base64

import msgspec
from msgspec.structs import replace

from tolka_codecs import alphabets
from tolka_codecs.model import Part, Reasoning, Seal, ToolCall, invalid

# Six bytes make eight base64 characters that are the same whatever follows, in both alphabets.
_VERSION = b"tolka1"
_PREFIX = base64.b64encode(_VERSION).decode()

# The `code` of an error by which a provider refuses its own seal. The engine then asks again without any.
STALE_SEAL = "stale_signature"


class Envelope(msgspec.Struct, array_like=True, omit_defaults=True):
    seal: Seal | None = None
    # The id of the call that the seal belongs to, if it travels on a reasoning block because calls have no slot.
    owner: str | None = None


def wrap(seal: Seal | None, vendor: str, owner: str | None = None) -> str:
    """The value for a slot of `vendor`'s dialect: its own seals untouched, any other (or none) in an envelope."""
    if seal is not None and seal.issuer == vendor and owner is None:
        return seal.data
    return base64.b64encode(_VERSION + msgspec.json.encode(Envelope(seal, owner))).decode()


def unwrap(value: str | None, vendor: str) -> Envelope:
    """What a client sent back in a slot of `vendor`'s dialect. A bare value is credited to the vendor."""
    if not value:
        return Envelope()
    if not value.startswith(_PREFIX):
        return Envelope(Seal(vendor, value))
    try:
        return msgspec.json.decode(alphabets.from_either(value)[len(_VERSION) :], type=Envelope)
    except (ValueError, RecursionError):
        raise invalid("signature", "it was made by this gateway, but has been cut or altered since.") from None


def return_to_owners(parts: list[Part], seals: dict[str, Seal]) -> list[Part]:
    """Put seals, by call id, back on their calls, and remove the empty reasoning that carried them."""
    return [
        replace(part, seal=seals[part.id]) if isinstance(part, ToolCall) and part.id in seals else part
        for part in parts
        if not (isinstance(part, Reasoning) and not part.text and part.seal is None)
    ]
