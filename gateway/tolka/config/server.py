"""The `server` section."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tolka.config.section import OneOrMore, Seconds, Section
from tolka.config.tls import TlsSettings


def _as_browsers_send_it(origin: str) -> str:
    origin = origin.strip().lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*\s]+", origin):
        raise ValueError('expected an origin such as https://app.example.com, with no path, or "*" for all.')
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


class ServerSettings(Section):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 4000
    tls: TlsSettings | None = None
    heartbeat_seconds: Seconds = 45
    # How long a client may take to send its body, or leave a reply unread.
    client_seconds: Seconds = 120
    # How long requests in flight get to finish after SIGTERM.
    drain_seconds: Seconds = 30
    allowed_origins: OneOrMore[Annotated[str, AfterValidator(_as_browsers_send_it)]] = Field(default_factory=list)
    allowed_hosts: OneOrMore[str] = Field(default_factory=list)
    reasoning_field: Literal["reasoning_content", "reasoning"] = "reasoning_content"
    access_log: bool = True
    log_format: Literal["text", "json"] = "text"
    metrics: bool = True
    dashboard: bool = True
