"""Prints rows for a person, a program or a spreadsheet. Their text may come from callers, and stays text."""

import csv
import json
import re
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


FormatOption = Annotated[Format, typer.Option(help="How to print it.")]
# Where a cell begins, also for a spreadsheet that splits at semicolons, and would be read as a formula.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@＝＋－＠])""")  # noqa: RUF001


def show(columns: list[str], rows: list[dict[str, Any]], format: Format, if_empty: str = "") -> None:
    if format is Format.json:
        typer.echo(json.dumps(rows, indent=2))
    elif format is Format.csv:
        cells = ([_FORMULA.sub("'", _text(row[column], 9)) for column in columns] for row in rows)
        csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *cells])
    elif not rows:
        typer.echo(if_empty)
    else:
        numeric = [type(rows[0][column]) in (int, float) for column in columns]
        lines = [columns, *([_text(row[column], 4) for column in columns] for row in rows)]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        for line in lines:
            padded = zip(line, numeric, widths, strict=True)
            typer.echo("  ".join(f"{cell:{'>' if right else '<'}{width}}" for cell, right, width in padded).rstrip())


def _text(value: Any, decimals: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    return " ".join(value) if isinstance(value, list) else "" if value is None else str(value)
