"""The provider that needs nothing."""

import datetime
import math
import time
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field

from tests.rig.puppet import WEATHER

HI = [{"role": "user", "content": "one two three"}]


@pytest.fixture(scope="module")
def app(serve_module):
    return serve_module("""
        server: {reasoning_field: reasoning}
        providers:
          mock:
            type: mock
            replies:
              weather:
                - {reasoning: I should look., tool_calls: [{name: get_weather, arguments: {city: Oslo}}]}
                - It is sunny.
          slow: {type: mock, time_to_first_token: 0.2, tokens_per_second: 10, jitter: 0.1, seed: 1}
        models:
          echo: mock/echo
          weather: mock/weather
          slow: slow/echo
    """)


def test_it_echoes_within_limits(app):
    create = app.openai.chat.completions.create
    assert create(model="echo", messages=HI).choices[0].message.content == "one two three"
    cut = create(model="echo", messages=HI, max_tokens=2).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("one two", "length")
    assert create(model="echo", messages=HI, stop=" two").choices[0].message.content == "one"


def test_it_plays_a_script_turn_by_turn(app):
    first = app.openai.chat.completions.create(model="weather", messages=HI, tools=[WEATHER]).choices[0].message
    assert (first.reasoning, first.tool_calls[0].function.arguments) == ("I should look.", '{"city":"Oslo"}')
    history = [*HI, first, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "Sun"}]
    second = app.openai.chat.completions.create(model="weather", messages=history, tools=[WEATHER])
    assert second.choices[0].message.content == "It is sunny."


class Node(BaseModel):
    kind: Literal["leaf", "branch"]
    size: int = Field(gt=10, multiple_of=4)
    share: float = Field(gt=0, lt=1)
    label: str = Field(min_length=8)
    day: datetime.date
    tags: list[str] = Field(min_length=2)
    parent: "Node | None"


def test_it_obeys_a_schema_and_a_forced_tool(app):
    parse = app.openai.chat.completions.parse
    assert parse(model="echo", messages=HI, response_format=Node).choices[0].message.parsed.size == 12
    forced = parse(model="echo", messages=HI, tools=[openai.pydantic_function_tool(Node)], tool_choice="required")
    assert isinstance(forced.choices[0].message.tool_calls[0].function.parsed_arguments, Node)


def test_a_schema_that_it_cannot_fit_is_refused(app):
    schema = {"name": "code", "schema": {"type": "string", "pattern": "^[0-9]{4}$"}}
    with pytest.raises(openai.BadRequestError, match="Script one"):
        app.openai.chat.completions.create(
            model="echo", messages=HI, response_format={"type": "json_schema", "json_schema": schema}
        )


def test_its_embeddings_are_unit_vectors_that_depend_on_the_text_alone(app):
    a, b, again = (item.embedding for item in app.openai.embeddings.create(model="echo", input=["a", "b", "a"]).data)
    assert a == again != b
    assert (len(a), math.hypot(*a)) == (768, pytest.approx(1))


def test_it_keeps_the_configured_pace(app):
    client, began = app.openai, time.monotonic()
    chunks = client.chat.completions.create(model="slow", messages=HI, stream=True)
    arrivals = [time.monotonic() - began for chunk in chunks if chunk.choices[0].delta.content]
    assert all(arrival >= 0.9 * due for arrival, due in zip(arrivals, (0.2, 0.3, 0.4), strict=True))


def test_it_never_stands_in_for_another_model(app):
    with pytest.raises(openai.NotFoundError):
        app.openai.chat.completions.create(model="gpt-4o", messages=HI)
