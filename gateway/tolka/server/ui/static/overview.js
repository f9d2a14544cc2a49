// Charts, hosts and routes.

import { read } from "./api.js";
import { chart } from "./chart.js";
import { el, redraw, table } from "./dom.js";
import { bytes, count, duration } from "./format.js";
import { live, sum } from "./live.js";

const REFRESH_MILLISECONDS = 3000;
const charts = el("div.charts");
const hosts = el("div.hosts");
const routes = el("div");
let layout = { routes: [], hosts: [] };
let asked = -Infinity;

export const overview = {
  node: el("div.page", el("h1.unseen", "Overview"), charts, el("h2", "Hosts"), hosts, el("h2", "Routes"), routes),
  update() {
    if (performance.now() - asked > REFRESH_MILLISECONDS) refresh();
    redraw(charts, [live.steps, live.inFlight], drawCharts);
    const joined = layout.hosts.map((host) => ({
      ...live.hosts.find((each) => each.provider === host.provider && each.url === host.url),
      ...host,
    }));
    redraw(hosts, joined, () => joined.map(hostCard));
    const up = live.hosts.filter((host) => host.healthy).map((host) => host.provider);
    redraw(routes, [layout.routes, up], () => routeTable(up));
  },
};

async function refresh() {
  asked = Infinity;
  // The header already says when the gateway is out of reach.
  layout = await read("ui/api/overview").catch(() => layout);
  asked = performance.now();
  overview.update();
}

function drawCharts([steps, inFlight]) {
  const total = (field) => sum(steps.map((step) => step[field]));
  const ratio = (title, top, bottom, format, caption, missing) =>
    chart({
      title,
      format,
      figure: total(bottom) ? format(total(top) / total(bottom)) : "–",
      caption: total(bottom) ? caption : missing,
      bars: steps.map((step) => ({ value: step[bottom] ? step[top] / step[bottom] : 0 })),
    });
  return [
    chart({
      title: "Requests",
      format: (value) => `${count(value)} in ${live.stepSeconds} s`,
      figure: count(total("requests")),
      caption: `${count(total("failures"))} failed, ${count(inFlight)} in flight`,
      bars: steps.map((step) => ({ value: step.requests, bad: step.failures })),
    }),
    ratio("Time to first token", "first_token_seconds", "streams", duration, "mean of streams", "no streams yet"),
    ratio("Tokens a second", "output_tokens", "writing_seconds", count, "while a model writes", "no replies yet"),
  ];
}

function hostCard(host) {
  const [kind, state] = host.healthy ? ["good", "healthy"] : ["bad", host.problem ? "down" : "failing"];
  const limit = host.max_concurrency ? ` of ${host.max_concurrency}` : "";
  const loaded = (model) => [model.window && `${count(model.window)}-token window`, model.bytes && bytes(model.bytes)];
  return el(
    "article.card.host",
    el("header", el("h3", host.provider), el("span.chip", host.type), el(`span.state.${kind}`, state)),
    el("p.muted.mono", host.url || "inside the gateway"),
    el("p", el("strong", `${host.active ?? 0}${limit}`), " active, ", el("strong", `${host.waiting ?? 0}`), " queued"),
    host.problem && el("p.problem", host.problem),
    host.loaded?.length === 0 && el("p.muted.loaded", "No model is in memory."),
    host.loaded?.map((model) =>
      el("p.loaded", el("span.mono", model.name), el("span.muted", loaded(model).filter(Boolean).join(", "))),
    ),
  );
}

function routeTable(up) {
  const target = ({ label, provider, weight }) =>
    el(
      `span.chip.mono.state.${up.includes(provider) ? "good" : "bad"}`,
      label,
      weight && ` ×${weight}`,
      !up.includes(provider) && " (down)",
    );
  return table(
    ["Model name", "Targets, in order of fallback"],
    layout.routes.map((route) => [
      el("span.row", el("strong.mono", route.name), route.strict && el("span.badge", "strict")),
      el("span.row", route.targets.map((each, index) => [index && el("span.muted", "→"), target(each)])),
    ]),
  );
}
