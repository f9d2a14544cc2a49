// Shows the view that the address names. A view has a `node`, and may have `enter(argument)` and `update()`.

import { el, fill, redraw } from "./dom.js";
import { follow, live } from "./live.js";
import { overview } from "./overview.js";
import { playground } from "./playground.js";
import { requests } from "./requests.js";
import { main, readSignedIn } from "./shell.js";
import { usage } from "./usage.js";

const views = new Map(Object.entries({ overview, requests, playground, usage }));
let current;

function navigate() {
  const [asked, argument] = location.hash.slice(1).split("/");
  const name = views.has(asked) ? asked : "overview";
  if (current !== views.get(name)) fill(main, (current = views.get(name)).node);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  current.enter?.(argument);
  update();
}

function coverage() {
  if (!live.connected) return live.loaded ? "Reconnecting" : "Connecting";
  if (live.workers === 1) return "Live";
  return live.answering < live.workers
    ? `Live: only ${live.answering} of ${live.workers} workers`
    : `Live: all ${live.workers} workers`;
}

function update() {
  redraw(document.querySelector("#status"), [coverage(), live.capture], ([words, capture]) => [
    capture && el("a.badge.warn", { href: "#requests" }, "capturing"),
    el(`span.state.${live.connected ? "good" : "bad"}`, words),
  ]);
  if (live.loaded) current.update?.();
}

if (await readSignedIn("ui/api/access", "an admin key")) {
  addEventListener("hashchange", navigate);
  navigate();
  follow(update);
}
