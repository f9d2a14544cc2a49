"""The official SDK, through a real gateway, to a real Ollama."""

import base64
import json
import math
import struct

import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.rig.puppet import WEATHER

# The SDK marks text completions as deprecated.
COMPLETIONS = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


@pytest.fixture(scope="module")
def app(serve_module, ollama):
    models = {
        "quiet": {"targets": "local/puppet", "think": False},
        "brief": {"targets": "local/puppet", "max_output_tokens": 2},
        "exact": {"targets": "local/puppet-plain", "strict": True},
        "*": "local/*",
    }
    return serve_module({"providers": {"local": {"type": "ollama", "base_url": ollama.url}}, "models": models})


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(request, app):
    """The finished completion, however it travelled."""

    def ask(text, model="puppet", **settings):
        messages = [{"role": "user", "content": text}] if isinstance(text, str) else text
        chat = app.openai.chat.completions
        if not request.param:
            raw = chat.with_raw_response.create(model=model, messages=messages, **settings)
            return ChatCompletion.model_validate(raw.http_response.json(), strict=True)
        state = ChatCompletionStreamState()
        options = {"include_usage": True}
        for chunk in chat.create(model=model, messages=messages, stream=True, stream_options=options, **settings):
            state.handle_chunk(ChatCompletionChunk.model_validate(chunk.to_dict(), strict=True))
        return state.current_completion_snapshot

    return ask


@pytest.mark.parametrize("model", ["puppet", "puppet-go"])
def test_text_and_true_usage(ask, model):
    reply = ask("hi", model)
    assert (reply.model, reply.choices[0].message.role) == (model, "assistant")
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Hello from the puppet!!", "stop")
    assert reply.usage.prompt_tokens == len("[user]hi")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens > len("[user]hi")


def test_a_real_model_answers(ask):
    assert (
        "Paris"
        in ask("What is the capital of France?", "smol", temperature=0, max_tokens=20).choices[0].message.content
    )


def test_two_calls_have_their_own_ids_and_finish_as_tool_calls(ask):
    choice = ask("@two", tools=[WEATHER]).choices[0]
    calls = choice.message.tool_calls
    assert [json.loads(call.function.arguments) for call in calls] == [{"city": "Oslo"}, {"city": "Rome"}]
    assert [call.function.name for call in calls] == ["get_weather"] * 2
    assert len({call.id for call in calls}) == 2
    assert (choice.message.content, choice.finish_reason) == ("Checking both.", "tool_calls")


def test_a_stream_has_one_id_and_numbers_its_calls(app):
    messages = [{"role": "user", "content": "@two"}]
    chunks = list(app.openai.chat.completions.create(model="puppet", messages=messages, tools=[WEATHER], stream=True))
    assert len({chunk.id for chunk in chunks}) == 1
    assert all(len(chunk.choices) == 1 and chunk.usage is None for chunk in chunks)
    assert [call.index for chunk in chunks for call in chunk.choices[0].delta.tool_calls or () if call.id] == [0, 1]


def test_a_reply_can_be_sent_back_with_its_result(ask):
    first = ask("@tool", tools=[WEATHER]).choices[0].message
    result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "Sunny"}
    history = [{"role": "user", "content": "@tool"}, first.model_dump(), result]
    assert ask(history, tools=[WEATHER]).choices[0].message.content == "Hello from the puppet!!"


def test_legacy_functions(ask):
    choice = ask("@two", functions=[WEATHER["function"]]).choices[0]
    assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)
    assert json.loads(choice.message.function_call.arguments) == {"city": "Oslo"}


def test_thinking_is_kept_apart(ask):
    message = ask("@think").choices[0].message
    assert (message.reasoning_content, message.content) == ("Let me ponder.", "Forty-two.")


def test_a_limit_spent_on_thinking_finishes_as_length(ask):
    choice = ask("@think", max_completion_tokens=3).choices[0]
    assert (choice.finish_reason, choice.message.content or "") == ("length", "")


def test_a_model_that_cannot_think_is_asked_without_it_unless_the_route_is_strict(app):
    body = {"messages": [{"role": "user", "content": "hi"}], "reasoning_effort": "high"}
    reply = app.http.post("/v1/chat/completions", json={"model": "puppet-plain", **body})
    assert (reply.status_code, reply.headers["x-tolka-notes"]) == (200, "thinking=dropped")
    assert reply.headers["x-tolka-target"] == "local/puppet-plain"
    refused = app.http.post("/v1/chat/completions", json={"model": "exact", **body})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "thinking")


@pytest.mark.parametrize(
    ("model", "settings"), [("puppet", {"max_tokens": 2}), ("puppet", {"max_completion_tokens": 2}), ("brief", {})]
)
def test_every_spelling_of_the_limit_holds(ask, model, settings):
    choice = ask("hi", model, **settings).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("Hello from", "length")


def test_stop(ask):
    assert ask("hi", stop=" the").choices[0].message.content == "Hello from"


def test_logprobs(ask):
    tokens = ask("hi", logprobs=True, top_logprobs=2).choices[0].logprobs.content
    assert [entry.token for entry in tokens] == ["Hello", " from", " the", " puppet", "!!"]
    assert all(entry.logprob <= 0 and len(entry.top_logprobs) == 2 for entry in tokens)


def test_a_prompt_past_the_window_is_refused_in_words_that_clients_know(ask):
    with pytest.raises(openai.BadRequestError, match=r"prompt is too long: \d+ tokens > 32768 maximum") as refusal:
        ask("x" * 40_000, "puppet-go")
    assert refusal.value.code == "context_length_exceeded"
    assert "estimate" in refusal.value.message


def test_a_reply_that_ollama_leaves_unfinished_is_an_error(ask):
    with pytest.raises(openai.APIError, match="without finishing"):
        ask("@stuck")


def test_an_unknown_model_is_a_404_with_the_remedy(ask):
    with pytest.raises(openai.NotFoundError, match="ollama pull absent"):
        ask("hi", "absent")


@COMPLETIONS
def test_text_completions_are_not_wrapped_in_the_template(app):
    reply = app.openai.completions.create(model="puppet", prompt=["abc", "de"], logprobs=1)
    assert [(choice.index, choice.text) for choice in reply.choices] == [(n, "Hello from the puppet!!") for n in (0, 1)]
    assert reply.usage.prompt_tokens == len("abcde")
    assert reply.choices[0].logprobs.text_offset[:3] == [0, 5, 10]
    chunks = list(app.openai.completions.create(model="puppet", prompt="abc", stream=True))
    assert "".join(chunk.choices[0].text for chunk in chunks) == "Hello from the puppet!!"
    assert chunks[-1].choices[0].finish_reason == "stop"


@COMPLETIONS
def test_a_suffix_reaches_a_model_that_can_fill_in_and_is_refused_by_others(app):
    short, long = (app.openai.completions.create(model="puppet-insert", prompt="a", suffix=s) for s in ("z", "z" * 11))
    assert long.usage.prompt_tokens - short.usage.prompt_tokens == 10
    with pytest.raises(openai.BadRequestError, match=r"suffix|insert"):
        app.openai.completions.create(model="puppet", prompt="a", suffix="z")


def test_embeddings_mean_something(app):
    texts = ["A cat sleeps.", "A kitten is napping.", "Interest rates rose."]
    cat, kitten, rates = (item.embedding for item in app.openai.embeddings.create(model="minilm", input=texts).data)
    assert len(cat) == 384
    assert math.dist(cat, kitten) < math.dist(cat, rates)


def test_base64_embeddings_are_little_endian_floats(app):
    floats, packed = (
        app.openai.embeddings.create(model="minilm", input="hi", encoding_format=form).data[0].embedding
        for form in ("float", "base64")
    )
    assert struct.unpack("<384f", base64.b64decode(packed)) == pytest.approx(floats, abs=1e-6)


def test_dimensions_are_exact_or_refused(app):
    assert len(app.openai.embeddings.create(model="minilm", input="hi", dimensions=64).data[0].embedding) == 64
    with pytest.raises(openai.BadRequestError, match="384"):
        app.openai.embeddings.create(model="minilm", input="hi", dimensions=1024)


def test_each_model_does_only_its_own_job(app):
    with pytest.raises(openai.BadRequestError, match="not an embedding model"):
        app.openai.embeddings.create(model="puppet", input="hi")
    with pytest.raises(openai.BadRequestError, match="does not write text"):
        app.openai.chat.completions.create(model="minilm", messages=[{"role": "user", "content": "hi"}])


def test_models_are_listed_under_the_names_that_reach_them(app):
    listed = {model.id: model for model in app.openai.models.list()}
    assert {"quiet", "puppet:latest", "minilm:latest"} <= listed.keys()
    assert listed["minilm:latest"].capabilities == ["embedding"]
    assert app.openai.models.retrieve("quiet").context_length == 32768
    with pytest.raises(openai.NotFoundError):
        app.openai.models.retrieve("absent")
