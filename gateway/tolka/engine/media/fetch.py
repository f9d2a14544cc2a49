"""Fetches what a caller names by address, without letting the caller reach into the gateway's own network."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urljoin, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from tolka.config.media import MediaSettings
from tolka.providers import transport
from tolka.providers.connector import Connector
from tolka_codecs.model import GatewayError

MAX_ADDRESSES = 64
MAX_BYTES = 32 * 2**20
MAX_REDIRECTS = 5
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_HEADERS = {"user-agent": "tolka", "accept-encoding": "identity"}


class _Refused(Exception):
    pass


def is_public(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        # The others wrap an IPv4 address, which may be any.
        if address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo:
            return False
    return address.is_global and not address.is_multicast


class _Guard(AbstractResolver):
    """The connection goes to the very addresses that were checked, so a name cannot change its answer in between."""

    def __init__(self, settings: MediaSettings, resolver: AbstractResolver) -> None:
        self._settings = settings
        self._resolver = resolver

    def check(self, url: URL) -> None:
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host:
            raise _Refused("it is not an http(s) address")
        if self._allowed(host, url.port):
            return
        if not self._settings.fetch:
            raise _Refused("this gateway fetches nothing from there (see `media.fetch`)")
        # aiohttp asks no resolver about what looks like an IP address.
        if ":" in host or host.replace(".", "").isdigit():
            self._require_public([host])

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await self._resolver.resolve(host, port, family)
        if not self._allowed(host, port):
            self._require_public([each["host"] for each in found])
        return found

    async def close(self) -> None:
        await self._resolver.close()

    def _allowed(self, host: str, port: int | None) -> bool:
        name = f"[{host}]" if ":" in host else host
        return name in self._settings.allowed_hosts or f"{name}:{port}" in self._settings.allowed_hosts

    @staticmethod
    def _require_public(addresses: list[str]) -> None:
        if not all(map(is_public, addresses)):
            raise _Refused("it leads to an address that is not public (see `media.allowed_hosts`)")


class Fetcher:
    """For the addresses of one request, which share its limits."""

    def __init__(self, settings: MediaSettings, resolver: AbstractResolver | None = None) -> None:
        self._guard = _Guard(settings, resolver or aiohttp.ThreadedResolver())
        self._seconds = settings.fetch_seconds
        self._room = MAX_BYTES

    async def fetch(self, urls: list[str]) -> list[tuple[str, bytes]]:
        """The media type and the bytes of each."""
        if len(urls) > MAX_ADDRESSES:
            raise _failure("the request's media", f"it has more than {MAX_ADDRESSES} addresses")
        deadline = asyncio.get_running_loop().time() + self._seconds
        # A session of its own has no cookies or connections of anyone else's, and no proxy to get round the guard.
        connector = Connector(resolver=self._guard, limit=8)
        async with aiohttp.ClientSession(connector=connector, headers=_HEADERS, auto_decompress=False) as session:
            try:
                async with asyncio.TaskGroup() as group:
                    tasks = [group.create_task(self._one(session, url, deadline)) for url in urls]
            except* GatewayError as failures:
                raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    async def _one(self, session: aiohttp.ClientSession, address: str, deadline: float) -> tuple[str, bytes]:
        # The rest of an address may hold a signature.
        what = "an image or file"
        try:
            what = f"{what} from {(URL(address).host or '')[:200]}"
            async with asyncio.timeout_at(deadline):
                return await self._follow(session, address)
        except _Refused as refusal:
            raise _failure(what, str(refusal)) from None
        except TimeoutError:
            raise _failure(what, f"it took more than {self._seconds:g} s") from None
        except ValueError:
            raise _failure(what, "the address is malformed") from None
        except transport.NETWORK_ERRORS as error:
            raise _failure(what, transport.cause(error)) from None

    async def _follow(self, session: aiohttp.ClientSession, address: str) -> tuple[str, bytes]:
        for _ in range(MAX_REDIRECTS + 1):
            url = _as_written(address)
            self._guard.check(url)
            async with session.get(url, allow_redirects=False) as reply:
                if reply.status == 200:
                    return reply.content_type, await self._read(reply)
                if not (300 <= reply.status < 400 and "location" in reply.headers):
                    raise _Refused(f"the answer is HTTP {reply.status}")
                address = urljoin(address, reply.headers["location"])
        raise _Refused(f"it redirects more than {MAX_REDIRECTS} times")

    async def _read(self, reply: aiohttp.ClientResponse) -> bytes:
        pieces = []
        async for piece in reply.content.iter_any():
            pieces.append(piece)
            self._room -= len(piece)
            if self._room < 0:
                raise _Refused(f"the request's media come to more than {MAX_BYTES // 2**20} MiB")
        return b"".join(pieces)


def _as_written(address: str) -> URL:
    """yarl would tidy the escapes in a path and query, and so break a signature."""
    url, parts = URL(address), urlsplit(address)
    path, query = (quote(text, safe="%/?:@!$&'()*+,;=[]") for text in (parts.path, parts.query))
    return URL.build(scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True)


def _failure(what: str, why: str) -> GatewayError:
    message = f"Cannot fetch {what}: {why}. Send its bytes instead, as base64."
    return GatewayError("invalid_request", message, param="messages", code="media_not_fetched")
