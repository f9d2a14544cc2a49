"""What a request claims of its key's limits, and what its caller is told about them."""

import math
import time
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import astuple

from tolka.engine.prices import Prices
from tolka.engine.router import Route
from tolka.state.keys import Limits
from tolka.state.meter import WINDOW_SECONDS, Claim, Standing
from tolka_codecs.adapt.choices import MAX_CHOICES, count_choices
from tolka_codecs.adapt.estimate import prompt_tokens, text_tokens
from tolka_codecs.model import ChatRequest, EmbeddingRequest, GatewayError, Request, RerankRequest

# Held for each reply whose request sets no bound on its length.
PRESUMED_OUTPUT_TOKENS = 4096
# Beyond every limit, and within what Redis can count.
_MOST_TOKENS = 2**54
_REQUESTS, _TOKENS, _CONCURRENCY, _MONTHLY_TOKENS, _MONTHLY_COST = range(5)
Headers = list[tuple[bytes, bytes]]


class _Names(NamedTuple):
    limit: bytes
    remaining: bytes
    reset: bytes


_HEADER_NAMES = [
    [
        _Names(*(spelling.format(unit=unit, fact=fact).encode() for fact in _Names._fields))
        for unit in ("requests", "tokens")
    ]
    for spelling in ("x-ratelimit-{fact}-{unit}", "anthropic-ratelimit-{unit}-{fact}")
]


def input_tokens(request: Request) -> int:
    """An estimate, on the high side."""
    if isinstance(request, ChatRequest):
        return (prompt_tokens(request) or 1) * (request.n or 1)
    if isinstance(request, EmbeddingRequest):
        return sum(map(len, request.token_ids)) if request.token_ids else sum(map(text_tokens, request.texts))
    if isinstance(request, RerankRequest):
        return sum(map(text_tokens, request.documents)) + text_tokens(request.query) * len(request.documents)
    return 0


class Allowance:
    """One key's limits, in the form that is quickest to apply."""

    __slots__ = ("_announced", "_counts_tokens", "_key", "_most")

    def __init__(self, key: str, limits: Limits) -> None:
        self._key = key
        self._most = tuple(math.inf if limit is None else limit for limit in astuple(limits))
        self._counts_tokens = min(self._most[_TOKENS], *self._most[_MONTHLY_TOKENS:]) != math.inf
        per_minute = (_REQUESTS, limits.requests_per_minute), (_TOKENS, limits.tokens_per_minute)
        self._announced = [
            [(index, limit, (names[index].limit, b"%d" % limit), names[index]) for index, limit in per_minute if limit]
            for names in _HEADER_NAMES
        ]

    def claim(self, request: Request, route: Route, prices: Prices) -> Claim:
        """Several choices claim as much as that many requests side by side. What is free is not refused for cost."""
        most_requests, most_tokens, concurrency, monthly_tokens, monthly_cost = self._most
        requests, bound = 1, 0
        if type(request) is ChatRequest:
            bound = request.max_output_tokens or -1
            # More choices are refused later, as a bad request.
            if (request.n or request.completion) and 1 < (count := count_choices(request)) <= MAX_CHOICES:
                requests = count
        prompt = input_tokens(request) if self._counts_tokens else 0
        if not prompt:
            ceilings = most_requests - requests, math.inf, concurrency - requests, math.inf, math.inf
            return Claim(self._key, requests, 0, 0.0, ceilings)
        if bound < 0:
            # A guess holds others back, but is no ground to refuse the request itself.
            held = requests * PRESUMED_OUTPUT_TOKENS
            needed = held - PRESUMED_OUTPUT_TOKENS + 1
        else:
            held = needed = requests * bound if bound < _MOST_TOKENS else _MOST_TOKENS
        cost, cost_ceiling = 0.0, math.inf
        if monthly_cost != math.inf and (cost := prices.worst_cost(route, prompt, held)):
            cost_ceiling = monthly_cost - prices.worst_cost(route, prompt, needed)
        tokens = prompt + needed
        ceilings = (
            most_requests - requests,
            most_tokens - tokens,
            concurrency - requests,
            monthly_tokens - tokens,
            cost_ceiling,
        )
        return Claim(self._key, requests, prompt + held, cost, ceilings)

    def headers(self, dialect: str, claim: Claim, standing: Standing) -> Headers:
        """In Anthropic's spelling for its clients, and in OpenAI's for all others."""
        anthropic = dialect == "anthropic"
        headers: Headers = []
        for index, limit, limit_header, names in self._announced[anthropic]:
            left = limit - standing.gauges[index]
            if standing.admitted:
                left -= claim.tokens if index else claim.requests
            else:
                reset = math.ceil(max((entry[0] for entry in standing.window or () if entry[1 + index]), default=0))
                instant = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + reset))
                headers.append((names.reset, (instant if anthropic else f"{reset}s").encode()))
            headers += limit_header, (names.remaining, b"%d" % left if left > 0 else b"0")
        return headers

    def refusal(self, claim: Claim, standing: Standing) -> tuple[GatewayError, bool]:
        """The 429 for the limit that lasts longest, and whether it is worth retrying."""
        over = [index for index, ceiling in enumerate(claim.ceilings) if standing.gauges[index] > ceiling]
        wait, index = max((_wait(index, claim, standing), index) for index in over)
        name, limit, used = Limits.__struct_fields__[index], self._most[index], _amount(standing.gauges[index])
        need = _amount(limit - claim.ceilings[index])
        message = f"The key `{claim.key}` has {name}: {_amount(limit)}, and this request needs {need}"
        if wait == math.inf:
            message += ", which is more than that. Shorten the prompt, or lower its maximum output or `n`."
        elif wait > WINDOW_SECONDS:
            message += f" where {used} is spent. The budget renews on the first of the month (UTC)."
        else:
            message += f" where {used} is used or held by requests in flight. Try again in {math.ceil(wait)} s."
        pause = wait if wait != math.inf else WINDOW_SECONDS if index < _MONTHLY_TOKENS else _rest_of_month()
        code = "concurrency_limit_exceeded" if index == _CONCURRENCY else "rate_limit_exceeded"
        if wait > WINDOW_SECONDS and index >= _MONTHLY_TOKENS:
            code = "insufficient_quota"
        return GatewayError("rate_limited", message, code=code, retry_after=pause), wait <= WINDOW_SECONDS


def _wait(index: int, claim: Claim, standing: Standing) -> float:
    if claim.ceilings[index] < 0:
        return math.inf
    held = (0, standing.held_tokens, standing.gauges[_CONCURRENCY], standing.held_tokens, standing.held_cost)[index]
    excess = standing.gauges[index] - held - claim.ceilings[index]
    if excess <= 0:
        # Only requests in flight are in the way, and any of them may end at once.
        return 1
    if index >= _MONTHLY_TOKENS:
        return _rest_of_month()
    for seconds, *amounts in standing.window or ():
        excess -= amounts[index]
        if excess <= 0:
            return seconds
    return WINDOW_SECONDS


def _rest_of_month() -> float:
    now = datetime.now(UTC)
    return (datetime(now.year + now.month // 12, now.month % 12 + 1, 1, tzinfo=UTC) - now).total_seconds()


def _amount(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")
