// Calls the gateway, with the key that this tab signed in with.

export const key = {
  get: () => sessionStorage.getItem("tolka-key"),
  set: (value) => sessionStorage.setItem("tolka-key", value),
  forget: () => sessionStorage.removeItem("tolka-key"),
};

export class Refusal extends Error {
  constructor(response, error) {
    super(error?.message ?? `The gateway answered HTTP ${response.status}.`);
    this.needsKey = response.status === 401 || error?.code === "admin_only";
    this.requestId = response.headers.get("x-request-id");
  }
}

export async function call(path, { body, ...options } = {}) {
  const headers = { "content-type": "application/json", ...(key.get() && { authorization: `Bearer ${key.get()}` }) };
  const response = await fetch(path, { headers, body: body && JSON.stringify(body), ...options });
  if (!response.ok) throw new Refusal(response, (await response.json().catch(() => ({}))).error);
  return response;
}

export const read = async (path) => (await call(path)).json();

/** The JSON of each server-sent event. `EventSource` cannot send a key. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice(6));
  }
}
