"""The meter that replicas share. A limited request costs one call to get in, and a share of one to leave."""

import itertools
import math
import secrets
import time

import msgspec
from msgspec.structs import astuple

from tolka.state.meter import COUNTERS, WINDOW_SECONDS, Claim, Meter, Standing, Tally, today
from tolka.state.redis.link import LEASE_SECONDS, RENEW_SECONDS, Link, Script

# For each key: `holds` has a lease for each request in flight, spelled "id requests tokens cost", `held` has their
# sums, and `window` has the requests (r) and tokens (t) of each second of the last minute.
_COMMON = f"""
local second = math.floor(now / 1000)
local function home(key) return 'tolka:limits:' .. key .. ':' end
local function sum(at, hold, sign)
  local amounts = {{string.match(hold, ' (%S+) (%S+) (%S+)')}}
  for i, field in ipairs({{'requests', 'tokens', 'cost'}}) do
    if tonumber(amounts[i]) > 0 then redis.call('HINCRBYFLOAT', at .. 'held', field, sign .. amounts[i]) end
  end
end
local function take(at, hold)
  if redis.call('ZADD', at .. 'holds', now + {LEASE_SECONDS * 1000}, hold) == 1 then sum(at, hold, '') end
end
local function drop(at, hold)
  if redis.call('ZREM', at .. 'holds', hold) == 0 then return end
  if redis.call('EXISTS', at .. 'holds') == 1 then sum(at, hold, '-') else redis.call('DEL', at .. 'held') end
end
local function count(at, kind, amount)
  redis.call('HINCRBY', at .. 'window', kind .. second, amount)
  redis.call('EXPIRE', at .. 'window', {WINDOW_SECONDS})
end
"""
_ADMIT = Script(
    _COMMON
    + f"""
local key, hold, requests, month, ceilings = unpack(cjson.decode(ARGV[1]))
local at = home(key)
for _, dead in ipairs(redis.call('ZRANGEBYSCORE', at .. 'holds', 0, now)) do drop(at, dead) end
local window, entries, minute = redis.call('HGETALL', at .. 'window'), {{}}, {{r = 0, t = 0}}
for i = 1, #window, 2 do
  local kind, amount = string.sub(window[i], 1, 1), tonumber(window[i + 1])
  local left = string.sub(window[i], 2) + {WINDOW_SECONDS} - now / 1000
  if left <= 0 then
    redis.call('HDEL', at .. 'window', window[i])
  else
    minute[kind] = minute[kind] + amount
    entries[#entries + 1] = {{left, kind == 'r' and amount or 0, kind == 't' and amount or 0}}
  end
end
local held = redis.call('HMGET', at .. 'held', 'requests', 'tokens', 'cost')
local spent = redis.call('HMGET', 'tolka:spent:' .. month, 'tokens:' .. key, 'cost:' .. key)
local tokens, cost = tonumber(held[2] or 0), tonumber(held[3] or 0)
local gauges = {{minute.r, minute.t + tokens, tonumber(held[1] or 0), (spent[1] or 0) + tokens, (spent[2] or 0) + cost}}
for i, ceiling in ipairs(ceilings) do
  if ceiling ~= cjson.null and gauges[i] > ceiling then
    return cjson.encode({{admitted = false, gauges = gauges, held_tokens = tokens, held_cost = cost,
      window = entries[1] and entries}})
  end
end
count(at, 'r', requests)
take(at, hold)
return cjson.encode({{admitted = true, gauges = gauges}})
"""
)
# A batch whose answer was lost is sent again, and its number keeps it from counting twice.
_WRITE = Script(
    _COMMON
    + """
local writer, number, additions, days, releases, renewals = unpack(cjson.decode(ARGV[1]))
writer = 'tolka:writer:' .. writer
if tonumber(redis.call('GET', writer) or 0) >= number then return end
redis.call('SET', writer, number, 'EX', 7 * 86400)
for _, each in ipairs(additions) do redis.call('HINCRBYFLOAT', unpack(each)) end
for _, day in ipairs(days) do redis.call('ZADD', 'tolka:usage:days', 0, day) end
for _, each in ipairs(renewals) do take(home(each[1]), each[2]) end
for _, each in ipairs(releases) do
  drop(home(each[1]), each[2])
  if each[3] > 0 then count(home(each[1]), 't', each[3]) end
end
"""
)
_encode = msgspec.json.Encoder().encode
_decode_standing = msgspec.json.Decoder(Standing).decode


class RedisMeter(Meter):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._writer = secrets.token_hex(8)
        self._numbers = itertools.count(1)
        self._holds: dict[Claim, str] = {}
        self._releases: list[tuple[str, str, int]] = []
        self._renewal_due = math.inf
        self._unconfirmed: bytes | None = None

    @property
    def dirty(self) -> bool:
        return bool(self._tallies or self._releases or self._unconfirmed) or time.monotonic() >= self._renewal_due

    async def admit(self, claim: Claim) -> Standing:
        self._link.require_up()
        hold = f"{self._writer}.{next(self._numbers)} {claim.requests} {claim.tokens} {claim.cost!r}"
        # In JSON an infinite ceiling is null.
        asked = _encode((claim.key, hold, claim.requests, today()[:7], claim.ceilings))
        try:
            standing = _decode_standing(await self._link.run(_ADMIT, [], asked))
        except BaseException:
            # Redis may have admitted it all the same.
            self._releases.append((claim.key, hold, 0))
            raise
        if standing.admitted:
            self._holds[claim] = hold
            self._renewal_due = min(self._renewal_due, time.monotonic() + RENEW_SECONDS)
        elif standing.window:
            standing.window.sort()
        return standing

    async def release(self, claim: Claim, tokens: int) -> None:
        """Waits for Redis, because the caller's next request may go to another replica at once."""
        self._releases.append((claim.key, self._holds.pop(claim), tokens))
        await self.flush()

    async def _write(self) -> None:
        if self._unconfirmed is not None:
            await self._link.run(_WRITE, [], self._unconfirmed)
        self._unconfirmed = self._batch()
        await self._link.run(_WRITE, [], self._unconfirmed)
        self._unconfirmed = None

    def _batch(self) -> bytes:
        tallies, self._tallies, renewals = self._tallies.values(), {}, []
        releases, self._releases = self._releases, []
        if (now := time.monotonic()) >= self._renewal_due:
            renewals = [(claim.key, hold) for claim, hold in self._holds.items()]
            self._renewal_due = now + RENEW_SECONDS if renewals else math.inf
        additions = [addition for tally in tallies for addition in _additions(tally)]
        days = {tally.day for tally in tallies}
        return _encode((self._writer, next(self._numbers), additions, days, releases, renewals))

    async def _read(self, first: str, last: str) -> list[Tally]:
        rows: dict[tuple[str, ...], dict[str, float]] = {}
        for day in await self._link.call("ZRANGEBYLEX", "tolka:usage:days", f"[{first}", f"[{last}"):
            for field, amount in (await self._link.call("HGETALL", b"tolka:usage:" + day)).items():
                counter, _, names = field.decode().partition(":")
                row = rows.setdefault((day.decode(), *msgspec.json.decode(names)), {})
                row[counter] = float(amount) if counter == "cost" else int(amount)
        fields = Tally.__struct_fields__
        return [msgspec.convert(dict(zip(fields, names, strict=False)) | row, Tally) for names, row in rows.items()]


def _additions(tally: Tally) -> list[tuple[str, str, str]]:
    """Hash, field and amount. The amount is text, which Lua passes on without rounding it."""
    day, month = f"tolka:usage:{tally.day}", f"tolka:spent:{tally.day[:7]}"
    names = _encode((tally.key, tally.model, tally.target)).decode()
    amounts = [(day, f"{name}:{names}", amount) for name, amount in zip(COUNTERS, astuple(tally)[4:], strict=True)]
    amounts += [(month, f"tokens:{tally.key}", tally.tokens), (month, f"cost:{tally.key}", tally.cost)]
    return [(place, field, repr(amount)) for place, field, amount in amounts if amount]
