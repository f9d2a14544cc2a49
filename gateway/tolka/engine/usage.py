"""Reports of usage."""

from datetime import date

from tolka.state.meter import Meter, Tally, today
from tolka_codecs.model import invalid


async def report(
    meter: Meter, since: date | None = None, until: date | None = None, key: str | None = None
) -> list[Tally]:
    """Days are those of UTC and both ends count. It ends today, and begins with the month in which it ends."""
    until = until or date.fromisoformat(today())
    since = since or until.replace(day=1)
    if since > until:
        raise invalid("since", f"{since} is later than the last day, {until}.")
    return [row for row in await meter.usage(since.isoformat(), until.isoformat()) if key in (None, row.key)]
