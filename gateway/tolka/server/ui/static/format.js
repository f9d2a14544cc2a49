// Numbers and outcomes as people read them.

import { el } from "./dom.js";

export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });

export function duration(seconds) {
  if (seconds < 1) return `${count(seconds * 1000)} ms`;
  return seconds < 120 ? `${count(seconds)} s` : `${count(seconds / 60)} min`;
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 3);
  return `${count(size / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

export function outcomeBadge({ outcome, status }) {
  if (outcome === "running") return el("span.badge.busy", "live");
  if (outcome === "cancelled") return el("span.badge", { title: "The client left first" }, "left");
  return el(`span.badge.${outcome === "ok" ? "good" : "bad"}`, String(status));
}
