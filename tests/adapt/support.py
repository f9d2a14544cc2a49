"""Writes the tables of docs/support.md: `python -m tests.adapt.support`. Each cell is what a request really becomes."""

import json
from pathlib import Path

from tolka.cli import translation
from tolka_codecs.model import GatewayError

PAGE = Path(__file__).parents[2] / "docs" / "support.md"
MARKER = "<!-- The rest is generated. -->\n"

HELLO = {"role": "user", "content": "Hello"}
FUNCTION = {"name": "f", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}
TOOLS = {"tools": [{"type": "function", "function": FUNCTION}]}
BOUNDED = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
SCHEMA = {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": FUNCTION["parameters"]}}}


def fields(**values):
    return {f"`{name}`": {name: value} for name, value in values.items()}


def tool_with(**more):
    return {"tools": [{"type": "function", "function": FUNCTION | more}]}


CHAT = {
    **fields(
        stream=True, n=2, stop="END", max_tokens=99, max_completion_tokens=99, temperature=0.5, top_p=0.5, top_k=9
    ),
    **fields(min_p=0.1, seed=1, frequency_penalty=0.5, presence_penalty=0.5, repetition_penalty=1.2),
    **fields(logit_bias={"1": 5}, logprobs=True, top_logprobs=2),
    **fields(reasoning_effort="low", reasoning={"effort": "low"}, think=True),
    "`stream_options`": {"stream": True, "stream_options": {"include_usage": True}},
    "`tools`": TOOLS,
    "a tool with `minimum` or `$ref`": tool_with(parameters=BOUNDED),
    "a `strict` tool": tool_with(strict=True),
    "`tool_choice`: `none`": TOOLS | {"tool_choice": "none"},
    "`tool_choice`: `required`": TOOLS | {"tool_choice": "required"},
    "`tool_choice`: a name": TOOLS | {"tool_choice": {"type": "function", "function": {"name": "f"}}},
    "`parallel_tool_calls`: `false`": TOOLS | {"parallel_tool_calls": False},
    "`functions`, `function_call`": {"functions": [FUNCTION], "function_call": {"name": "f"}},
    "`response_format`: `json_object`": {"response_format": {"type": "json_object"}},
    "`response_format`: `json_schema`": SCHEMA,
    "`json_schema` with `tools`": SCHEMA | TOOLS,
    "a late system message": {"messages": [HELLO, {"role": "system", "content": "Be brief."}]},
    **fields(audio={"voice": "ash", "format": "wav"}, modalities=["audio"], moderation={"model": "m"}),
    **fields(web_search_options={}, prediction={"type": "content", "content": "Hi"}, verbosity="low"),
    **fields(prompt_cache_key="k", prompt_cache_options={"mode": "explicit"}, prompt_cache_retention="24h"),
    **fields(metadata={"a": "b"}, store=True, service_tier="flex", safety_identifier="ada", user="ada"),
}
# For each path: the backend's job, the least request, and what each row adds to it.
ENDPOINTS = {
    "/v1/chat/completions": ("chat", {"model": "m", "messages": [HELLO]}, CHAT),
    "/v1/completions": (
        "chat",
        {"model": "m", "prompt": "Hello"},
        fields(prompt="Once", echo=True, suffix="end", best_of=2),
    ),
    "/v1/embeddings": (
        "embeddings",
        {"model": "m", "input": "Hello"},
        fields(input=["a", "b"], dimensions=256, encoding_format="base64", truncate=True, user="ada"),
    ),
}


def outcome(dialect, path, body, target):
    """The translation, or the refusal."""
    try:
        return translation.encode(target, translation.decode(dialect, json.dumps(body).encode(), path), None, [], False)
    except GatewayError as error:
        return error


def targets(job):
    return sorted(
        (name for name, backend in translation.backends().items() if getattr(backend, job)),
        key=lambda n: (n != "ollama", n),
    )


def cell(path, least, more, target):
    before, after = outcome("openai", path, least, target), outcome("openai", path, least | more, target)
    if isinstance(after, GatewayError):
        return "refused"
    # The notes that the least request has too belong to the row of its own field.
    usual = () if more.keys() <= least.keys() - {"messages"} else before["notes"]
    actions = {note.action for note in after["notes"] if note not in usual}
    return next((action for action in ("dropped", "changed", "emulated") if action in actions), "yes")


def page():
    lines = []
    for path, (job, least, rows) in ENDPOINTS.items():
        columns = targets(job)
        lines += ["", f"## `{path}`", "", f"| | {' | '.join(columns)} |", "|" + " --- |" * (len(columns) + 1)]
        for label, more in rows.items():
            lines.append(f"| {label} | {' | '.join(cell(path, least, more, target) for target in columns)} |")
    return PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
