"""Asks through the official SDK, and gives a streamed reply the same shape as a whole one."""

import json
from dataclasses import dataclass, field

import openai
import pytest

from tests.rig.fake_ollama import done, say


def tool(name, /, strict=None, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return with_schema(name, parameters, strict)


def with_schema(name, parameters, strict=None):
    return {"type": "function", "function": {"name": name, "parameters": parameters, "strict": strict}}


def named(name):
    return {"type": "function", "function": {"name": name}}


def as_json(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def spelled(text, reason="stop"):
    """A fake Ollama's script with a chunk for each character, which tries every place to cut the text."""
    return [*map(say, text), done(reason)]


def sent(fake):
    return [request.json for request in fake.received("/api/chat")]


@dataclass
class Answer:
    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    # Each is a name and the pieces of its arguments.
    raw_calls: list = field(default_factory=list)
    notes: set = field(default_factory=set)

    @property
    def calls(self):
        return [(name, json.loads("".join(pieces))) for name, pieces in self.raw_calls]

    def add(self, message, finish):
        self.text += message.content or ""
        self.reasoning += getattr(message, "reasoning_content", "")
        self.finish = finish or self.finish
        for call in message.tool_calls or ():
            if call.id:
                self.raw_calls.append((call.function.name, []))
            self.raw_calls[-1][1].append(call.function.arguments)


@dataclass
class Asker:
    app: object
    stream: bool
    model: str

    def __call__(self, prompt="Hi", **options):
        return self.choices(prompt, **options)[0]

    def choices(self, prompt="Hi", **options):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        create = self.app.openai.chat.completions.with_raw_response.create
        response = create(**{"model": self.model, "messages": messages, "stream": self.stream, **options})
        notes = set(filter(None, response.headers.get("x-tolka-notes", "").split(", ")))
        answers = {}
        for piece in response.parse() if self.stream else [response.parse()]:
            notes.update(f"{note['path']}={note['action']}" for note in getattr(piece, "x_tolka", {}).get("notes", ()))
            for choice in piece.choices:
                message = choice.delta if self.stream else choice.message
                answers.setdefault(choice.index, Answer(notes=notes)).add(message, choice.finish_reason)
        return [answers[index] for index in range(len(answers))]

    def fails(self, code, *args, **options):
        with pytest.raises(openai.APIError) as caught:
            self(*args, **options)
        assert caught.value.code == code, caught.value
        return caught.value
