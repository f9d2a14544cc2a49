"""Gives a target the bytes of each piece of media, in a form that it can read."""

import asyncio
import base64
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tolka.config.media import MediaSettings
from tolka.engine.media.fetch import Fetcher
from tolka.providers.base import Services
from tolka_codecs.adapt.media import AT, fit_one, media_in, with_media
from tolka_codecs.context import Context
from tolka_codecs.dialects.media import FRAGILE, sniff
from tolka_codecs.model import ChatRequest, Media, Message, Text, invalid

if TYPE_CHECKING:
    from tolka.engine.media.images import Checked

# For one request.
MAX_NEW_PIXELS = 10**9
MAX_CONVERTED_BYTES = 64 * 2**20
CACHE_BYTES = 64 * 2**20
_ENTRY_BYTES = 4096
# Two, because each may hold a quarter of a gigabyte of pixels.
_threads = ThreadPoolExecutor(2, "tolka-images")


class _Memory:
    """An agent sends all its screenshots again on every turn, so the outcome for each is kept, under its hash."""

    def __init__(self) -> None:
        self.settings = MediaSettings()
        self._known: OrderedDict[object, Checked] = OrderedDict()
        self._size = 0

    async def check(self, data: str, types: frozenset[str]) -> "tuple[Checked, bool]":
        """Also says whether the image had to be decoded."""
        # A string's hash is keyed with a secret, and costs less than a digest, which would need a copy.
        key = hash(data), len(data), types
        if (checked := self._known.get(key)) is not None:
            self._known.move_to_end(key)
            return checked, False
        checked = await asyncio.get_running_loop().run_in_executor(_threads, _check, data, types)
        if key not in self._known:
            self._known[key] = checked
            self._size += _ENTRY_BYTES + len(checked.data or "")
        while self._size > CACHE_BYTES:
            self._size -= _ENTRY_BYTES + len(self._known.popitem(last=False)[1].data or "")
        return checked, True


def _check(data: str, types: frozenset[str]) -> "Checked":
    from tolka.engine.media.images import check

    return check(data, types)


def _memory(services: Services) -> _Memory:
    memory: _Memory = services.memory.get("media") or services.memory.setdefault("media", _Memory())
    return memory


def configure(services: Services, settings: MediaSettings) -> None:
    _memory(services).settings = settings


async def prepare(request: ChatRequest, ctx: Context, services: Services) -> ChatRequest:
    memory, messages = _memory(services), request.messages
    if not ctx.profile.media_urls:
        messages = await _fetched(messages, memory.settings, ctx)
    ready, pixels, size = [], 0, 0
    for media in media_in(messages):
        if media.data is not None and media.mime.startswith("image/"):
            # Clients often mislabel an image, and some providers refuse that.
            mime, data = sniff(media.data) or media.mime, media.data
            if FRAGILE in ctx.profile.traits or mime not in ctx.profile.image_types:
                checked, is_new = await memory.check(data, ctx.profile.image_types)
                pixels, size = pixels + checked.pixels * is_new, size + len(checked.data or "")
                if pixels > MAX_NEW_PIXELS or size > MAX_CONVERTED_BYTES:
                    raise invalid(AT, "the images are too large, taken together. Send fewer or smaller ones.")
                for note in checked.notes:
                    ctx.notes.add(note.path, note.action, note.reason)
                mime, data = checked.mime, checked.data or data
            media = replace(media, mime=mime, data=data)
        ready.append(media)
    in_order = iter(ready)
    return replace(request, messages=with_media(messages, lambda _: next(in_order)))


async def _fetched(messages: list[Message], settings: MediaSettings, ctx: Context) -> list[Message]:
    urls = [*dict.fromkeys(media.url for media in media_in(messages) if media.url is not None)]
    if not urls:
        return messages
    fetched = dict(zip(urls, await Fetcher(settings).fetch(urls), strict=True))
    found = {url: (mime, base64.b64encode(body).decode()) for url, (mime, body) in fetched.items()}
    room = MAX_CONVERTED_BYTES
    ctx.notes.add(f"{AT}.url", "emulated", "the gateway fetched it, since the target takes only bytes")

    def filled(media: Media) -> Media | Text:
        nonlocal room
        if media.url is None:
            return media
        served_as, data = found[media.url]
        # One address may be named many times.
        if (room := room - len(data)) < 0:
            raise invalid(AT, "the media are too large, taken together. Send fewer or smaller ones.")
        # An error page in the place of an image must fail as an image, not be read as a document.
        mime = sniff(data) or (served_as if media.mime == "application/*" else media.mime)
        return fit_one(replace(media, mime=mime, data=data, url=None), ctx)

    return with_media(messages, filled)
