// What each key has used, model by model.

import { read } from "./api.js";
import { el, empty, fill, table } from "./dom.js";
import { count } from "./format.js";
import { sum } from "./live.js";

const PERIODS = { 1: "Today", 7: "Last 7 days", 30: "Last 30 days" };
const COLUMNS = { requests: "Requests", input_tokens: "Tokens in", output_tokens: "Tokens out", cost: "Cost" };

const options = Object.entries(PERIODS).map(([days, name]) => el("option", { value: days }, name));
const period = el("select", { "aria-label": "Period", onchange: load }, options);
period.value = 7;
const content = el("div");

export const usage = {
  node: el("div.page.usage", el("header.row", el("h1", "Usage by key"), period), content),
  enter: load,
};

async function load() {
  const days = period.value;
  const since = new Date(Date.now() - (days - 1) * 86_400_000).toISOString().slice(0, 10);
  const drawn = await read(`admin/usage?since=${since}`).then(draw, (error) => el("p.problem", error.message));
  if (days === period.value) fill(content, drawn);
}

function draw(rows) {
  if (!rows.length) {
    const advice = ["Usage is booked for each key. Make one with ", el("code", "tolka keys create"), "."];
    return el("div.card", empty("Nothing was booked in this period", advice));
  }
  const lines = [...Map.groupBy(rows, (row) => row.key)].flatMap(([key, own]) => {
    const name = el("strong", key || "(no key)");
    const byModel = [...Map.groupBy(own, (row) => row.model)];
    const models = byModel.map(([model, same]) => [el("span.mono", model), ...totals(same)]);
    if (models.length === 1) return [[name, ...models[0]]];
    const together = ["All models", ...totals(own)].map((cell) => el("strong", cell));
    return [[name, ...together], ...models.map((cells) => ["", ...cells])];
  });
  return [
    table(["Key", "Model", ...Object.values(COLUMNS)], lines),
    el("p.muted.apart", "Days are in UTC. Cost follows the configuration's prices."),
  ];
}

function totals(rows) {
  const money = (value) => (value ? value.toFixed(value < 1 ? 4 : 2) : "–");
  return Object.keys(COLUMNS).map((field) => (field === "cost" ? money : count)(sum(rows.map((row) => row[field]))));
}
