"""The guard on fetching. Every name resolves to the test's own server, so a hole in it would reach nothing else."""

import socket

import pytest
from aiohttp.abc import AbstractResolver

from tests.rig.upstream import STALL, Reply, Stream
from tolka.config.media import MediaSettings
from tolka.engine.media.fetch import Fetcher, is_public
from tolka_codecs.model import GatewayError


class Loopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


@pytest.fixture
def fetch(upstream):
    upstream.on("/file", Reply(b"bytes", content_type="text/plain"))

    async def run(*urls, **settings):
        fetcher = Fetcher(MediaSettings(**{"allowed_hosts": ["Files.test"], **settings}), Loopback())
        return await fetcher.fetch([url.replace("PORT", str(upstream.port)) for url in urls])

    return run


def test_only_public_addresses_count_as_public():
    private = (
        "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.0.1 224.0.0.1 255.255.255.255 127.1 "
        "2130706433 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fc00::1 fe80::1%1 fec0::1 ff0e::1"
    )
    assert [*filter(is_public, private.split())] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


@pytest.mark.parametrize("settings", [{}, {"fetch": False}])
async def test_an_allowed_host_is_fetched(fetch, settings):
    assert await fetch("http://files.test:PORT/file", **settings) == [("text/plain", b"bytes")]


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("redirected", [False, True])
async def test_a_private_address_is_refused_after_resolving_and_after_a_redirect(fetch, upstream, host, redirected):
    inside = f"http://{host}:{upstream.port}/file"
    upstream.on("/away", Reply(status=302, headers={"location": inside}))
    with pytest.raises(GatewayError, match="not public"):
        await fetch("http://files.test:PORT/away" if redirected else inside)
    assert upstream.received("/file") == []


async def test_an_allowed_port_allows_no_other(fetch, upstream):
    with pytest.raises(GatewayError, match="not public"):
        await fetch("http://files.test:PORT/file", allowed_hosts=[f"files.test:{upstream.port + 1}"])


async def test_fetching_can_be_turned_off(fetch):
    with pytest.raises(GatewayError, match=r"media\.fetch"):
        await fetch("http://other.test:PORT/file", fetch=False)


@pytest.mark.parametrize(
    ("reply", "seconds", "complaint"),
    [
        (Reply(status=404), 60, "HTTP 404"),
        (Reply(status=302, headers={"location": "/bad"}), 60, "more than 5 times"),
        (Reply(status=302, headers={"location": "ftp://files.test/"}), 60, "not an http"),
        (Reply(status=302, headers={"location": "http://files.test:port/"}), 60, "malformed"),
        (Stream([bytes(2**20)] * 17), 60, "more than 32 MiB"),
        (Stream([b"slow", STALL]), 0.1, "more than 0.1 s"),
    ],
)
async def test_a_failure_is_a_400_that_says_why(fetch, upstream, reply, seconds, complaint):
    upstream.on("/bad", reply)
    with pytest.raises(GatewayError, match=complaint) as refusal:
        await fetch("http://files.test:PORT/bad?1", "http://files.test:PORT/bad?2", fetch_seconds=seconds)
    assert refusal.value.status == 400
