// The live list of requests, with its filters and the switch for capture.

import { call } from "./api.js";
import { el, empty, redraw } from "./dom.js";
import { clock, duration, outcomeBadge, plural } from "./format.js";
import { inspector } from "./inspector.js";
import { live } from "./live.js";

const KINDS = {
  All: () => true,
  Running: (request) => request.outcome === "running",
  Failed: (request) => request.failure,
  "With notes": (request) => request.notes.length,
  Retried: (request) => request.attempts.length > 1,
};

const search = el("input", { type: "search", placeholder: "Filter by model, key, id…", "aria-label": "Filter" });
const kind = el("select", { "aria-label": "Show" }, Object.keys(KINDS).map((name) => el("option", name)));
const capture = el("input", { type: "checkbox", role: "switch", onchange: turnCapture });
const pause = el("input", { type: "checkbox", role: "switch" });
const problem = el("p.problem", { role: "alert" });
const list = el("div.list", { onkeydown: step });
const nothing = el("div");
const rows = new Map();
let listed = [];
let selected;
let turning = false;

export const requests = {
  node: el(
    "div.split",
    el(
      "section.side",
      el("h1.unseen", "Requests"),
      el("div.tools", { oninput: () => drawList() }, search, kind),
      el("div.tools", el("label.switch", capture, "Capture bodies"), el("label.switch", pause, "Pause")),
      problem,
      nothing,
      list,
    ),
    inspector.node,
  ),
  enter(id) {
    selected = id;
    this.node.classList.toggle("open", Boolean(id));
  },
  update() {
    if (!pause.checked) listed = live.requests;
    if (!turning) capture.checked = live.capture;
    drawList();
    const chosen = (request) => request.id === selected;
    inspector.show(selected, live.requests.find(chosen) ?? listed.find(chosen));
  },
};

async function turnCapture() {
  turning = true;
  try {
    await call(`ui/api/capture?on=${capture.checked}`, { method: "PUT" });
    live.capture = capture.checked;
    problem.textContent = "";
  } catch (error) {
    problem.textContent = error.message;
  }
  turning = false;
}

function matches(request) {
  const { id, model, target, key, dialect, path, outcome, status, failure, notes } = request;
  const text = [id, model, target, key, dialect, path, outcome, status, failure?.code, notes.map((note) => note.path)];
  const haystack = text.join(" ").toLowerCase();
  return KINDS[kind.value](request) && search.value.toLowerCase().split(" ").every((word) => haystack.includes(word));
}

/** Rows are moved only when they must be, so that the one in focus keeps it. */
function drawList() {
  const shown = listed.filter(matches);
  const ids = new Set(shown.map((request) => request.id));
  for (const [id, row] of rows) if (!ids.has(id) && rows.delete(id)) row.remove();
  let next = list.firstChild;
  const focused = list.contains(document.activeElement) && document.activeElement;
  for (const request of shown) {
    if (!rows.has(request.id)) rows.set(request.id, el("a.request", { href: `#requests/${request.id}` }));
    const row = rows.get(request.id);
    redraw(row, [request.outcome, request.seconds], () => summary(request));
    row.ariaCurrent = request.id === selected ? "true" : null;
    if (row === next) next = row.nextSibling;
    else list.insertBefore(row, next);
  }
  if (focused) focused.focus({ preventScroll: true });
  redraw(nothing, [shown.length > 0, listed.length > 0], ([some, any]) => !some && whyEmpty(any));
}

function whyEmpty(filtered) {
  if (filtered) return empty("Nothing matches", "Clear the filter to see every request.");
  const playground = el("a", { href: "#playground" }, "playground");
  const base = el("code", new URL("v1", location).href);
  return empty("No requests yet", "Point a client at ", base, ", or try the ", playground, ".");
}

function summary(request) {
  const { model, method, path, dialect, target, failure, notes, attempts } = request;
  return [
    outcomeBadge(request),
    el("strong.cut", model || `${method} ${path}`),
    el("span.muted.end", duration(request.seconds)),
    el("span.muted", clock(request.time)),
    el("span.muted.cut", dialect, failure ? `${dialect && " · "}${failure.code}` : target && ` → ${target}`),
    el(
      "span.end.flags",
      attempts.length > 1 && el("span.badge", `${attempts.length} tries`),
      notes.length && el("span.badge.warn", plural(notes.length, "note")),
    ),
  ];
}

function step(event) {
  const row = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (!row) return;
  event.preventDefault();
  row.focus();
}
