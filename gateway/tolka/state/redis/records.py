"""Records in Redis: each a string that expires, with an index by expiry and a table of sizes for its owner."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from tolka.config.state import StateSettings
from tolka.state.protocols import require_room
from tolka.state.redis.link import Link, Script

_COMMON = """
local index, sizes, total, prefix = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
local lifetime = tonumber(ARGV[2])
local function keep_books()
  for _, name in ipairs(KEYS) do
    if redis.call('PTTL', name) < lifetime then redis.call('PEXPIRE', name, ARGV[2]) end
  end
end
"""
_GET = Script(
    _COMMON
    + """
local values = {}
for i = 3, #ARGV do
  values[i - 2] = redis.call('GETEX', prefix .. ARGV[i], 'PX', ARGV[2])
  if values[i - 2] then redis.call('ZADD', index, 'XX', now + lifetime, ARGV[i]) end
end
keep_books()
return values
"""
)
_PUT = Script(
    _COMMON
    + """
local limit, deletions = tonumber(ARGV[3]), tonumber(ARGV[4])
local bytes = redis.call('INCRBY', total, 0)
local function remove(key)
  bytes = bytes - (redis.call('HGET', sizes, key) or 0)
  redis.call('DEL', prefix .. key)
  redis.call('HDEL', sizes, key)
  redis.call('ZREM', index, key)
end
for _, key in ipairs(redis.call('ZRANGEBYSCORE', index, 0, now)) do remove(key) end
for i = 5, 4 + deletions do remove(ARGV[i]) end
for i = 5 + deletions, #ARGV, 2 do
  remove(ARGV[i])
  bytes = bytes + #ARGV[i + 1]
end
while bytes > limit and redis.call('EXISTS', index) == 1 do remove(redis.call('ZRANGE', index, 0, 0)[1]) end
for i = 5 + deletions, #ARGV, 2 do
  redis.call('SET', prefix .. ARGV[i], ARGV[i + 1], 'PX', ARGV[2])
  redis.call('HSET', sizes, ARGV[i], #ARGV[i + 1])
  redis.call('ZADD', index, now + lifetime, ARGV[i])
end
redis.call('SET', total, bytes, 'KEEPTTL')
keep_books()
"""
)


class RedisRecords:
    def __init__(self, link: Link, settings: StateSettings) -> None:
        self._link = link
        self._milliseconds = max(1, round(settings.record_seconds * 1000))
        self._limit = settings.record_bytes

    async def get(self, owner: str, keys: Sequence[str]) -> dict[str, bytes]:
        values = await self._link.run(_GET, *_places(owner), self._milliseconds, *keys)
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    async def put(self, owner: str, records: Mapping[str, bytes | None]) -> None:
        require_room(records, self._limit)
        deleted = [key for key, value in records.items() if value is None]
        pairs = [half for key, value in records.items() if value is not None for half in (key.encode(), value)]
        await self._link.run(_PUT, *_places(owner), self._milliseconds, self._limit, len(deleted), *deleted, *pairs)


def _places(owner: str) -> tuple[list[str], str]:
    # Quoting takes out colons, so that no owner and key together can spell another owner's.
    home = f"tolka:records:{quote(owner, safe='')}"
    return [f"{home}:index", f"{home}:sizes", f"{home}:bytes"], f"{home}:value:"
