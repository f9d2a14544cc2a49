"""The one pool of connections that every inference call goes through."""

import asyncio
import io
import ipaddress
import os
import secrets
import ssl
import time
import urllib.request
from collections.abc import Awaitable, Mapping
from email.utils import parsedate_to_datetime
from functools import lru_cache
from pathlib import Path

import aiohttp
from yarl import URL

from tolka.providers.connector import Connector
from tolka_codecs.model import GatewayError

MAX_REPLY_BYTES = 256 * 2**20
# Bounds what a slow reader makes us hold, and how many events are translated without a pause.
READ_BYTES = 2**16
Reply = aiohttp.ClientResponse
NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Transport:
    def __init__(self) -> None:
        # Names this gateway in the requests that it sends, so that it knows one that comes back.
        self.via = f"1.1 tolka-{os.environ.get('TOLKA_INSTANCE') or secrets.token_hex(6)}"
        self._session: aiohttp.ClientSession | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            # Hosts have their own queues, so the pool needs no limit. Most servers close an idle connection after 5 s.
            connector = Connector(limit=0, keepalive_timeout=4)
            self._session = aiohttp.ClientSession(
                connector=connector, cookie_jar=aiohttp.DummyCookieJar(), read_bufsize=READ_BYTES
            )
        return self._session

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()


class Line:
    """The way to one host: its proxy, certificates and time to connect, worked out once."""

    def __init__(self, transport: Transport, url: str, connect_seconds: float, ca_file: Path | None) -> None:
        self._transport = transport
        self._url = url
        self._timeout = aiohttp.ClientTimeout(total=None, connect=connect_seconds)
        self.proxy = _proxy_for(URL(url))
        self._ca_file = ca_file
        self._ssl = self.tls() if ca_file else True

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self._ca_file is not None:
            context.load_verify_locations(self._ca_file)
        return context

    def open(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Awaitable[Reply]:
        """Returns once the reply's headers are in. `path` is sent as it is, so quote what a caller chose."""
        return self._transport.session.request(
            method,
            _parsed(self._url, path),
            headers=headers,
            data=_payload(body) if body else None,
            allow_redirects=False,
            proxy=self.proxy,
            ssl=self._ssl,
            timeout=self._timeout,
        )


def _payload(body: bytes) -> aiohttp.Payload:
    """A large body is written in pieces, so that other requests get their turn."""
    large = len(body) > aiohttp.payload.TOO_LARGE_BYTES_BODY
    return aiohttp.BytesIOPayload(io.BytesIO(body)) if large else aiohttp.BytesPayload(body)


@lru_cache(maxsize=1024)
def _parsed(url: str, path: str) -> URL:
    return URL(str(URL(url)).rstrip("/") + path, encoded=True)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _proxy_for(url: URL) -> str | None:
    if is_loopback(url.host or "") or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


async def read_all(reply: Reply, limit: int = MAX_REPLY_BYTES) -> bytes:
    pieces, size, content = [], 0, reply.content
    while not content.at_eof():
        pieces.append(await content.readany())
        size += len(pieces[-1])
        if size > limit:
            raise GatewayError("bad_upstream", f"The provider's reply is larger than {limit // 2**20} MiB.")
    return b"".join(pieces)


def release(reply: Reply, complete: bool) -> None:
    """A stream's last event often comes just before the end of its HTTP body, and only that frees the connection."""
    if complete and not reply.content.is_eof():
        asyncio.get_running_loop().call_later(1, reply.release)
    else:
        reply.release()


def never_connected(error: Exception) -> bool:
    return isinstance(
        error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    )


def cause(error: Exception) -> str:
    """In words that hold no address, since that of a proxy may have a password in it."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status} from the proxy" if never_connected(error) else "the answer is not HTTP"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed: {getattr(error, 'certificate_error', None) or error.strerror}"
    if isinstance(error, TimeoutError):
        return "connecting timed out"
    return getattr(error, "strerror", None) or "the connection was cut"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from OpenAI's header or from either form of the standard one."""
    given = headers.get("retry-after", "")
    try:
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        else:
            seconds = float(given) if given[:1].isdigit() else parsedate_to_datetime(given).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
    return min(seconds, 86400) if seconds > 0 else 0
