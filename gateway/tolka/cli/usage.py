"""`tolka usage`."""

from datetime import datetime
from typing import Annotated

import typer

from tolka.cli.options import ConfigFile, plain_errors
from tolka.cli.tables import Format, FormatOption, show

_DAY = ["%Y-%m-%d"]
# A terminal has no room for every column.
_HEADINGS = {
    "day": "day",
    "key": "key",
    "model": "model",
    "target": "target",
    "requests": "requests",
    "estimated_requests": "estimated",
    "input_tokens": "input",
    "output_tokens": "output",
    "cost": "cost",
}


def usage(
    config: ConfigFile = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day. Default: the month's.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day. Default: today (UTC).")] = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="Only the key of this name.")] = None,
    format: FormatOption = Format.table,
) -> None:
    """Report requests, tokens and cost by day, key and model."""
    from msgspec.structs import asdict

    from tolka.config import load
    from tolka.engine.usage import report
    from tolka.state import visit
    from tolka.state.meter import Tally

    first, last = (moment.date() if moment else None for moment in (since, until))
    with plain_errors():
        tallies = visit(load(config), lambda state: report(state.meter, first, last, key))
    if format is not Format.table:
        return show(list(Tally.__struct_fields__), list(map(asdict, tallies)), format)
    total = Tally("total", "", "", "")
    for tally in tallies:
        total.include(tally)
    lines = [*tallies, total] if len(tallies) > 1 else tallies
    rows = [{heading: getattr(line, field) for field, heading in _HEADINGS.items()} for line in lines]
    nothing = "No usage on these days. It is recorded for keys, and without keys only if `state` is set."
    return show(list(_HEADINGS.values()), rows, format, nothing)
