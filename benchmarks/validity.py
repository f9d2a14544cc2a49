"""The share of forced calls and structured outputs that fit their schema, through Tolka and Ollama's own /v1.

    python -m benchmarks.validity

It starts an Ollama with SmolLM2-135M and a gateway, and sends both the same requests. It fails if Tolka lets an
invalid reply pass as a success.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
import jsonschema_rs

from benchmarks.validity_cases import CASES, Json
from tests.rig.gateway import Served
from tests.rig.servers import Ollama

MODEL = "smol-tools"
MAX_TOKENS = 128
OUTCOMES = VALID, CUT, ERROR, DIED, INVALID = "valid", "cut off", "error", "server died", "invalid, as a success"


def _options(task: str, schema: Json) -> Json:
    if task == "structured output":
        return {"response_format": {"type": "json_schema", "json_schema": {"name": "record", "schema": schema}}}
    tool = {"name": "record", "description": "Record what the user said.", "parameters": schema}
    return {
        "tools": [{"type": "function", "function": tool}],
        "tool_choice": {"type": "function", "function": {"name": "record"}},
    }


def _outcome(url: str, task: str, prompt: str, schema: Json) -> str:
    messages = [{"role": "user", "content": prompt}]
    body = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": MAX_TOKENS, **_options(task, schema)}
    try:
        response = httpx.post(f"{url}/v1/chat/completions", json=body, timeout=600, trust_env=False)
    except httpx.RemoteProtocolError:
        return DIED
    if response.is_error:
        return ERROR
    [choice] = response.json()["choices"]
    message = choice["message"]
    calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    texts = calls if task == "forced call" else [message["content"]]
    if texts and all(_fits(text, schema) for text in texts):
        return VALID
    return CUT if choice["finish_reason"] == "length" else INVALID


def _fits(text: Any, schema: Json) -> bool:
    try:
        return jsonschema_rs.is_valid(schema, json.loads(text), validate_formats=True)
    except (json.JSONDecodeError, TypeError):
        return False


def _measure(ollama: Ollama, urls: dict[str, str], names: list[str]) -> dict[tuple[str, str], Counter[str]]:
    counts = {(task, side): Counter[str]() for task in ("forced call", "structured output") for side in urls}
    for (task, side), count in counts.items():
        for name in names:
            outcome = _outcome(urls[side], task, *CASES[name])
            if outcome == DIED or not ollama.running:
                outcome = DIED
                ollama.restart()
            count[outcome] += 1
            print(f"{task}, {side}, {name}: {outcome}", file=sys.stderr)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.validity", description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME", help="only these")
    names = parser.parse_args().cases
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        Ollama(Path(first), ("smol",)) as ollama,
        closing(Served(Path(second), env={"OLLAMA_BASE_URL": ollama.url}).__enter__()) as gateway,
    ):
        version = ollama.call("/api/version")["version"]
        counts = _measure(ollama, {"Tolka": gateway.url, "Ollama /v1": ollama.url}, names)
    print(f"{len(names)} schemas, SmolLM2-135M on Ollama {version}, temperature 0, at most {MAX_TOKENS} tokens\n")
    print(f"| Task | Through | {' | '.join(OUTCOMES)} |\n|{' --- |' * (len(OUTCOMES) + 2)}")
    for (task, side), count in counts.items():
        cells = [f"{count[outcome]} ({count[outcome] / len(names):.0%})" for outcome in OUTCOMES]
        print(f"| {task} | {side} | {' | '.join(cells)} |")
    return any(count[INVALID] for (_, side), count in counts.items() if side == "Tolka")


if __name__ == "__main__":
    sys.exit(main())
