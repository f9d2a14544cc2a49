"""What tokens cost on each target."""

import re
from collections.abc import Mapping
from functools import lru_cache

from tolka.config.keys import Price
from tolka.engine.host import plain_name
from tolka.engine.router import Route, matched
from tolka_codecs.model import GatewayError, Usage

MILLION = 1_000_000
_DEFAULT_SOURCE = re.compile(r"^(\w*://)?(registry\.ollama\.ai/)?(library/)?")


class Prices:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = {_spelling(target): price for target, price in prices.items()}
        self._patterns = sorted((target for target in self._prices if "*" in target), key=len, reverse=True)
        self._of = lru_cache(maxsize=4096)(self._find)

    def cost(self, target: str, usage: Usage) -> float:
        """Nothing for a target without a price, which `worst_cost` keeps from keys with a budget in money."""
        if (price := self._of(target)) is None:
            return 0.0
        cost = (usage.input or 0) * price.input + (usage.output or 0) * price.output
        for tokens, rate in (usage.cache_read, price.cache_read), (usage.cache_write, price.cache_write):
            if tokens and rate is not None:
                cost += tokens * (rate - price.input)
        return max(cost, 0) / MILLION

    def worst_cost(self, route: Route, prompt: int, output: int) -> float:
        costs = []
        for target in route.targets:
            if (price := self._of(target.label)) is None:
                message = f"This key has a `monthly_cost`, and {target.label} has no entry in the gateway's `prices`."
                raise GatewayError("forbidden", message, code="model_not_priced")
            costs.append(prompt * max(price.input, price.cache_write or 0) + output * price.output)
        return max(costs) / MILLION

    def _find(self, target: str) -> Price | None:
        target = _spelling(target)
        pattern = next((pattern for pattern in self._patterns if matched(pattern, target)), "")
        return self._prices.get(target) or self._prices.get(pattern)


def _spelling(target: str) -> str:
    """Ollama takes `Qwen3` and `library/qwen3` for `qwen3`, which must not get them a pattern's lower price."""
    provider, slash, model = target.partition("/")
    return provider + slash + plain_name(_DEFAULT_SOURCE.sub("", model.casefold()))
