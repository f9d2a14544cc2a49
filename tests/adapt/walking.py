"""Walks a request's JSON schema, and finds the fields that a translation ignores in silence."""

from collections import defaultdict

from tests.adapt.support import FUNCTION, HELLO, outcome
from tolka_codecs.model import GatewayError

MAX_DEPTH = 6
PICTURE = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII="
)
SAMPLES = {"integer": [2, 3], "number": [0.5, 0.25], "boolean": [True, False], "null": []}


class Walk:
    def __init__(self, document):
        self.document = document

    def options(self, node):
        if "$ref" in node:
            target = self.document
            for step in node["$ref"].split("/")[1:]:
                target = target[step]
            return self.options(target)
        if "allOf" in node:
            parts = [self.options(part)[0] for part in node["allOf"]]
            properties = {name: child for part in parts for name, child in part.get("properties", {}).items()}
            required = [name for part in parts for name in part.get("required", ())]
            return [parts[0] | {"properties": properties, "required": required} if properties else parts[0]]
        union = node.get("anyOf") or node.get("oneOf")
        return [option for each in union for option in self.options(each)] if union else [node]

    def values(self, node, name):
        return [value for option in self.options(node) for value in self._values(option, name)]

    def _values(self, node, name):
        if "const" in node or "enum" in node:
            return [value for value in node.get("enum") or [node["const"]] if value is not None]
        if "properties" in node:
            required = [key for key in (*node.get("required", ()), "schema") if key in node["properties"]]
            return [{key: next(iter(self.values(node["properties"][key], key)), None) for key in required}]
        if node.get("type") == "array":
            return [[value] for value in self.values(node.get("items", {}), name)]
        if node.get("type") == "object":
            return [{"description": "f"}, {"description": "g"}]
        return [PICTURE] if name in ("url", "image_url") else SAMPLES.get(str(node.get("type")), ["f", "g"])

    def pairs(self, node, path=()):
        """A path, and two values that differ only there."""
        for option in self.options(node) if len(path) < MAX_DEPTH else ():
            if option.get("type") == "array":
                yield from ((at, [a], [b]) for at, a, b in self.pairs(option.get("items", {}), path))
            for name, child in option.get("properties", {}).items():
                [least] = self._values(option, name)
                kinds = self.values(option["properties"].get("type") or option["properties"].get("role") or {}, "")
                here = (*path, f"{kinds[0]}:{name}" if kinds[0] != "f" else name)
                yield from ((here, least, least | {name: value}) for value in self.values(child, name))
                yield from ((at, least | {name: a}, least | {name: b}) for at, a, b in self.pairs(child, here))


def in_context(path, body):
    """So that a field is not refused merely for want of a tool to choose, or of the call that it answers."""
    if path == "/v1/chat/completions":
        call = {"role": "assistant", "tool_calls": [{"id": "f", "function": {"name": "f", "arguments": "{}"}}]}
        result = {"role": "tool", "tool_call_id": "f", "content": "Done"}
        tools = {} if "functions" in body else {"tools": [{"type": "function", "function": FUNCTION}]}
        return tools | body | {"messages": [HELLO, call, result, *body["messages"], result]}
    if path == "/v1/responses":
        return {"model": "m", "input": "Hello", "tools": [{"type": "function", **FUNCTION}]} | body
    return body


def fates(document, schema, dialect, path, target):
    """For each field, the set of what became of its values: translated, noted, refused or ignored."""
    found, walk = defaultdict(set), Walk(document)
    for at, before, after in walk.pairs(schema):
        if before == after:
            continue
        old, new = (outcome(dialect, path, in_context(path, body), target) for body in (before, after))
        names = {step.rpartition(":")[2] for step in at} | {step.partition(":")[0] for step in at}
        if isinstance(new, GatewayError):
            fate = "refused"
        elif any(note.action != "emulated" and note.path.split(".")[-1] in names for note in new["notes"]):
            fate = "noted"
        else:
            fate = "ignored" if new == old else "translated"
        found[".".join(at)].add(fate)
    return found
