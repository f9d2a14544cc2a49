// A chat with any route, through the same endpoint as any OpenAI client.

import { call, events, read } from "./api.js";
import { el, empty, fill } from "./dom.js";

const names = el("datalist", { id: "models" });
const model = el("input", { list: "models", required: true, form: "chat", autocomplete: "off" });
const system = el("input", { placeholder: "Optional" });
const transcript = el("div.transcript", { role: "log" });
const draft = el("textarea", { rows: 2, placeholder: "Write a message", "aria-label": "Message", onkeydown: onKey });
const submit = el("button.primary", "Send");
const form = el("form.composer", { id: "chat", onsubmit: onSubmit }, draft, submit);
let messages;
let running;

export const playground = {
  node: el(
    "div.page.playground",
    el("h1.unseen", "Playground"),
    el(
      "div.settings",
      el("label", "Model", model, names),
      el("label", "System prompt", system),
      el("button", { onclick: reset }, "New chat"),
    ),
    transcript,
    form,
  ),
  async enter() {
    // Without the list, a name can still be typed.
    const { data } = await read("v1/models").catch(() => ({ data: [] }));
    const chatting = data.filter((each) => each.capabilities?.includes("completion") ?? true);
    fill(names, chatting.map((each) => el("option", { value: each.id })));
    model.placeholder ||= chatting[0]?.id ?? "";
    // Someone may be about to type.
    if (document.activeElement !== model) model.value ||= model.placeholder;
  },
};
reset();

// A browser suggests only the names that match what the field holds, so a click empties it for the choice.
model.addEventListener("pointerdown", () => {
  model.placeholder = model.value || model.placeholder;
  model.value = "";
});
model.addEventListener("blur", () => (model.value ||= model.placeholder));

function reset() {
  running?.abort();
  messages = [];
  fill(transcript, empty("Try a route", "Each reply names the target that wrote it, and links to the inspector."));
}

function onKey(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) form.requestSubmit();
}

async function onSubmit(event) {
  event.preventDefault();
  if (running) return running.abort();
  const question = { role: "user", content: draft.value };
  if (!question.content.trim()) return;
  const chat = messages;
  const reply = bubble();
  transcript.querySelector(".empty")?.remove();
  transcript.append(el("div.message.user", question.content), reply.node);
  [draft.value, submit.textContent, running] = ["", "Stop", new AbortController()];
  try {
    await stream([...chat, question], reply);
  } catch (error) {
    if (error.name !== "AbortError") reply.text.after(el("p.problem", { role: "alert" }, error.message));
    if (error.requestId) fill(reply.footer, inspect(error.requestId));
  }
  if (reply.text.textContent) chat.push(question, { role: "assistant", content: reply.text.textContent });
  [submit.textContent, running, reply.node.ariaBusy] = ["Send", null, null];
}

function bubble() {
  const [thoughts, text, footer] = [el("div"), el("div"), el("footer.row.muted")];
  const thinking = el("details.muted", { hidden: true, open: true }, el("summary", "Thinking"), thoughts);
  const node = el("div.message.card", { "aria-busy": "true" }, thinking, text, footer);
  return { node, thinking, thoughts, text, footer };
}

const inspect = (id) => el("a", { href: `#requests/${id}` }, "Inspect");

async function stream(chat, reply) {
  const instructions = system.value ? [{ role: "system", content: system.value }] : [];
  const body = { model: model.value, messages: [...instructions, ...chat], stream: true };
  transcript.scrollTop = transcript.scrollHeight;
  const response = await call("v1/chat/completions", { method: "POST", body, signal: running.signal });
  const [notes, id] = [response.headers.get("x-tolka-notes"), response.headers.get("x-request-id")];
  const label = el("span.mono", decodeURIComponent(response.headers.get("x-tolka-target") ?? ""));
  fill(reply.footer, label, notes && el("span.badge.warn", notes), inspect(id));
  for await (const chunk of events(response)) {
    if (chunk.error) throw new Error(chunk.error.message);
    if (chunk.x_tolka?.target) label.textContent = chunk.x_tolka.target;
    const atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 80;
    const delta = chunk.choices?.[0]?.delta ?? {};
    const thought = delta.reasoning_content ?? delta.reasoning;
    if (thought) reply.thinking.hidden = false;
    reply.thoughts.append(thought ?? "");
    reply.text.append(delta.content ?? delta.refusal ?? "");
    if (atEnd) transcript.scrollTop = transcript.scrollHeight;
  }
}
