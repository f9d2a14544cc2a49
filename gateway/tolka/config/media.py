"""The `media` section: fetching images and documents by address, for targets that take only their bytes."""

import re

from pydantic import Field, field_validator

from tolka.config.section import OneOrMore, Seconds, Section


class MediaSettings(Section):
    # From public addresses.
    fetch: bool = True
    # These are fetched from wherever they lead, whatever `fetch` says. With a port, only on that port.
    allowed_hosts: OneOrMore[str] = Field(default_factory=list)
    # For all of a request's addresses together.
    fetch_seconds: Seconds = 20

    @field_validator("allowed_hosts")
    @classmethod
    def _are_hosts(cls, hosts: list[str]) -> list[str]:
        if not all(re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?", host) for host in hosts):
            raise ValueError("expected a [list] of hosts such as files.lan or 10.0.0.5:9000, with no scheme or path.")
        return [host.lower() for host in hosts]
