"""The meter of a single process: limits in memory, usage in SQLite."""

import asyncio
import math
import time
from collections import defaultdict, deque
from operator import gt

from msgspec.structs import astuple

from tolka.state.meter import COUNTERS, WINDOW_SECONDS, Claim, Meter, Standing, Tally, today
from tolka.state.protocols import StateUnavailable
from tolka.state.sqlite.database import Database
from tolka_codecs.model import Usage

_ADD = (
    f"INSERT INTO usage VALUES ({', '.join('?' for _ in Tally.__struct_fields__)})"
    " ON CONFLICT (day, key, model, target)"
    f" DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in COUNTERS)}"
)
_SPENT = "SELECT key, sum(input_tokens + output_tokens), sum(cost) FROM usage WHERE day BETWEEN ? AND ? GROUP BY key"


class _Account:
    __slots__ = ("held_cost", "held_tokens", "in_flight", "month_cost", "month_tokens", "requests", "tokens", "window")

    def __init__(self) -> None:
        # For each second of the last minute: when it leaves the window, its requests and its tokens. Then their sums.
        self.window: deque[list[int]] = deque()
        self.requests = self.tokens = 0
        self.in_flight = self.held_tokens = self.month_tokens = 0
        self.held_cost = self.month_cost = 0.0

    def count(self, now: float, requests: int, tokens: int) -> None:
        leaves = int(now) + WINDOW_SECONDS
        if self.window and (last := self.window[-1])[0] == leaves:
            last[1] += requests
            last[2] += tokens
        else:
            self.window.append([leaves, requests, tokens])
        self.requests += requests
        self.tokens += tokens

    def spend(self, tokens: int, cost: float) -> None:
        self.month_tokens += tokens
        self.month_cost += cost


class SqliteMeter(Meter):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)
        # The month that the accounts hold, once a budget has asked for it.
        self._month = ""
        # A month's sums must see each tally once: in the file or among those pending.
        self._file = asyncio.Lock()
        self._failure = ""

    @property
    def dirty(self) -> bool:
        return bool(self._tallies)

    async def admit(self, claim: Claim) -> Standing:
        ceilings = claim.ceilings
        if ceilings[3] != math.inf or ceilings[4] != math.inf:
            if self._failure:
                # What is spent now would be forgotten at the next start.
                raise StateUnavailable(self._failure)
            if self._month != (month := today()[:7]):
                await self._load(month)
        account, now = self._accounts[claim.key], time.monotonic()
        window = account.window
        while window and window[0][0] <= now:
            _, requests, tokens = window.popleft()
            account.requests -= requests
            account.tokens -= tokens
        held, cost = account.held_tokens, account.month_cost + account.held_cost
        gauges = account.requests, account.tokens + held, account.in_flight, account.month_tokens + held, cost
        if any(map(gt, gauges, ceilings)):
            entries = [(leaves - now, requests, tokens) for leaves, requests, tokens in window]
            return Standing(False, gauges, held, account.held_cost, entries)
        account.count(now, claim.requests, 0)
        account.in_flight += claim.requests
        account.held_tokens += claim.tokens
        account.held_cost += claim.cost
        return Standing(True, gauges)

    async def release(self, claim: Claim, tokens: int) -> None:
        account = self._accounts[claim.key]
        account.count(time.monotonic(), 0, tokens)
        account.in_flight -= claim.requests
        account.held_tokens -= claim.tokens
        account.held_cost = account.held_cost - claim.cost if account.in_flight else 0.0

    def add(self, key: str, model: str, target: str, usage: Usage, cost: float, requests: int) -> None:
        super().add(key, model, target, usage, cost, requests)
        if self._month:
            # After the month's end this is wiped before it is read, since a budget first loads the new month.
            self._accounts[key].spend(usage.total, cost)

    async def _load(self, month: str) -> None:
        async with self._file:
            if self._month == month:
                return
            days = f"{month}-01", f"{month}-31"
            rows: list[tuple[str, int, float]] = await self._database.read(
                lambda db: db.execute(_SPENT, days).fetchall(), []
            )
            self._month = month
            for account in self._accounts.values():
                account.month_tokens, account.month_cost = 0, 0.0
            rows += [(each.key, each.tokens, each.cost) for each in self._tallies.values() if each.day >= days[0]]
            for key, tokens, cost in rows:
                self._accounts[key].spend(tokens, cost)

    async def _write(self) -> None:
        async with self._file:
            tallies, self._tallies = self._tallies, {}
            try:
                await self._database.write(lambda db: db.executemany(_ADD, map(astuple, tallies.values())).close())
            except StateUnavailable as failure:
                self._failure = failure.cause
                for row, tally in tallies.items():
                    self._tallies.setdefault(row, Tally(*row)).include(tally)
                raise
            self._failure = ""

    async def _read(self, first: str, last: str) -> list[Tally]:
        query = "SELECT * FROM usage WHERE day BETWEEN ? AND ?"
        return await self._database.read(lambda db: [Tally(*row) for row in db.execute(query, (first, last))], [])
