// Builds elements. A string only ever becomes a text node, so nothing that a caller or model wrote can be markup.

/** `el("a.chip", {href}, "text")`. The attributes are optional; `onclick` and the like take functions. */
export function el(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function build(node, classes, rest) {
  node.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, rest);
}

/** Replaces the children. Lists are flattened, and what is falsy is left out. */
export function fill(node, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const drawn = new WeakMap();

/** Draws only when `data` has changed, so that focus, selection and scrolling survive the live updates. */
export function redraw(node, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(node) !== key) fill(node, draw(data));
  drawn.set(node, key);
}

export function empty(title, ...advice) {
  return el("div.empty", el("strong", title), el("p", advice));
}

export function table(headings, rows) {
  const head = el("tr", headings.map((heading) => el("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))));
  return el("div.card.scroll", { tabindex: 0 }, el("table", el("thead", head), el("tbody", body)));
}

export function copyButton(label, text) {
  const button = el("button.small", { type: "button", onclick: copy }, label);
  async function copy() {
    // Browsers offer the clipboard only to HTTPS and localhost.
    if (!navigator.clipboard) return void prompt("Copy this:", text());
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1500);
  }
  return button;
}
