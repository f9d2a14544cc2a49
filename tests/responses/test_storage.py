"""Stored responses: chains, references, retrieval and deletion."""

import json

import openai
import pytest

from tests.responses.wire import WEATHER, create, events_of
from tests.rig.fake_ollama import call, done, say
from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_responses.create import Create
from tolka_codecs.dialects.openai_responses.stored import Delete
from tolka_codecs.model import Choice, End, GatewayError, Reply, Stop, Text, Usage
from tolka_codecs.protocols import HttpRequest

MINE, THEIRS = "mine-0123456789abcdef", "theirs-0123456789abcdef"


@pytest.fixture(scope="module")
def app(serve_module, fake):
    keys = [{"name": "mine", "key": MINE}, {"name": "theirs", "key": THEIRS}]
    providers = {"local": {"type": "ollama", "base_url": fake.url}}
    return serve_module({"providers": providers, "models": {"*": "local/*"}, "keys": keys}, api_key=MINE)


def said(fake):
    return [(message["role"], message["content"]) for message in fake.last.json["messages"]]


def test_a_chain_has_the_earlier_turns_but_not_their_instructions(app, fake, stream):
    fake.chat(call("get_weather", city="Oslo"), done())
    first = create(app, stream, model="fake", input="Oslo?", instructions="Old.", tools=[WEATHER])
    fake.chat(say("Wet."), done())
    result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "Rain"}
    second = create(app, stream, model="fake", input=[result], previous_response_id=first["id"], tools=[WEATHER])
    third = create(app, stream, model="fake", input="Why?", instructions="New.", previous_response_id=second["id"])
    assert third["previous_response_id"] == second["id"]
    assert said(fake) == [
        ("system", "New."),
        ("user", "Oslo?"),
        ("assistant", ""),
        ("tool", "Rain"),
        ("assistant", "Wet."),
        ("user", "Why?"),
    ]


def test_references_stand_for_earlier_items(app, fake):
    fake.chat(say(thinking="Hm"), say("Hello"), done())
    thought, message = create(app, model="fake", input="Hi")["output"]
    references = [{"type": "item_reference", "id": thought["id"]}, {"id": message["id"]}]
    create(app, model="fake", input=[{"role": "user", "content": "Hi"}, *references, {"role": "user", "content": "?"}])
    assert fake.last.json["messages"][1] == {"role": "assistant", "thinking": "Hm", "content": "Hello"}


def test_a_response_is_retrieved_as_it_was_sent_until_it_is_deleted(app, fake, stream):
    fake.chat(say("Hello"), done())
    response = create(app, stream, model="fake", input="Hi")
    assert app.http.get(f"/v1/responses/{response['id']}").json() == response
    app.openai.responses.delete(response["id"])
    assert_unknown(app, response)


def assert_unknown(clients, response):
    responses = clients.openai.responses
    for look_up in (responses.retrieve, responses.delete, responses.input_items.list):
        with pytest.raises(openai.NotFoundError):
            look_up(response["id"])
    with pytest.raises(openai.NotFoundError):
        responses.create(model="fake", input=[{"type": "item_reference", "id": response["output"][0]["id"]}])
    with pytest.raises(openai.BadRequestError) as refused:
        responses.create(model="fake", input="And?", previous_response_id=response["id"], stream=True)
    assert refused.value.code == "previous_response_not_found"


def test_store_false_keeps_nothing(app, fake, stream):
    fake.chat(say("Hello"), done())
    assert_unknown(app, create(app, stream, model="fake", input="Hi", store=False))


def test_another_key_sees_nothing(app, fake):
    fake.chat(say("Hello"), done())
    response = create(app, model="fake", input="Hi")
    assert_unknown(app.clients(THEIRS), response)
    assert app.openai.responses.retrieve(response["id"]).output_text == "Hello"


def test_a_chain_without_its_beginning_is_refused(app, fake):
    fake.chat(say("Hello"), done())
    first = create(app, model="fake", input="One")["id"]
    second = create(app, model="fake", input="Two", previous_response_id=first)["id"]
    app.openai.responses.delete(first)
    with pytest.raises(openai.BadRequestError, match=first):
        app.openai.responses.create(model="fake", input="Three", previous_response_id=second)


def test_input_items_come_in_pages(app, fake):
    fake.chat(say("Hello"), done())
    first = create(app, model="fake", input="One")["id"]
    more = [{"role": "user", "content": text} for text in ("Two", "Three")]
    second = create(app, model="fake", input=more, previous_response_id=first)["id"]
    listed = app.openai.responses.input_items.list
    assert [item.content[0].text for item in listed(second, limit=3, order="asc")] == ["One", "Hello", "Two", "Three"]
    assert listed(second, limit=1).data[0].content[0].text == "Three"
    assert app.http.get(f"/v1/responses/{second}/input_items?limit=0").status_code == 400


def turn(store, number, **body):
    """Returns the exchange, and how often it went to the store."""
    exchange, reads = Create(HttpRequest("", json.dumps({"model": "m", **body}).encode())), 0
    while wanted := exchange.wanted():
        exchange.supply({key: store[key] for key in wanted if key in store})
        reads += 1
    exchange.reply(Reply([Choice([Text("ok")], Stop("end"))], Usage()), ReplyContext(str(number), 0))
    store |= exchange.records()
    return exchange, reads


def test_a_long_chain_takes_linear_space_and_few_reads():
    store, sizes = {}, []
    for number in range(200):
        exchange, reads = turn(
            store, number, input=f"{number:<1000}", previous_response_id=f"resp_{number - 1}" if number else None
        )
        sizes.append(sum(map(len, store.values())))
    assert [int(message.parts[0].text) for message in exchange.request.messages[::2]] == list(range(200))
    assert sizes[199] < 2.1 * sizes[99] and reads < 10


def test_a_turn_that_outlived_its_response_can_still_be_deleted():
    store = {}
    turn(store, 1, input="Hi")
    del store["response:resp_1"]
    delete = Delete(HttpRequest("", params={"response_id": "resp_1"}))
    delete.supply({key: store[key] for key in delete.wanted() if key in store})
    assert not any((store | delete.records()).values())


def test_references_cannot_multiply_an_item_past_the_limit():
    store = {"item:big": json.dumps({"role": "assistant", "content": "x" * 2**20}).encode()}
    with pytest.raises(GatewayError, match="64 MiB"):
        turn(store, 0, input=[{"id": "big"}] * 65)


def test_an_end_that_cannot_be_stored_is_replaced_by_a_failure():
    encoder = Create(HttpRequest("", b'{"model":"m","input":"Hi"}')).stream(ReplyContext("1", 0))
    sent = encoder.ping()
    encoder.encode([End(Usage())])
    sent += encoder.fail(GatewayError("overloaded", "The store is down."))
    assert events_of(sent.decode())[-1]["type"] == "response.failed"
