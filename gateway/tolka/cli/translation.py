"""A request's way from one dialect to another, with no server and no provider."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Raw, Struct
from starlette.routing import compile_path

from tolka_codecs.adapt.choices import split
from tolka_codecs.adapt.plan import plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, EmbeddingRequest, GatewayError, Profile, RerankRequest, invalid
from tolka_codecs.protocols import PARSE_ERRORS, Backend, Codec, HttpRequest, Route
from tolka_codecs.registry import codecs

T = TypeVar("T")
Translatable = ChatRequest | EmbeddingRequest | RerankRequest


class _Recorded(Struct):
    path: str
    body: Raw
    headers: dict[str, str] = {}


@cache
def backends() -> dict[str, Backend]:
    found: list[Codec | None] = [*codecs().values()]
    for entry in entry_points(group="tolka.providers"):
        # One provider's missing extra, or a broken plugin, is no reason to refuse the others.
        with suppress(Exception):
            found.append(getattr(entry.load(), "codec", None))
    return {codec.name: codec.backend for codec in found if codec and codec.backend}


def decode(dialect: str, data: bytes, path: str | None) -> Translatable:
    """Without a path, the first of the dialect's routes that can read the body takes it."""
    frontend = _named("--from", dialect, {name: codec.frontend for name, codec in codecs().items() if codec.frontend})
    # Windows editors save a byte order mark.
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        recorded = msgspec.json.decode(data, type=_Recorded)
    except PARSE_ERRORS:
        recorded = _Recorded("", Raw(data))
    path, _, query = (path or recorded.path).partition("?")
    headers = {name.lower(): value for name, value in recorded.headers.items()}
    errors = []
    for route, params in _candidates([route for route in frontend.routes if route.method == "POST"], path, recorded):
        http = HttpRequest(path or route.path, bytes(recorded.body), headers, "POST", dict(parse_qsl(query)), params)
        try:
            exchange = route.decode(http)
        except GatewayError as error:
            errors.append(error)
        else:
            if exchange.wanted():
                raise invalid("FILE", "it refers to stored responses, which only a running gateway has.")
            if isinstance(exchange.request, Translatable):
                return exchange.request
    raise errors[0] if errors else invalid("--path", f"no chat, embedding or rerank request of {dialect} goes there.")


def _candidates(routes: list[Route], path: str, recorded: _Recorded) -> Iterator[tuple[Route, dict[str, str]]]:
    if path:
        matches = ((route, compile_path(route.path)[0].match(path)) for route in routes)
        yield from ((route, match.groupdict()) for route, match in matches if match)
        return
    try:
        keys = msgspec.json.decode(recorded.body, type=dict[str, Raw]).keys()
    except PARSE_ERRORS as error:
        raise invalid("FILE", f"expected a JSON object: {error}.") from None
    unknown = [len(keys - set(getattr(route.body, "__struct_encode_fields__", ()))) for route in routes]
    for route, count in zip(routes, unknown, strict=True):
        if count == min(unknown):
            yield route, dict.fromkeys(compile_path(route.path)[2], "model")


def encode(dialect: str, request: Translatable, model: str | None, flags: list[str], strict: bool) -> dict[str, Any]:
    backend = _named("--to", dialect, backends())
    ctx = Context("translate", dialect, model or request.model, _with_flags(backend.profile, flags), strict=strict)
    if isinstance(request, ChatRequest) and backend.chat:
        sent = [backend.chat.encode_request(plan(each, ctx).request, ctx) for each in split(request, ctx)]
    elif isinstance(request, EmbeddingRequest) and backend.embeddings:
        if request.token_ids is not None:
            raise invalid("input", "token ids are decoded only by a running gateway. Give the text instead.")
        sent = [backend.embeddings.encode_request(request, ctx)]
    elif isinstance(request, RerankRequest) and backend.rerank:
        sent = [backend.rerank.encode_request(request, ctx)]
    else:
        raise invalid("--to", f"{dialect} has no endpoint for this kind of request.")
    ctx.refuse_losses()
    requests = [{"path": http.path, "headers": dict(http.headers), "body": Raw(http.body)} for http in sent]
    return {"requests": requests, "notes": list(ctx.notes)}


def _named(option: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise invalid(option, f"expected one of {', '.join(sorted(known))}.")
    return known[name]


def _with_flags(profile: Profile, flags: list[str]) -> Profile:
    fields = msgspec.structs.asdict(profile)
    for flag in flags:
        name, _, value = flag.partition("=")
        try:
            fields[name] = msgspec.json.decode(value)
        except PARSE_ERRORS:
            fields[name] = value
    try:
        return msgspec.convert(fields, Profile)
    except msgspec.ValidationError as error:
        raise invalid("--profile", f"{error}.") from None
