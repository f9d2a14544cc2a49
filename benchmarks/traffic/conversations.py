"""Seeded conversations, in no dialect."""

import random
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.traffic.cue import MARK, Cue, words

Json = dict[str, Any]

NONCE = "(nonce)"  # replaced in each request, so that no two are the same


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Step:
    """The assistant says something and calls a tool, which answers."""

    text: str
    id: str
    tool: str
    arguments: Json
    result: str


@dataclass(frozen=True)
class Conversation:
    question: str
    system: str = ""
    tools: list[Tool] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    png: str = ""  # base64

    def cued(self, cue: Cue) -> "Conversation":
        """Ends the last text with the cue, which is told how many marked parts must arrive."""
        marks = len(self.tools) + 2 * len(self.steps) + bool(self.system) + bool(self.png)
        ending = f" {NONCE} {replace(cue, marks=marks)}"
        if not self.steps:
            return replace(self, question=self.question + ending)
        *earlier, last = self.steps
        return replace(self, steps=[*earlier, replace(last, result=last.result + ending)])


def prose(rng: random.Random, count: int) -> str:
    return "".join(words(rng, count)).strip()


def listing(rng: random.Random, lines: int) -> str:
    """What a tool that reads a source file returns."""
    return "\n".join(f"{n}\t{'    ' * rng.randrange(3)}{prose(rng, rng.randint(3, 12))}" for n in range(1, lines + 1))


def tools(rng: random.Random, count: int) -> list[Tool]:
    def described(kind: str, **rest: Any) -> Json:
        return {"type": kind, "description": prose(rng, 12), **rest}

    def schema() -> Json:
        edit = {"type": "object", "properties": {"old": described("string"), "new": described("string")}}
        optional = {
            "limit": described("integer", minimum=1),
            "mode": described("string", enum=["read", "write", "append"]),
            "recursive": described("boolean", default=False),
            "edits": described("array", items=edit),
            "pattern": described("string"),
        }
        properties = {"path": described("string"), **dict(rng.sample(list(optional.items()), rng.randint(2, 4)))}
        return {"type": "object", "properties": properties, "required": ["path"], "additionalProperties": False}

    return [Tool(f"tool_{n}", f"{prose(rng, rng.randint(40, 120))} {MARK}", schema()) for n in range(count)]


def short(seed: int) -> Conversation:
    rng = random.Random(seed)
    return Conversation(prose(rng, rng.randint(6, 14)))


def agent(seed: int, steps: int = 30, tool_count: int = 20) -> Conversation:
    """About 110 kB as it stands. As with real agents, many conversations share a system prompt and tools."""
    shared, rng = random.Random(f"agent {seed % 4}"), random.Random(seed)
    offered = tools(shared, tool_count)

    def step() -> Step:
        arguments = {"path": f"src/{rng.getrandbits(24):x}/{MARK}.py"}
        result = f"{listing(rng, rng.randint(15, 80))} {MARK}"
        return Step(prose(rng, 15), f"call_{rng.getrandbits(96):024x}", rng.choice(offered).name, arguments, result)

    return Conversation(prose(rng, 60), f"{prose(shared, 1000)} {MARK}", offered, [step() for _ in range(steps)])
