"""The CPU table of the peers suite as an SVG bar chart, with a panel for each workload."""

from html import escape

from benchmarks.harness.report import Table, show
from benchmarks.traffic.workloads import WORKLOADS

_CAPTIONS = {
    "small": "Short request",
    "agent": "Agent request, 110 kB",
    "paced": "Token of a paced stream",
    "burst": "Token of a burst",
    "embed": "32 embeddings",
}
# No background, and mid-tones that read on both white and near-black: an image cannot know its page's theme.
_TEXT, _OURS, _THEIRS = "#767d87", "#2f81f7", "#8c959f"
_LABEL, _BAR, _PANEL, _ROW = 128, 200, 400, 22
_LONGEST = 1.25  # times the longest bar that is drawn to scale
_OFF_SCALE = 4  # times Tolka's longest bar


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _panel(caption: str, figures: dict[str, float]) -> list[str]:
    """Bars share a linear scale. One that would dwarf the rest is cut short, and ends in dashes."""
    ours = max(figure for name, figure in figures.items() if name.startswith("Tolka"))
    scale = _BAR / _LONGEST / max(figure for figure in figures.values() if figure <= ours * _OFF_SCALE)
    shapes = [_text(0, 0, caption, 'font-weight="600" font-size="14"')]
    for row, (name, figure) in enumerate(figures.items(), 1):
        y, length = row * _ROW, min(figure * scale, _BAR)
        dashes = f' stroke-dasharray="{_BAR - 27} 3 6 3 6 3 6"' if figure * scale > _BAR else ""
        colour = _OURS if name.startswith("Tolka") else _THEIRS
        bar = f'<path d="M{_LABEL} {y - 4}h{length:.1f}" stroke="{colour}" stroke-width="14"{dashes}/>'
        shapes += [_text(0, y, name), bar, _text(_LABEL + length + 6, y, show(figure))]
    return shapes


def draw(cpu: Table) -> str:
    height = (len(cpu.rows) + 2) * _ROW
    title = "Gateway CPU time in microseconds. Shorter is better; a bar that ends in dashes is cut short."
    panels: list[str] = []
    for workload in WORKLOADS:
        figures = {name: cell for name, row in cpu.rows.items() if isinstance(cell := row.get(workload), float)}
        if figures:
            row, column = divmod(len(panels), 2)
            shapes = "\n".join(_panel(_CAPTIONS[workload], figures))
            panels.append(f'<g transform="translate({column * _PANEL} {52 + row * height})">\n{shapes}\n</g>')
    size = f'viewBox="0 0 {2 * _PANEL} {20 + (len(panels) + 1) // 2 * height}" width="{2 * _PANEL}"'
    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{_TEXT}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([head, f"<title>{title}</title>", _text(0, 16, title), *panels, "</svg>\n"])
