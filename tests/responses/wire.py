"""Reads a Responses reply, and holds it to the grammar and to the fields that the published schemas require."""

import json

from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

WEATHER = {
    "type": "function",
    "name": "get_weather",
    "description": "Get the current weather in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    "strict": False,
}
PATCH = {
    "type": "custom",
    "name": "apply_patch",
    "description": "Edit files.",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"},
}
TRAVEL = {"type": "namespace", "name": "travel", "description": "For planning trips.", "tools": [WEATHER, PATCH]}

_NULL = type(None)
# Open Responses requires these, and OpenAI's schema only some of them.
_REQUIRED = {
    str: "id object status model truncation service_tier",
    int: "created_at top_logprobs",
    int | float: "temperature top_p presence_penalty frequency_penalty",
    bool: "parallel_tool_calls store background",
    list: "output tools",
    dict: "text metadata reasoning",
    str | dict: "tool_choice",
    str | _NULL: "instructions previous_response_id safety_identifier prompt_cache_key",
    int | _NULL: "completed_at max_output_tokens max_tool_calls",
    dict | _NULL: "error incomplete_details usage",
}
_event_type = TypeAdapter(ResponseStreamEvent)


def check_response(response):
    Response.model_validate(response)
    for kind, names in _REQUIRED.items():
        for name in names.split():
            assert isinstance(response[name], kind), name
    assert response["reasoning"].keys() >= {"effort", "summary"} and "type" in response["text"]["format"]
    for tool in response["tools"]:
        assert tool["type"] != "function" or tool.keys() >= {"name", "description", "parameters", "strict"}
    for item in response["output"]:
        assert item["id"] and (item["type"] == "reasoning" or item["status"])
        assert item.get("encrypted_content", "") is not None
    return response


def events_of(text):
    events = []
    for frame in filter(None, text.split("\n\n")):
        name, data = frame.split("\n")
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert [event["type"] for event in events[:2]] == ["response.created", "response.in_progress"]
    return events


def replay(events):
    """The last response, which must be what the events before it add up to."""
    items, done, texts = [], {}, {}
    for event in events:
        _event_type.validate_python(event)
        kind, index = event["type"].removeprefix("response."), event.get("output_index")
        place = index, event.get("content_index", event.get("summary_index"))
        if "response" in event:
            check_response(event["response"])
        elif kind == "output_item.added":
            assert index == len(items)
            items.append(event["item"])
            texts[place] = ""
        elif kind == "output_item.done":
            assert event["item"]["id"] == items[index]["id"]
            done[index] = event["item"]
        else:
            assert index not in done and event["item_id"] == items[index]["id"]
            if kind.endswith("part.added"):
                texts[place] = ""
            elif kind.endswith(".delta"):
                texts[place] += event["delta"]
            elif kind.endswith(".done"):
                whole = event.get("part", event)
                assert texts[place] == next(
                    whole[key] for key in ("text", "refusal", "arguments", "input") if key in whole
                )
    response = events[-1]["response"]
    assert events[-1]["type"] == f"response.{response['status']}"
    assert response["output"] == [done[index] for index in range(len(items))]
    return response


def create(app, stream=False, **body):
    reply = app.http.post("/v1/responses", json={**body, "stream": stream})
    assert reply.status_code == 200, reply.text
    return replay(events_of(reply.text)) if stream else check_response(reply.json())
