"""Keys in Redis: one hash from name to JSON."""

import secrets

import msgspec

from tolka.state.keys import Key, decode_key
from tolka.state.redis.link import Link, Script

_KEYS, _REVISION = "tolka:keys", "tolka:keys:revision"
_SAVE = Script("""
if redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3]) == 0 and ARGV[1] == 'HSETNX' then return 0 end
redis.call('SET', KEYS[2], ARGV[4])
return 1
""")


class RedisKeys:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def revision(self) -> str:
        return str(await self._link.call("GET", _REVISION) or b"", "ascii")

    async def all(self) -> list[Key]:
        return [decode_key(entry) for entry in await self._link.call("HVALS", _KEYS)]

    async def save(self, key: Key, *, replace: bool) -> bool:
        # A counter would repeat itself after Redis has lost its data.
        values = key.name, msgspec.json.encode(key), secrets.token_hex(8)
        return bool(await self._link.run(_SAVE, [_KEYS, _REVISION], "HSET" if replace else "HSETNX", *values))
