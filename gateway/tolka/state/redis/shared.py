"""What replicas tell each other: values that expire, numbers that move one way, and leases."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tolka.state.protocols import Lease, StateUnavailable
from tolka.state.redis.link import LEASE_SECONDS, RENEW_SECONDS, Link, Script

_PREFIX = "tolka:shared:"
_MOVE = Script("""
local number = math[ARGV[1]](tonumber(ARGV[2]), tonumber(redis.call('GET', KEYS[1]) or ARGV[2]))
redis.call('SET', KEYS[1], number, 'PX', ARGV[3])
return number
""")
_TAKE = Script(f"""
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now + {LEASE_SECONDS * 1000}, ARGV[1])
return redis.call('EXPIRE', KEYS[1], {LEASE_SECONDS})
""")
# The first ARGV[1] leases are given back, and the rest renewed.
_TEND = Script(f"""
for i, key in ipairs(KEYS) do
  if i <= tonumber(ARGV[1]) then
    redis.call('ZREM', key, ARGV[i + 1])
  else
    redis.call('ZADD', key, now + {LEASE_SECONDS * 1000}, ARGV[i + 1])
    redis.call('EXPIRE', key, {LEASE_SECONDS})
  end
end
""")


@dataclass(eq=False, slots=True)
class _Lease:
    key: str
    id: str
    give_back: Callable[["_Lease"], None]

    def release(self) -> None:
        self.give_back(self)


class RedisShared:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._held: set[_Lease] = set()
        self._released: list[_Lease] = []
        self._sending: asyncio.Task[None] | None = None
        self._renewal: asyncio.TimerHandle | None = None
        self._renewal_due = False

    async def recall(self, key: str, seconds: float) -> str | None:
        value = await self._link.call("GETEX", _PREFIX + key, "PX", round(seconds * 1000))
        return None if value is None else str(value, "utf-8")

    async def remember(self, key: str, value: str, seconds: float) -> None:
        await self._link.call("SET", _PREFIX + key, value, "PX", round(seconds * 1000))

    async def raise_to(self, key: str, number: int, seconds: float) -> int:
        return int(await self._link.run(_MOVE, [_PREFIX + key], "max", number, round(seconds * 1000)))

    async def lower_to(self, key: str, number: int, seconds: float) -> int:
        return int(await self._link.run(_MOVE, [_PREFIX + key], "min", number, round(seconds * 1000)))

    async def numbers(self, *keys: str) -> list[int | None]:
        values = await self._link.call("MGET", *(_PREFIX + key for key in keys))
        return [None if value is None else int(value) for value in values]

    async def forget(self, *keys: str) -> None:
        await self._link.call("DEL", *(_PREFIX + key for key in keys))

    async def lease(self, key: str, limit: int) -> Lease | None:
        if self._sending is not None and not self._sending.done():
            # The place that this process has just given back may be the only one.
            await asyncio.wait([self._sending], timeout=0.05)
        lease = _Lease(_PREFIX + key, secrets.token_hex(8), self._release)
        try:
            if not await self._link.run(_TAKE, [lease.key], lease.id, limit):
                return None
        except BaseException:
            # Redis may have granted it all the same.
            lease.release()
            raise
        self._held.add(lease)
        self._renewal = self._renewal or asyncio.get_running_loop().call_later(RENEW_SECONDS, self._renew)
        return lease

    async def close(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
            self._renewal = None
        if self._sending is not None:
            await self._sending

    def _release(self, lease: _Lease) -> None:
        self._held.discard(lease)
        self._released.append(lease)
        self._send_soon()

    def _renew(self) -> None:
        self._renewal = None
        if self._held:
            self._renewal = asyncio.get_running_loop().call_later(RENEW_SECONDS, self._renew)
            self._renewal_due = True
            self._send_soon()

    def _send_soon(self) -> None:
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def _send(self) -> None:
        """One call at a time, so that a renewal cannot overtake a release and bring the lease back."""
        while self._released or self._renewal_due:
            released, self._released = self._released, []
            leases = [*released, *(self._held if self._renewal_due else ())]
            self._renewal_due = False
            with suppress(StateUnavailable):
                await self._link.run(_TEND, [each.key for each in leases], len(released), *(each.id for each in leases))
