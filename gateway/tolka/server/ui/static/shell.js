// What both pages share: the theme, and signing in and out.

import { key, read } from "./api.js";
import { el, empty, fill } from "./dom.js";

export const main = document.querySelector("main");

const root = document.documentElement;
if (localStorage.getItem("tolka-theme")) root.dataset.theme = localStorage.getItem("tolka-theme");
document.querySelector("#theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("tolka-theme", (root.dataset.theme = dark ? "light" : "dark"));
});

const signOut = document.querySelector("#sign-out");
signOut.addEventListener("click", () => {
  key.forget();
  location.reload();
});

/** Reads `path`, asking for a key until the gateway takes one. Null, with the reason shown, if it cannot be read. */
export async function readSignedIn(path, wanted) {
  for (;;) {
    try {
      const data = await read(path);
      signOut.hidden = !key.get();
      return data;
    } catch (error) {
      if (!error.needsKey) {
        fill(main, empty("The gateway did not answer as expected", error.message));
        return null;
      }
      key.set(await askForKey(wanted, key.get() && error.message));
    }
  }
}

function askForKey(wanted, problem) {
  const input = el("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const form = el(
    "form.card.sign-in",
    el("h1", "Sign in"),
    el("p.muted", `This gateway has keys. Enter ${wanted}; it is kept in this tab only.`),
    el("label", "Key", input),
    problem && el("p.problem", { role: "alert" }, problem),
    el("button.primary", "Sign in"),
  );
  fill(main, form);
  input.focus();
  return new Promise((resolve) =>
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      resolve(input.value.trim());
    }),
  );
}
