"""Decides who gets in."""

import base64
import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request

from tolka.config.server import ServerSettings
from tolka.engine.callers import ANYONE, STRANGER, Caller
from tolka.engine.engine import Engine
from tolka_codecs.model import GatewayError

# Where clients of Anthropic, Gemini and Azure put a key.
_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key")


def admit(engine: Engine, headers: Mapping[str, str], is_open: bool = False, key_in_query: str | None = None) -> Caller:
    if engine.fleet.services.transport.via in headers.get("via", ""):
        message = "The provider's base_url leads back to this gateway. Point it at the model server itself."
        raise GatewayError("bad_upstream", message, code="loop_detected", status=508)
    keyring = engine.keyring
    if keyring.closed:
        return STRANGER if is_open else keyring.holder_of(_offered_keys(headers, key_in_query))
    _keep_foreign_pages_out(engine.config.server, headers)
    if is_open:
        return STRANGER
    keyring.vouch_for_no_keys()
    return ANYONE


async def admin_only(request: Request) -> None:
    """A dependency for routes that show what other callers do."""
    if not request.scope["tolka.caller"].admin:
        raise GatewayError("forbidden", "Only an admin key may see this.", code="admin_only")


def _offered_keys(headers: Mapping[str, str], key_in_query: str | None) -> list[str]:
    keys = [key_in_query] if key_in_query else []
    if authorization := headers.get("authorization"):
        scheme, _, key = authorization.partition(" ")
        scheme = scheme.lower()
        if scheme == "bearer":
            keys.append(key.strip())
        elif scheme == "basic":
            # A client that has no field for a key may still take http://user:KEY@host as its address.
            with suppress(ValueError):
                keys.append(base64.b64decode(key).decode().partition(":")[2])
        else:
            keys.append(authorization)
    for name in _KEY_HEADERS:
        if name in headers:
            keys.append(headers[name])
    return keys


def _keep_foreign_pages_out(server: ServerSettings, headers: Mapping[str, str]) -> None:
    host, origin = headers.get("host", ""), headers.get("origin")
    # A web page can make its own domain name resolve to this machine, and would then count as our own origin.
    if (domain := _domain(host)) and domain not in map(str.lower, server.allowed_hosts):
        message = f"This gateway has no keys, and does not answer to `{domain}`. Add it to server.allowed_hosts."
        raise GatewayError("forbidden", message, code="host_not_allowed")
    if origin is not None and origin.partition("://")[2] != host and {origin, "*"}.isdisjoint(server.allowed_origins):
        message = f"Pages from {origin[:200]} may not call this gateway. Add the origin to server.allowed_origins."
        raise GatewayError("forbidden", message, code="origin_not_allowed")


@lru_cache(maxsize=64)
def _domain(host: str) -> str | None:
    """The name in a `Host` header, unless it is an IP address or has no dots."""
    name = host
    try:
        name = urlsplit(f"//{host}").hostname or ""
        ipaddress.ip_address(name)
    except ValueError:
        return name[:200] if "." in name else None
    return None
