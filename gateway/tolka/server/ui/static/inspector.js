// One request: what became of it, and what translation changed.

import { el, empty, redraw } from "./dom.js";
import { clock, count, duration, outcomeBadge } from "./format.js";
import { panes } from "./panes.js";
import { timeline } from "./timeline.js";

const ACTIONS = {
  dropped: "was left out",
  changed: "was sent as another value",
  emulated: "was provided by other means",
  repaired: "was mended",
};

const head = el("div");
const node = el("section.inspector", { "aria-label": "Inspector" }, head, panes.node);
let shown;

export const inspector = {
  node,
  /** A request stays on show after it has left the list. */
  show(id, request) {
    if (id !== shown?.id) node.scrollTop = 0;
    shown = request ?? (id === shown?.id ? shown : undefined);
    redraw(head, [id, shown], () => [id && el("a.back", { href: "#requests" }, "← All requests"), draw(id)]);
    panes.show(shown);
  },
};

function draw(id) {
  if (!id) return empty("Choose a request", "It opens here, with its attempts and all that translation changed.");
  if (!shown) return empty("This request is not in the list", "Only the latest 500 are kept, until the gateway stops.");
  return [
    el(
      "header.row",
      outcomeBadge(shown),
      el("h2", shown.model || shown.path),
      shown.target && el("span.muted.mono", `→ ${shown.target}`),
      el("code.muted.id", shown.id),
    ),
    facts(shown),
    shown.failure && failure(shown),
    el(
      "div.pair",
      el("section", el("h3", "Attempts"), timeline(shown)),
      el("section", el("h3", "Notes"), notes(shown)),
    ),
  ];
}

function facts(request) {
  const { input_tokens: input, output_tokens: output, first_token_seconds: first } = request;
  const about = request.attempts.some((attempt) => attempt.estimated) ? "about " : "";
  const known = {
    Request: `${request.method} ${request.path}`,
    Arrived: clock(request.time),
    Key: request.key,
    Route: request.route !== request.model && request.route,
    "First token": first != null && duration(first),
    Duration: duration(request.seconds),
    Tokens: input + output > 0 && `${about}${count(input)} in, ${count(output)} out`,
  };
  const entries = Object.entries(known).filter(([, value]) => value);
  return el("dl.facts", entries.map(([name, value]) => el("div", el("dt", name), el("dd", value))));
}

function failure({ failure, captured }) {
  const withheld = captured
    ? "The error's words are in what the client got, below."
    : "An error's words may quote the prompt, so they are kept only while capture is on.";
  return el("p.problem", el("strong.mono", failure.code), " ", failure.message ?? withheld);
}

function notes({ notes, outcome }) {
  if (!notes.length) {
    return el("p.card.muted", outcome === "ok" ? "Nothing was dropped, changed or emulated." : "None.");
  }
  const sentence = ({ path, action, reason }) =>
    el("li", el(`span.badge.${action}`, action), el("span", el("code", path), ` ${ACTIONS[action]}: ${reason}.`));
  return el("ul.card.notes", notes.map(sentence));
}
