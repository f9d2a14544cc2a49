"""Several choices, text completions and stop sequences."""

import openai
import pytest

from tests.adapt.asking import sent, spelled
from tests.rig.fake_ollama import done, say
from tests.rig.upstream import STALL, Reply
from tests.rig.waiting import eventually

# The SDK has deprecated text completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


def test_each_choice_is_a_request_with_a_seed_of_its_own(ask, fake):
    fake.on("/api/chat", lambda request: fake.script(say(str(request.json["options"]["seed"])), done())(request))
    answers = ask.choices(n=3, seed=8)
    assert [(answer.text, answer.finish) for answer in answers] == [("8", "stop"), ("9", "stop"), ("10", "stop")]


def test_the_usage_of_choices_adds_up(app, fake):
    fake.chat(say("Yes"), done())
    usage = app.openai.chat.completions.create(model="tools", messages=[{"role": "user", "content": "Hi"}], n=4).usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (28, 12)


def test_the_number_of_choices_is_capped(ask, fake):
    assert "at most 32" in ask.fails("invalid_value", n=33).message
    assert sent(fake) == []


def test_one_failed_choice_cancels_the_others(ask, fake):
    fake.on("/api/chat", STALL, Reply({"error": "no such option"}, 400))
    ask.fails("invalid_request", n=2)
    eventually(fake.received("/api/chat")[0].disconnected.is_set)


def test_echo_puts_each_prompt_before_its_choices(app, fake, stream):
    fake.generate(say(" on"), done())
    reply = app.openai.completions.create(model="tools", prompt=["Go", "Walk"], n=2, echo=True, stream=stream)
    texts = [""] * 4
    for piece in reply if stream else [reply]:
        for choice in piece.choices:
            texts[choice.index] += choice.text
    assert texts == ["Go on", "Go on", "Walk on", "Walk on"]


def test_a_target_with_no_text_endpoint_gets_a_chat(app, fake):
    fake.chat(say("Yes"), done())
    response = app.openai.completions.with_raw_response.create(model="chat-only", prompt="Go")
    assert (response.parse().choices[0].text, response.headers["x-tolka-notes"]) == ("Yes", "prompt=emulated")
    assert fake.last.json["messages"] == [{"role": "user", "content": "Go"}]


@pytest.mark.parametrize(("options", "param"), [({"suffix": "end"}, "suffix"), ({"echo": True, "logprobs": 1}, "echo")])
def test_what_a_completion_cannot_do_is_refused(app, options, param):
    with pytest.raises(openai.BadRequestError) as caught:
        app.openai.completions.create(model="tools", prompt="Go", **options)
    assert (caught.value.code, caught.value.param) == ("unsupported_parameter", param)


@pytest.mark.parametrize(
    ("text", "kept", "finish"), [("a E EN END b", "a E EN ", "stop"), ("a EN", "a EN", "length"), ("END", "", "stop")]
)
def test_stop_sequences_are_found_for_a_target_that_has_none(ask, fake, text, kept, finish):
    fake.chat(*spelled(text, "length"))
    answer = ask(model="no-stop", stop=["END", "b"])
    assert (answer.text, answer.finish, "stop" in fake.last.json["options"]) == (kept, finish, False)
