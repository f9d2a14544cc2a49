// A small bar chart with its headline figure.

import { el, svg } from "./dom.js";

const HEIGHT = 40;

/** Each bar has a `value`, and may have a part of it that is `bad`. */
export function chart({ title, figure, caption, bars, format }) {
  const peak = Math.max(...bars.map((bar) => bar.value));
  const rect = (kind, value, x) => {
    const height = Math.max((value / peak) * HEIGHT, 1.5);
    return svg(`rect.${kind}`, { x: x + 0.12, width: 0.76, y: HEIGHT - height, height }, svg("title", format(value)));
  };
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${bars.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
    bars.map(({ value, bad }, x) => [value > 0 && rect("bar", value, x), bad > 0 && rect("bad", bad, x)]),
  );
  return el(
    "figure.card.chart",
    el("figcaption", el("span.muted", title), el("strong", figure), el("span.muted", caption)),
    drawing,
    el("div.axis", el("span", "5 min ago"), peak > 0 && el("span", `peak ${format(peak)}`), el("span", "now")),
  );
}
