// A request's attempts, as bars on its own stretch of time.

import { el } from "./dom.js";
import { count, duration } from "./format.js";

const PHASES = { queued: "queued", waiting: "waiting", writing: "streaming", failed: "failed" };
const NO_WAIT_SECONDS = 0.002;

export function timeline(request) {
  if (!request.attempts.length) return el("p.card.muted", "No model was asked.");
  return el(
    "div.card.timeline",
    el("ol", request.attempts.map((attempt) => row(attempt, request))),
    el(
      "div.axis",
      el("span.row", Object.entries(PHASES).map(([phase, name]) => el(`span.legend.${phase}`, name))),
      el("span", duration(request.seconds)),
    ),
  );
}

function row(attempt, request) {
  const ended = attempt.ended ?? request.seconds;
  const sent = attempt.sent ?? ended;
  const first = (request.stream ? attempt.first_token : null) ?? ended;
  const segment = (phase, from, to) => {
    if (to <= from) return null;
    const bar = el(`span.${phase}`, { title: `${PHASES[phase]}: ${duration(to - from)}` });
    bar.style.left = `${(100 * from) / request.seconds}%`;
    bar.style.width = `${(100 * (to - from)) / request.seconds}%`;
    return bar;
  };
  const bars = [
    sent - attempt.started > NO_WAIT_SECONDS && segment("queued", attempt.started, sent),
    segment("waiting", sent, first),
    segment("writing", first, ended),
    attempt.failure && segment("failed", attempt.sent == null ? attempt.started : first < ended ? first : sent, ended),
  ];
  return el(
    "li",
    el("div.label", el("span.mono", { title: attempt.host }, attempt.target), result(attempt, ended - attempt.started)),
    el("div.track", bars),
  );
}

function result({ failure, loading, writing, output_tokens: tokens }, seconds) {
  const words = [
    failure?.code,
    failure?.upstream_status && `HTTP ${failure.upstream_status}`,
    loading && `loaded in ${duration(loading)}`,
    tokens > 1 && writing > 0.01 && `${count(tokens / writing)} tokens/s`,
    duration(seconds),
  ];
  return el(failure ? "span.failure" : "span.muted", { title: failure?.message }, words.filter(Boolean).join(" · "));
}
