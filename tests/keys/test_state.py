"""Both stores, through the interface that the engine and plugins use."""

import asyncio
import math
import sqlite3
import stat
import time
from contextlib import closing

import psutil
import pytest
from redis import Redis

from tests.keys.common import MOCK
from tolka.config import ConfigError, load
from tolka.state import open_state
from tolka.state.meter import Claim
from tolka_codecs.model import GatewayError, Usage


@pytest.fixture
async def opened():
    states = []

    def open_one(location, **settings):
        states.append(open_state(load(MOCK | {"state": {"location": str(location), **settings}})))
        return states[-1]

    yield open_one
    for state in states:
        await state.close()


@pytest.fixture(params=["sqlite", "valkey"])
def location(request, tmp_path, valkey):
    return tmp_path / "tolka.db" if request.param == "sqlite" else valkey().url


async def test_records_belong_to_their_owner(opened, location):
    records = opened(location).records
    await records.put("a", {"value:x": b"\x00one", "y": b""})
    await records.put("a:value", {"x": b"two"})
    other = opened(location).records
    assert await other.get("a", ["none", "value:x", "y"]) == {"value:x": b"\x00one", "y": b""}
    assert await other.get("", ["value:x"]) == {}
    await other.put("b", {"y": None})
    await other.put("a", {"value:x": None})
    assert await records.get("a", ["value:x", "y"]) == {"y": b""}


async def test_an_owner_over_the_bound_loses_only_its_own_oldest(opened, location):
    records = opened(location, record_megabytes=1).records
    await records.put("other", {"kept": b"x" * 300_000})
    for name in ["0", "1", "2", "3", "4", "4", "4"]:
        await records.put("greedy", {name: b"x" * 300_000})
    assert list(await records.get("greedy", list("01234"))) == ["2", "3", "4"]
    assert await records.get("other", ["kept"])
    with pytest.raises(GatewayError, match="record_megabytes"):
        await records.put("greedy", {"huge": b"x" * 2**21})


async def test_records_expire_unless_they_are_read(opened, location):
    brief = opened(location, record_days=1 / 86400).records
    await brief.put("a", {"read": b"1", "idle": b"2"})
    assert await opened(location).records.get("a", ["read"])
    await asyncio.sleep(1.1)
    assert await brief.get("a", ["read", "idle"]) == {"read": b"1"}


async def test_the_file_is_private_and_made_by_the_first_write(opened, tmp_path):
    path = tmp_path / "new" / "tolka.db"
    assert await opened(path).records.get("a", ["x"]) == {}
    assert not path.parent.exists()
    await asyncio.gather(*(opened(path).records.put("a", {str(number): b"x"}) for number in range(8)))
    assert len(await opened(path).records.get("a", list("01234567"))) == 8
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}


async def test_a_deleted_file_is_made_again(opened, tmp_path):
    records = opened(tmp_path / "tolka.db").records
    await records.put("a", {"old": b"1"})
    for file in tmp_path.glob("tolka.db*"):
        file.unlink()
    await records.put("a", {"new": b"2"})
    assert await opened(tmp_path / "tolka.db").records.get("a", ["old", "new"]) == {"new": b"2"}


async def test_another_programs_database_is_left_alone(opened, tmp_path):
    path = tmp_path / "theirs.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE theirs (x)")
    before = path.read_bytes()
    with pytest.raises(GatewayError) as refusal:
        await opened(path).records.put("a", {"x": b"1"})
    assert "another program" in refusal.value.cause
    assert path.read_bytes() == before


async def test_a_folder_is_not_taken_for_the_file(opened, tmp_path):
    with pytest.raises(GatewayError) as refusal:
        await opened(tmp_path).keys.revision()
    assert "not a file" in refusal.value.cause


async def test_a_budget_renews_with_the_month(opened, location, monkeypatch):
    def claim():
        return Claim("a", 1, 0, 0.0, (math.inf, math.inf, math.inf, 100, math.inf))

    meter, now = opened(location).meter, time.time()
    assert (await meter.admit(claim())).admitted
    meter.add("a", "model", "provider/model", Usage(100, 50, 30, 20, 10), 0.25, 1)
    [row] = await meter.usage("2000-01-01", "2999-01-01")
    assert (row.cache_read_tokens, row.cache_write_tokens, row.reasoning_tokens, row.cost) == (30, 20, 10, 0.25)
    assert not (await meter.admit(claim())).admitted
    monkeypatch.setattr(time, "time", lambda: now + 32 * 86400)
    assert (await meter.admit(claim())).gauges[3] == 0


async def test_what_is_a_minute_old_leaves_the_window(opened, location, monkeypatch):
    def claim():
        return Claim("a", 1, 10, 0.0, (0, math.inf, math.inf, math.inf, math.inf))

    meter, first = opened(location).meter, claim()
    assert (await meter.admit(first)).admitted
    await meter.release(first, 7)
    assert (await meter.admit(claim())).gauges[:3] == (1, 7, 0)
    if str(location).startswith("redis"):
        with Redis.from_url(location) as redis:
            window = redis.hgetall("tolka:limits:a:window")
            redis.delete("tolka:limits:a:window")
            older = {b"%b%d" % (field[:1], int(field[1:]) - 60): count for field, count in window.items()}
            redis.hset("tolka:limits:a:window", mapping=older)
    else:
        monotonic = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 60)
    assert (await meter.admit(claim())).gauges[:3] == (0, 0, 0)


async def test_a_batch_whose_answer_is_lost_counts_once(opened, valkey):
    store = valkey()
    meter, process = opened(store.url).meter, psutil.Process(store.pid)
    meter.add("a", "model", "provider/model", Usage(1, 1), 0, 1)
    assert await meter.flush()
    meter.add("a", "model", "provider/model", Usage(1, 1), 0, 1)
    # Valkey runs the batch when it wakes, long after the gateway has given up on it.
    process.suspend()
    try:
        assert not await meter.flush()
    finally:
        process.resume()
    while not await meter.flush():  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    assert sum(row.requests for row in await meter.usage("2000-01-01", "2999-01-01")) == 2


async def test_shared_values_and_numbers(opened, valkey):
    url = valkey().url
    one, two = opened(url).shared, opened(url).shared
    await one.remember("host", "ä", 60)
    assert [await two.recall("host", 60), await two.recall("none", 60)] == ["ä", None]
    assert [await one.raise_to("up", 8192, 60), await two.raise_to("up", 4096, 60)] == [8192, 8192]
    assert [await one.lower_to("down", 4096, 60), await two.lower_to("down", 8192, 60)] == [4096, 4096]
    await one.forget("down")
    assert await two.numbers("up", "down") == [8192, None]


async def test_leases_are_counted_across_processes(opened, valkey):
    url = valkey().url
    both = [opened(url).shared, opened(url).shared]
    leases = await asyncio.gather(*(shared.lease("slots", 3) for shared in both * 10))
    assert len(list(filter(None, leases))) == 3
    index = next(index for index, lease in enumerate(leases) if lease)
    leases[index].release()
    assert await both[index % 2].lease("slots", 3)
    assert not await both[0].lease("slots", 3)


@pytest.mark.parametrize("location", ["postgres://u:secret@h/db", "redis://:secret@h:x", "redis:secret", ":memory:"])
def test_a_wrong_location_is_explained_without_quoting_it(location):
    with pytest.raises(ConfigError, match="expected redis://") as refusal:
        load(MOCK | {"state": location})
    assert "secret" not in str(refusal.value)


async def test_a_call_to_valkey_never_swallows_its_cancellation(opened, valkey):
    """One that did would keep a stop waiting for ever, or a request running for a client that has left."""
    state = opened(valkey().url)
    for steps in range(12):
        await state.keys.revision()
        asking = asyncio.create_task(state.keys.revision())
        for _ in range(steps):
            await asyncio.sleep(0)
        interrupted = asking.cancel()
        await asyncio.wait([asking])
        assert asking.cancelled() == interrupted, steps
