"""Puts images, sounds and documents where the target takes them, or refuses them: a model must not answer blind."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from tolka_codecs import alphabets
from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import Media, Message, Part, Text, ToolResult, invalid

AT = "messages[].content[]"
_TEXT_TYPES = ("json", "xml", "yaml", "javascript", "x-sh", "sql", "toml")


def fit(plan: Plan, ctx: Context) -> None:
    messages = plan.request.messages
    if plan.plain or next(media_in(messages), None) is None:
        return
    messages = with_media(messages, lambda media: fit_one(media, ctx))
    plan.change(messages=messages if ctx.profile.media_in_results else _out_of_results(messages, ctx))
    plan.has_media = True


def media_in(messages: list[Message]) -> Iterator[Media]:
    for message in messages:
        for part in message.parts:
            if type(part) is Media:
                yield part
            elif type(part) is ToolResult:
                for inner in part.parts:
                    if type(inner) is Media:
                        yield inner


def with_media(messages: list[Message], change: Callable[[Media], Media | Text]) -> list[Message]:
    """Visits them in the order of `media_in`."""
    return [replace(message, parts=[_changed(part, change) for part in message.parts]) for message in messages]


def _changed(part: Part, change: Callable[[Media], Media | Text]) -> Any:
    if type(part) is ToolResult:
        return replace(part, parts=[_changed(inner, change) for inner in part.parts])
    return change(part) if type(part) is Media else part


def fit_one(media: Media, ctx: Context) -> Media | Text:
    profile, kind = ctx.profile, media.mime.partition("/")[0]
    if media.file_id is not None and media.file_dialect != ctx.dialect:
        raise ctx.unsupported(AT, f"a file id means something only to a provider that speaks {media.file_dialect}.")
    if kind == "image":
        lacking = None if profile.vision else "images"
    elif kind == "audio":
        lacking = None if profile.audio else "sound"
    elif kind == "video":
        lacking = None if profile.vision and profile.audio else "video"
    elif media.data is not None and (kind == "text" or media.mime.endswith(_TEXT_TYPES)):
        # Settings such as citations need it to stay a document.
        native = profile.documents and media.extra is not None and media.extra.dialect == ctx.dialect
        return media if native else _inlined(media, media.data, ctx)
    else:
        # What an address holds is known only once it has been fetched.
        may_be_text = media.url is not None and not profile.media_urls and media.mime != "application/pdf"
        lacking = None if profile.documents or may_be_text else f"documents of the type {media.mime[:100]}"
    if lacking:
        raise ctx.unsupported(AT, f"the model cannot take {lacking}.")
    return media


def decoded(data: str) -> bytes:
    try:
        return alphabets.from_either(data)
    except ValueError:
        raise invalid(AT, "the data of an image or file is not base64.") from None


def _inlined(media: Media, data: str, ctx: Context) -> Text:
    try:
        text = decoded(data).decode("utf-8-sig")
    except UnicodeError:
        raise invalid(AT, "a text document must be in UTF-8.") from None
    ctx.notes.add(f"{AT}.document", "emulated", "a text document is written into the prompt")
    ctx.leave_out(media.extra, AT)
    title = f"<title>{media.name}</title>\n" if media.name else ""
    return Text(f"<document>\n{title}{text}\n</document>", cache=media.cache)


def _out_of_results(messages: list[Message], ctx: Context) -> list[Message]:
    """Nothing may stand between a turn's results, so their media follow the last of them."""
    fitted: list[Message] = []
    moved: list[Part] = []
    for message in messages:
        if any(type(part) is ToolResult for part in message.parts):
            parts = [_without_media(part, moved) if type(part) is ToolResult else part for part in message.parts]
            message = replace(message, parts=parts)
        elif moved:
            fitted.append(_message_of(moved, ctx))
            moved = []
        fitted.append(message)
    return [*fitted, _message_of(moved, ctx)] if moved else fitted


def _without_media(result: ToolResult, moved: list[Part]) -> ToolResult:
    parts = list(result.parts)
    for index, part in enumerate(parts):
        if type(part) is Media:
            label = f"Attachment {len(moved) // 2 + 1}"
            moved += Text(f"{label}, from the tool {result.name}:"), part
            parts[index] = Text(f"[{label} follows the results.]")
    return replace(result, parts=parts)


def _message_of(moved: list[Part], ctx: Context) -> Message:
    ctx.notes.add(f"{AT}.tool_result", "emulated", "its media follow the turn's results, in a user message")
    return Message("user", moved)
