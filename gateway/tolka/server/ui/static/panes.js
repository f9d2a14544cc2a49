// The four panes: what the client sent, what we sent on, what came back, and what the client got.

import { read } from "./api.js";
import { highlight } from "./code.js";
import { curl } from "./curl.js";
import { copyButton, el, empty, fill } from "./dom.js";
import { bytes } from "./format.js";
import { live } from "./live.js";

const node = el("div");
let drawn;

export const panes = {
  node,
  async show(request) {
    const state = `${request?.id} ${request?.outcome} ${request?.attempts.length} ${live.capture}`;
    if (state === drawn) return;
    drawn = state;
    if (!request?.captured || !live.capture) return void fill(node, request && notCaptured());
    const content = await read(`ui/api/requests/${request.id}/bodies`).then(
      ({ bodies }) => draw(request, bodies),
      (error) => empty("The bodies are gone", error.message),
    );
    if (state === drawn) fill(node, content);
  },
};

function notCaptured() {
  const advice = live.capture
    ? "Capture is on now: send the request again."
    : "Turn on “Capture bodies” and send it again, to see what the client sent, what went to the provider, what " +
      "came back and what the client got. Bodies stay in memory until you turn it off.";
  return el("div.card.apart", empty("This request's bodies were not captured", advice));
}

function draw(request, bodies) {
  const of = (name) => bodies.filter((body) => body.pane === name);
  const [sent, received] = [of("sent"), of("received")];
  const noted = new Set(request.notes.map((note) => note.path.replace(/\[\]$/, "").split(".").pop()));
  const grid = el("div.panes");
  const showCall = (index) => {
    const attempt = request.attempts[sent[index]?.attempt] ?? request.attempts.at(-1);
    const provider = attempt?.provider_type;
    const none = provider === "mock" ? "The mock answers inside the gateway." : "Nothing went to a provider.";
    fill(
      grid,
      pane(1, "What the client sent", request.dialect, of("asked")[0], "Its body was not read.", noted),
      pane(2, "What we sent on", provider, sent[index], none),
      pane(3, "What came back", provider, received[index], sent.length ? "Nothing came back." : none),
      pane(4, "What the client got", request.dialect, of("answered")[0], "Nothing was sent to it."),
    );
  };
  showCall(sent.length - 1);
  const option = (call, index) =>
    el("option", { selected: true }, `${index + 1} of ${sent.length}: ${request.attempts[call.attempt]?.target}`);
  const choice = el("select", { onchange: () => showCall(choice.selectedIndex) }, sent.map(option));
  return [el("div.row.apart", el("h3", "Bodies"), sent.length > 1 && el("label.row.muted", "Call", choice)), grid];
}

function pane(number, title, dialect, body, missing, noted) {
  const present = body && (body.size > 0 || body.url);
  const size = present && (body.cut ? `the start of ${bytes(body.size)}` : bytes(body.size));
  const whole = present && !body.cut;
  return el(
    "section.card.pane",
    { "aria-label": title },
    el(
      "header",
      el("span.number", String(number)),
      el("h4", title),
      dialect && el("span.chip", dialect),
      el("span.muted.size", size),
      whole && (body.url ? copyButton("Copy as curl", () => curl(body)) : copyButton("Copy", () => body.text)),
    ),
    present && body.url && requestLine(body),
    present ? el("pre", { tabindex: 0 }, highlight(body.text, noted)) : el("p.muted.missing", missing),
  );
}

function requestLine({ method, url, headers }) {
  const lines = Object.entries(headers).map(([name, value]) => el("div", `${name}: ${value}`));
  return el("details.mono.muted", el("summary", `${method} ${url}`), lines.length ? lines : "No headers of its own.");
}
