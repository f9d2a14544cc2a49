// Follows the gateway's feed, and joins what its workers report into one state.

import { call, events } from "./api.js";

const MAX_FINISHED = 500;
const RETRY_MILLISECONDS = 2000;
const SUMS = ["requests", "failures", "streams", "first_token_seconds", "output_tokens", "writing_seconds"];

/** `requests` is newest first, and `steps` oldest first. */
export const live = { connected: false, loaded: false, requests: [], hosts: [], steps: [], capture: false };

export async function follow(onChange) {
  for (;;) {
    try {
      for await (const event of events(await call("ui/api/feed"))) {
        absorb(event);
        onChange();
      }
    } catch (error) {
      if (error.needsKey) return location.reload();
      live.connected = false;
      onChange();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
}

const newestFirst = (a, b) => b.time - a.time;
let finished = [];

function absorb({ workers, step_seconds, steps, news }) {
  const all = (field) => news.flatMap((worker) => worker[field]);
  const byId = new Map([...finished, ...all("finished")].map((request) => [request.id, request]));
  // Those that ended last are kept, so that a long request does not vanish as it ends.
  finished = [...byId.values()].sort((a, b) => b.time + b.seconds - a.time - a.seconds).slice(0, MAX_FINISHED);
  Object.assign(live, {
    connected: true,
    loaded: true,
    workers,
    answering: news.length,
    requests: [...all("running").sort(newestFirst), ...finished.toSorted(newestFirst)],
    inFlight: sum(all("in_flight")),
    capture: all("capture").includes(true),
    hosts: joinHosts(all("hosts")),
    steps: joinSteps(all("steps"), steps),
    stepSeconds: step_seconds,
  });
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

function joinHosts(reports) {
  return [...Map.groupBy(reports, (host) => `${host.provider} ${host.url}`).values()].map((same) => ({
    ...(same.find((host) => !host.healthy) ?? same[0]),
    active: sum(same.map((host) => host.active)),
    waiting: sum(same.map((host) => host.waiting)),
  }));
}

function joinSteps(reports, length) {
  const byIndex = Map.groupBy(reports, (step) => step.index);
  const first = Math.max(...byIndex.keys()) - length + 1;
  return Array.from({ length }, (_, offset) => {
    const same = byIndex.get(first + offset) ?? [];
    return Object.fromEntries(SUMS.map((field) => [field, sum(same.map((step) => step[field]))]));
  });
}
