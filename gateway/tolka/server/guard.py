"""Decides who gets in."""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from tolka.config import Config, ConfigError
from tolka.engine.callers import ANYONE, Caller
from tolka.engine.engine import Engine
from tolka.providers.transport import is_loopback
from tolka_codecs.model import GatewayError


def check_bind(config: Config, host: str, allow_anonymous: bool) -> None:
    if not is_loopback(host) and not allow_anonymous:
        raise ConfigError(
            f"Serving on {host} without keys would let anyone who can reach it use your models. "
            "Add `keys:` to the configuration, or pass --allow-anonymous if something else guards the port."
        )


def admit(engine: Engine, headers: Mapping[str, str]) -> Caller:
    if engine.fleet.services.transport.via in headers.get("via", ""):
        message = "The provider's base_url leads back to this gateway. Point it at the model server itself."
        raise GatewayError("bad_upstream", message, code="loop_detected", status=508)
    server, host, origin = engine.config.server, headers.get("host", ""), headers.get("origin")
    # A web page can make its own domain name resolve to this machine, and would then count as our own origin.
    if (domain := _domain(host)) and domain not in map(str.lower, server.allowed_hosts):
        message = f"This gateway has no keys, and does not answer to `{domain}`. Add it to server.allowed_hosts."
        raise GatewayError("forbidden", message, code="host_not_allowed")
    if origin is not None and origin.partition("://")[2] != host and origin not in server.allowed_origins:
        message = f"Pages from {origin[:200]} may not call this gateway. Add the origin to server.allowed_origins."
        raise GatewayError("forbidden", message, code="origin_not_allowed")
    return ANYONE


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
