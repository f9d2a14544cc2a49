"""Results as tables, printed in Markdown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Ratio:
    """Over rounds, each of which ran both sides."""

    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, figures: Sequence[float], baseline: Sequence[float]) -> Self:
        ratios = [figure / base for figure, base in zip(figures, baseline, strict=True)]
        return cls(statistics.median(ratios), min(ratios), max(ratios))


Cell = float | str | Ratio


@dataclass
class Table:
    title: str
    rows: dict[str, dict[str, Cell]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # any of these fails the run

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        lines = [["", *columns], ["---", *["---:"] * len(columns)]]
        lines += [[name, *(show(row.get(column, "")) for column in columns)] for name, row in self.rows.items()]
        table = ["\n".join(f"| {' | '.join(line)} |" for line in lines)] if self.rows else []
        return "\n\n".join([f"**{self.title}**", *table, *(f"FAULT: {fault}" for fault in self.faults)])


def show(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Ratio):
        spread = f" ({show(cell.lowest)} to {show(cell.highest)})" if cell.lowest != cell.highest else ""
        return show(cell.median) + spread
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    return f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:.2f}" if abs(cell) >= 0.1 else f"{cell:.3f}"
