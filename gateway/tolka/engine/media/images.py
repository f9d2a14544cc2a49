"""Checks and converts images. It blocks, so it runs in a thread."""

import base64
import io
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageOps

from tolka_codecs.adapt.media import AT, decoded
from tolka_codecs.model import GatewayError, Note, invalid

MAX_PIXELS = 64_000_000
# Of an image that is converted, which could otherwise grow a hundredfold.
MAX_SIDE = 4096
# Pillow reads many more, some by running other programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_PNG_MODES = ("1", "L", "LA", "I;16", "RGB", "RGBA")


@dataclass(frozen=True, slots=True)
class Checked:
    mime: str
    # Base64, or `None` if what the caller sent will do.
    data: str | None
    pixels: int
    notes: tuple[Note, ...] = ()


def check(data: str, types: frozenset[str]) -> Checked:
    """Decodes the whole image, and converts it unless it is upright and of one of these types."""
    raw = decoded(data)
    try:
        with Image.open(io.BytesIO(raw), formats=_FORMATS) as image:
            pixels = image.width * image.height
            if pixels > MAX_PIXELS:
                raise _too_large()
            image.load()
            # A phone's JPEG often holds a second picture, and Pillow then calls it MPO.
            mime = "image/jpeg" if image.format == "MPO" else f"image/{image.format}".lower()
            if mime in types and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
                standard = base64.b64encode(raw).decode()
                return Checked(mime, None if standard == data else standard, pixels)
            return _converted(image, mime, pixels)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large() from None
    except GatewayError:
        raise
    except Exception:
        # Pillow's decoders raise errors of many classes on damaged input.
        raise invalid(AT, f"an image is damaged, or is none of {', '.join(_FORMATS)}.") from None


def _converted(source: Image.Image, mime: str, pixels: int) -> Checked:
    kind = "JPEG" if mime == "image/jpeg" else "PNG"
    notes = [Note(f"{AT}.image", "emulated", f"the target gets it upright, as {kind}")]
    if kind == "PNG" and getattr(source, "is_animated", False):
        notes.append(Note(f"{AT}.image.frames", "dropped", "the target sees only the first"))
    image = ImageOps.exif_transpose(source)
    if kind == "JPEG" or image.mode not in _PNG_MODES:
        image = image.convert("RGBA" if kind == "PNG" and image.has_transparency_data else "RGB")
    if max(image.size) > MAX_SIDE:
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        notes.append(Note(f"{AT}.image.size", "changed", f"it was scaled down to {MAX_SIDE} pixels a side"))
    out = io.BytesIO()
    image.save(out, kind, quality=95, compress_level=1)
    return Checked(f"image/{kind.lower()}", base64.b64encode(out.getvalue()).decode(), pixels, tuple(notes))


def _too_large() -> GatewayError:
    return invalid(AT, f"an image has more than {MAX_PIXELS // 10**6} million pixels.")
