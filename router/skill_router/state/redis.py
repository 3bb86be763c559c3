"""State on a Redis server, shared by any number of machines."""

import math
from collections.abc import Callable
from typing import Any

from skill_router.errors import needs_extra
from skill_router.state.store import StoreError

with needs_extra("redis"):
    from redis import Redis, RedisError
    from redis.backoff import NoBackoff
    from redis.retry import Retry

PREFIX = "skill-router:1:"
PATIENCE = 5.0

# Each of the old and the new value is empty for None, and otherwise follows a "=".
_SWAP = """
local held = redis.call('GET', KEYS[1])
if (held and '=' .. held or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3]) end
return 1
"""


class RedisStore:
    """A command is sent once: a repeated `swap` would report that its own change had failed."""

    def __init__(self, url: str) -> None:
        self._client = self._guarded(
            lambda: Redis.from_url(
                url,
                decode_responses=True,
                socket_timeout=PATIENCE,
                socket_connect_timeout=PATIENCE,
                retry=Retry(NoBackoff(), 0),
            )
        )
        self._swap = self._client.register_script(_SWAP)

    def get(self, key: str) -> str | None:
        value: str | None = self._guarded(lambda: self._client.get(PREFIX + key))
        return value

    def put(self, key: str, value: str, ttl: float) -> None:
        self._guarded(lambda: self._client.set(PREFIX + key, value, px=_milliseconds(ttl)))

    def swap(self, key: str, old: str | None, new: str | None, ttl: float) -> bool:
        values = ["" if value is None else f"={value}" for value in (old, new)]
        return bool(
            self._guarded(lambda: self._swap([PREFIX + key], [*values, _milliseconds(ttl)]))
        )

    @staticmethod
    def _guarded(command: Callable[[], Any]) -> Any:
        try:
            return command()
        except (RedisError, OSError, ValueError) as error:
            raise StoreError(f"Redis cannot be used: {error} Check the server and URL.") from error


def _milliseconds(ttl: float) -> int:
    return max(math.ceil(ttl * 1000), 1)
