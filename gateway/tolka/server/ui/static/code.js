// Colours JSON, and indents it if it is one document. It works on the text, so numbers and order stay as they were.

import { el } from "./dom.js";

const MAX_COLOURED = 300_000;
const TOKEN = /("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)(:?)|[{[]\s*[}\]]|[{}[\],]|[^"{}[\],]+/g;

/** Keys in `marked` stand out. */
export function highlight(text, marked) {
  if (text.length > MAX_COLOURED) return text;
  const indent = isJson(text) ? indenter() : spaceLines;
  return Array.from(text.matchAll(TOKEN), ([token, string, colon]) => {
    if (!string) return indent(token);
    if (!colon) return el("span.string", string);
    return [el(marked?.has(string.slice(1, -1)) ? "mark" : "span.key", string), indent(colon)];
  });
}

/** In a stream with an object on each line, a gap tells wrapped lines from new ones. */
const spaceLines = (token) => (token === "\n" ? [token, el("span.gap")] : token);

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function indenter() {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (["{", "[", ","].includes(token)) return token + newline();
    return ["}", "]"].includes(token) ? newline() + token : token.replace(/\s+/g, "").replace(":", ": ");
  };
}
