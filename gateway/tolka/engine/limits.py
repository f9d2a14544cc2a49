"""What a request claims of its key's limits, and what its caller is told about them."""

import math
import time
from datetime import UTC, datetime
from functools import lru_cache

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
_CODES = ("rate_limit_exceeded",) * 2 + ("concurrency_limit_exceeded",) + ("insufficient_quota",) * 2
Headers = list[tuple[bytes, bytes]]


def input_tokens(request: Request) -> int:
    """An estimate, on the high side."""
    if isinstance(request, ChatRequest):
        return prompt_tokens(request) * max(request.n or 1, 1)
    if isinstance(request, EmbeddingRequest):
        return sum(map(len, request.token_ids)) if request.token_ids else sum(map(text_tokens, request.texts))
    if isinstance(request, RerankRequest):
        return sum(map(text_tokens, request.documents)) + text_tokens(request.query) * len(request.documents)
    return 0


def claim_for(key: str, limits: Limits, request: Request, route: Route, prices: Prices) -> Claim:
    """Several choices claim as much as that many requests side by side."""
    requests, prompt, output, slack = 1, 0, 0, 0
    if isinstance(request, ChatRequest):
        # More choices are refused later, as a bad request.
        requests = count if 1 < (count := count_choices(request)) <= MAX_CHOICES else 1
        bound = request.max_output_tokens
        # A guess holds others back, but is no ground to refuse the request itself.
        slack = 0 if bound and bound > 0 else PRESUMED_OUTPUT_TOKENS - 1
        output = min(requests * (PRESUMED_OUTPUT_TOKENS if slack else bound or 0), _MOST_TOKENS)
    priced = limits.monthly_cost is not None
    if priced or limits.tokens_per_minute or limits.monthly_tokens:
        prompt = input_tokens(request)
    else:
        output = slack = 0
    tokens = prompt + output
    cost = least_cost = prices.worst_cost(route, prompt, output) if priced and tokens else 0.0
    if cost and slack:
        least_cost = prices.worst_cost(route, prompt, output - slack)
    ceilings = (
        _ceiling(limits.requests_per_minute, requests),
        _ceiling(limits.tokens_per_minute, tokens - slack),
        _ceiling(limits.max_concurrency, requests),
        _ceiling(limits.monthly_tokens, tokens - slack),
        _ceiling(limits.monthly_cost, least_cost),
    )
    return Claim(key, requests, tokens, cost, ceilings)


def _ceiling(limit: float | None, need: float) -> float:
    """What costs nothing is never refused for its cost."""
    return limit - need if limit is not None and need else math.inf


def refusal(limits: Limits, claim: Claim, standing: Standing) -> tuple[GatewayError, bool]:
    """The 429 for the limit that lasts longest, and whether it is worth retrying."""
    over = [index for index in range(5) if standing.gauges[index] > claim.ceilings[index]]
    wait, index = max((_wait(index, claim, standing), index) for index in over)
    name = Limits.__struct_fields__[index]
    limit = getattr(limits, name)
    need, used = limit - claim.ceilings[index], standing.gauges[index]
    message = f"The key `{claim.key}` has {name}: {_amount(limit)}, and this request needs {_amount(need)}"
    if wait == math.inf:
        message += ", which is more than that. Shorten the prompt, or lower its maximum output or `n`."
    elif wait > WINDOW_SECONDS:
        message += f" where {_amount(used)} is spent. The budget renews on the first of the month (UTC)."
    else:
        message += f" where {_amount(used)} is used or held by requests in flight. Try again in {math.ceil(wait)} s."
    pause = wait if wait != math.inf else WINDOW_SECONDS if index < _MONTHLY_TOKENS else _rest_of_month()
    # Clients give up for good on `insufficient_quota`.
    code = _CODES[_REQUESTS if index >= _MONTHLY_TOKENS and wait <= 1 else index]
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


def rate_headers(dialect: str, limits: Limits, claim: Claim, standing: Standing) -> Headers:
    """In Anthropic's spelling for its clients, and in OpenAI's for all others."""
    headers: Headers = []
    anthropic = dialect == "anthropic"
    for index, limit, claimed in (
        (_REQUESTS, limits.requests_per_minute, claim.requests),
        (_TOKENS, limits.tokens_per_minute, claim.tokens),
    ):
        if limit is None:
            continue
        left, reset = limit - standing.gauges[index], WINDOW_SECONDS
        if standing.admitted:
            left -= claimed
        else:
            reset = math.ceil(max((entry[0] for entry in standing.window or () if entry[1 + index]), default=0))
        names = _NAMES[anthropic][index]
        headers += (
            (names[0], b"%d" % limit),
            (names[1], b"%d" % left if left > 0 else b"0"),
            (names[2], _instant(int(time.time()) + reset) if anthropic else b"%ds" % reset),
        )
    return headers


_NAMES = [
    [
        [spelling.format(unit=unit, fact=fact).encode() for fact in ("limit", "remaining", "reset")]
        for unit in ("requests", "tokens")
    ]
    for spelling in ("x-ratelimit-{fact}-{unit}", "anthropic-ratelimit-{unit}-{fact}")
]


@lru_cache(maxsize=4)
def _instant(second: int) -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)).encode()
