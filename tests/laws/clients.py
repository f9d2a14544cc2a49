"""For each frontend, a tool loop as a user of its official SDK writes it.

Each is a generator: it yields the thought, the call's name and its arguments, and then the answer.
"""

import json

from google.genai import types
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.laws.providers import RESULT
from tests.rig.puppet import WEATHER

QUESTION = {"role": "user", "content": "What is the weather in Oslo?"}
FUNCTION = WEATHER["function"]


def chat(app, model, stream):
    def ask(messages):
        reply = app.openai.chat.completions.create(model=model, messages=messages, tools=[WEATHER], stream=stream)
        if stream:
            state = ChatCompletionStreamState()
            for chunk in reply:
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot
        return reply.choices[0].message

    first = ask([QUESTION])
    (made,) = first.tool_calls
    yield first.reasoning_content, made.function.name, json.loads(made.function.arguments)
    # As most clients do, this one sends back the call and not the reasoning.
    assistant = {"role": "assistant", "tool_calls": [made.model_dump(include={"id", "type", "function"})]}
    yield ask([QUESTION, assistant, {"role": "tool", "tool_call_id": made.id, "content": RESULT}]).content


def responses(app, model, stream):
    settings = {"model": model, "tools": [{"type": "function", **FUNCTION}], "store": False}
    settings["include"] = ["reasoning.encrypted_content"]

    def ask(items):
        if not stream:
            return app.openai.responses.create(input=items, **settings)
        with app.openai.responses.stream(input=items, **settings) as events:
            return events.get_final_response()

    first = ask([QUESTION]).output
    yield first[0].summary[0].text, first[-1].name, json.loads(first[-1].arguments)
    result = {"type": "function_call_output", "call_id": first[-1].call_id, "output": RESULT}
    yield ask([QUESTION, *first, result]).output_text


def anthropic(app, model, stream):
    tool = {"name": FUNCTION["name"], "input_schema": FUNCTION["parameters"]}
    settings = {"model": model, "max_tokens": 4000, "tools": [tool]}

    def ask(messages):
        if not stream:
            return app.anthropic.messages.create(messages=messages, **settings).content
        with app.anthropic.messages.stream(messages=messages, **settings) as events:
            return events.get_final_message().content

    first = ask([QUESTION])
    yield first[0].thinking, first[-1].name, first[-1].input
    result = {"type": "tool_result", "tool_use_id": first[-1].id, "content": RESULT}
    yield ask([QUESTION, {"role": "assistant", "content": first}, {"role": "user", "content": [result]}])[-1].text


def gemini(app, model, stream):
    tool = types.Tool(function_declarations=[{"name": FUNCTION["name"], "parameters": FUNCTION["parameters"]}])
    session = app.gemini.chats.create(
        model=model, config={"tools": [tool], "thinking_config": {"include_thoughts": True}}
    )

    def ask(message):
        chunks = session.send_message_stream(message) if stream else [session.send_message(message)]
        return [part for chunk in chunks for part in chunk.parts or ()]

    first = ask(QUESTION["content"])
    (made,) = (part.function_call for part in first if part.function_call)
    yield "".join(part.text or "" for part in first if part.thought), made.name, made.args
    result = types.Part.from_function_response(name=made.name, response={"output": RESULT})
    yield "".join(part.text or "" for part in ask(result))


def ollama(app, model, stream):
    def ask(messages):
        reply = app.ollama.chat(model, messages, tools=[WEATHER], stream=stream)
        said = [chunk.message for chunk in (reply if stream else [reply])]
        return {
            "role": "assistant",
            "content": "".join(each.content or "" for each in said),
            "thinking": "".join(each.thinking or "" for each in said),
            "tool_calls": [made for each in said for made in each.tool_calls or ()],
        }

    first = ask([QUESTION])
    (made,) = first["tool_calls"]
    yield first["thinking"], made.function.name, made.function.arguments
    yield ask([QUESTION, first, {"role": "tool", "tool_name": made.function.name, "content": RESULT}])["content"]
