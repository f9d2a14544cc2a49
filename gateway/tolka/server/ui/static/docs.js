// The API's reference, drawn from openapi.json.

import { el, fill } from "./dom.js";
import { main, readSignedIn } from "./shell.js";

const api = await readSignedIn("openapi.json", "any of them");
if (api) {
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const groups = [...Map.groupBy(operations, (operation) => operation.tags?.[0] ?? "other")];
  groups.sort(([a], [b]) => b.startsWith("openai") - a.startsWith("openai"));
  const about = [
    "Every dialect reaches every model. A field that is not listed is passed on to a provider of the same dialect, ",
    "and otherwise named in the reply's ",
    el("code", "x-tolka-notes"),
    " header. Tools can read this page as ",
    el("a", { href: "openapi.json" }, "openapi.json"),
    ".",
  ];
  const sections = groups.map(([tag, members]) => [el("h2", tag), el("div.card.operations", members.map(entry))]);
  fill(main, el("div.page.narrow", el("h1", `${api.info.title} ${api.info.version}`), el("p.muted", about), sections));
}

/** Drawn when first opened, because schemas may contain themselves. */
function lazily(summary, draw) {
  const details = el("details", el("summary", summary));
  details.addEventListener("toggle", () => details.append(el("div.inside", draw())), { once: true });
  return details;
}

function entry({ method, path, summary, description, requestBody, responses }) {
  const badge = el(`span.badge.${method === "get" ? "busy" : "good"}`, method.toUpperCase());
  return lazily([badge, el("strong.mono", path), el("span.muted", summary)], () => [
    description && el("p", description),
    requestBody && [el("h3", "Body"), fields(requestBody.content["application/json"].schema)],
    el("h3", "Replies"),
    Object.entries(responses).map(([status, reply]) => [
      el("div.field", el("code", status), el("span.muted", reply.description)),
      Object.entries(reply.headers ?? {}).map(([name, header]) =>
        el("div.field.inside", el("code", name), el("span.muted", header.description)),
      ),
    ]),
  ]);
}

function resolve(schema) {
  return schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema;
}

function objectsIn(given) {
  const schema = resolve(given);
  if (schema.properties) return [schema];
  return (schema.anyOf ?? (schema.items ? [schema.items] : [])).flatMap(objectsIn);
}

function typeOf(given) {
  const schema = resolve(given);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.anyOf) return [...new Set(schema.anyOf.map(typeOf))].filter((type) => type !== "null").join(" | ");
  if (schema.items) return `[${typeOf(schema.items)}]`;
  return schema.type ?? "any";
}

function fields(schema) {
  const objects = objectsIn(schema);
  if (objects.length === 1) return properties(objects[0]);
  const name = (object) => (object.properties.type ? `type: ${typeOf(object.properties.type)}` : object.title);
  return objects.map((object) => lazily(el("span.mono", name(object)), () => properties(object)));
}

function properties({ properties, required = [] }) {
  const names = Object.keys(properties).sort((a, b) => required.includes(b) - required.includes(a));
  return names.map((name) => {
    const schema = properties[name];
    const needed = required.includes(name) && el("span.badge.warn", "required");
    const label = [el("code", name), el("span.muted.mono", typeOf(schema)), needed];
    return objectsIn(schema).length ? lazily(label, () => fields(schema)) : el("div.field", label);
  });
}
