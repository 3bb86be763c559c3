"""The prompt cache, and what a request costs."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from benchmarks.fake.prompt import Json, Prompt, version

_SECONDS = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}
_OUTPUT_PRICE = 5  # of an input token, as on Anthropic's price list


@dataclass
class Usage:
    """Input tokens by how they were billed, and output tokens."""

    plain: int
    read: int
    written: int
    input_cost: float
    output: int = 0

    @property
    def input(self) -> int:
        return self.plain + self.read + self.written

    @property
    def cost(self) -> float:
        """In units of one uncached input token."""
        return self.input_cost + _OUTPUT_PRICE * self.output


class Cache:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: dict[bytes, tuple[float, int]] = {}  # last use and lifetime

    def bill(self, prompt: Prompt, body: Json, anthropic: bool) -> Usage:
        policy = _anthropic if anthropic else _openai
        points, lookback, minimum, read_price, write_price = policy(prompt, body)
        ends = list(accumulate(segment.tokens for segment in prompt.segments))
        points = {at: ttl for at, ttl in points.items() if ends[at] >= minimum}
        state, keys, now = hashlib.sha256(prompt.model.encode()), [], self._clock()
        for segment in prompt.segments:
            state.update(segment.text.encode())
            keys.append(state.digest())

        def live(at: int) -> bool:
            used, lifetime = self._entries.get(keys[at], (now, 0))
            return now < used + lifetime

        reach = {at for point in points for at in range(max(0, point - lookback), point + 1)}
        hit = max(filter(live, reach), default=None)
        read = done = 0 if hit is None else ends[hit]
        cost = read * read_price
        if hit is not None:
            self._entries[keys[hit]] = now, self._entries[keys[hit]][1]
        for at, ttl in sorted(points.items()):
            self._entries[keys[at]] = now, _SECONDS[ttl]
            if write_price and ends[at] > done:
                cost += (ends[at] - done) * (2 if ttl in ("1h", "12h") else write_price)
                done = ends[at]
        plain = prompt.tokens - done
        return Usage(plain, read, done - read, cost + plain)


Policy = tuple[dict[int, str], int, int, float, float | None]


def _marked(prompt: Prompt) -> dict[int, str]:
    return {at: segment.ttl for at, segment in enumerate(prompt.segments) if segment.ttl}


def _anthropic(prompt: Prompt, body: Json) -> Policy:
    points, model = _marked(prompt), prompt.model
    if automatic := body.get("cache_control"):
        points[len(prompt.segments) - 1] = automatic.get("ttl", "5m")
    minimum = 1024 if "sonnet" in model else 512
    if version(model) < (5, 0) and "sonnet" not in model:
        minimum = {(4, 8): 1024, (4, 7): 2048}.get(version(model), 4096)
    return points, 20, minimum, 0.025 if "fable-5-1" in model else 0.1, 1.25


def _openai(prompt: Prompt, body: Json) -> Policy:
    size = len(prompt.segments)
    if version(prompt.model) < (5, 6):
        ttl = "24h" if body.get("prompt_cache_retention") == "24h" else "5m"
        return dict.fromkeys(range(size), ttl), 0, 1024, 0.1, None
    options = body.get("prompt_cache_options") or {}
    points = [*_marked(prompt), *([] if options.get("mode") == "explicit" else [size - 1])]
    return dict.fromkeys(points[-4:], options.get("ttl", "30m")), size, 1024, 0.1, 1.25
