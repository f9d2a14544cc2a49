"""State in Redis or Valkey, for any number of processes."""

from tolka.config.state import StateSettings
from tolka.state import State
from tolka.state.redis.keys import RedisKeys
from tolka.state.redis.link import Link
from tolka.state.redis.meter import RedisMeter
from tolka.state.redis.records import RedisRecords
from tolka.state.redis.shared import RedisShared


def redis_state(settings: StateSettings) -> State:
    link = Link(settings.location)
    shared = RedisShared(link)

    async def close() -> None:
        await shared.close()
        await link.close()

    return State(link.label, RedisRecords(link, settings), RedisKeys(link), RedisMeter(link), shared, close)
