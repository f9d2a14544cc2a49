"""Media as data URLs and as bare base64."""

import base64
from urllib.parse import unquote_to_bytes

from tolka_codecs import alphabets
from tolka_codecs.model import Media, invalid

# The trait of a target that must get no image that has not been decoded first: Ollama's runner crashes on bad ones.
FRAGILE = "fragile_images"
_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"%PDF": "application/pdf"}


def from_url(url: str, kind: str, param: str) -> Media:
    """`kind` is the media range to assume, such as `image/*`, where the URL does not say."""
    if url[:8].lower().startswith(("http://", "https://")):
        return Media(kind, url=url)
    comma = url.find(",", 0, 256)
    if url[:5].lower() != "data:" or comma < 0:
        raise invalid(param, "expected an http(s) address or a data URL such as data:image/png;base64,...")
    mime, *settings = url[5:comma].lower().split(";")
    data = url[comma + 1 :]
    if "base64" not in settings:
        data = base64.b64encode(unquote_to_bytes(data)).decode()
    return Media(mime or sniff(data) or kind, data)


def from_base64(data: str, param: str) -> Media:
    """For a dialect that sends images with no type. A colon is no base64, so it marks a URL."""
    if ":" in data[:6]:
        return from_url(data, "image/*", param)
    return Media(sniff(data) or "image/*", data)


def to_url(media: Media) -> str:
    return media.url or f"data:{media.mime};base64,{media.data}"


def sniff(data: str) -> str | None:
    """The media type that the first bytes of this base64 show."""
    try:
        head = alphabets.from_either(data[:16])
    except ValueError:
        return None
    if head.startswith(b"RIFF"):
        return {b"WEBP": "image/webp", b"WAVE": "audio/wav"}.get(head[8:])
    return next((mime for signature, mime in _SIGNATURES.items() if head.startswith(signature)), None)
