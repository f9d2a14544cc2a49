"""Choosing among the hosts of one provider."""

import itertools
import threading

import pytest

from tests.rig.fake_ollama import done, say
from tests.rig.upstream import Reply
from tests.rig.waiting import eventually
from tests.routing.asking import chat, fleet, last_event, openings, ready
from tolka import create_app
from tolka.engine.affinity import MAX_CONVERSATIONS


@pytest.fixture
def hosts(start_fake_ollama):
    return start_fake_ollama(), start_fake_ollama()


def test_conversations_with_one_system_prompt_spread_out_and_then_stay(serve, hosts):
    app = ready(serve(fleet(*hosts)))
    for turns, openers in enumerate(["abcd", "dcba", "bdac"]):
        for opening in openers:
            chat(app, opening=opening, turns=turns).raise_for_status()
    assert [sorted(openings(host)) for host in hosts] == [list("aaaccc"), list("bbbddd")]


def test_among_equals_the_host_with_the_model_loaded_wins(serve, hosts):
    hosts[1].loaded["fake"] = 4096
    app = ready(serve(fleet(*hosts)))
    chat(app, opening="a"), chat(app, opening="b")
    assert [openings(host) for host in hosts] == [["b"], ["a"]]


def test_a_host_that_would_evict_a_model_in_use_comes_last(serve, hosts, threads):
    hosts[0].add_model("busy")
    app, go_on = ready(serve(fleet(*hosts))), threading.Event()
    chat(app, opening="settled on the first")
    chat(app, opening="settled on the second")
    for host in hosts:
        host.add_model("new")
    hosts[0].on("/api/chat", hosts[0].script(go_on, say("Hi"), done()), hosts[0].script(say("Hi"), done()))
    running = threads.submit(chat, app, opening="settled on the first", turns=1)
    eventually(lambda: len(openings(hosts[0])) == 2)
    chat(app, "new", opening="newcomer")
    go_on.set()
    assert running.result().is_success
    assert "newcomer" in openings(hosts[1])


def test_weights_share_out_conversations(serve, hosts):
    app = ready(serve(fleet({"url": hosts[0].url, "weight": 3}, hosts[1])))
    for opening in "abcdefgh":
        chat(app, opening=opening)
    assert [len(openings(host)) for host in hosts] == [6, 2]


def test_models_are_found_per_host_and_listed_once(serve, hosts):
    hosts[1].add_model("rare")
    app = ready(serve(fleet(*hosts)))
    assert sorted(model.id for model in app.openai.models.list()) == ["fake-embed:latest", "fake:latest", "rare:latest"]
    for opening in "abc":
        chat(app, "rare", opening).raise_for_status()
    assert [len(openings(host)) for host in hosts] == [0, 3]
    hosts[1].add_model("just-pulled")
    assert chat(app, "just-pulled").is_success


def test_a_long_queue_outweighs_affinity(serve, hosts, threads):
    app, go_on = ready(serve(fleet(*hosts))), threading.Event()
    hosts[0].chat(go_on, say("Hi"), done())
    waiting = []
    for count in range(1, 5):
        waiting.append(threads.submit(chat, app))
        eventually(lambda count=count: len(openings(hosts[0])) == count)
    assert chat(app).is_success
    go_on.set()
    assert all(each.result().is_success for each in waiting)
    assert [len(openings(host)) for host in hosts] == [4, 1]


def test_bad_requests_count_against_no_host(serve, hosts):
    app = ready(serve(fleet(*hosts)))
    hosts[0].on("/api/chat", *[Reply({"error": "bad value"}, 400)] * 5, hosts[0].script(say("Hi"), done()))
    assert [chat(app).status_code for _ in range(6)] == [400] * 5 + [200]
    assert [len(openings(host)) for host in hosts] == [6, 0]


def test_a_host_that_answers_probes_but_fails_requests_is_rested(serve, hosts):
    app = ready(serve(fleet(*hosts)))
    hosts[0].on("/api/chat", Reply({"error": "model runner has unexpectedly stopped"}, 500))
    assert all(chat(app, opening=opening).is_success for opening in "abcdefgh")
    assert 3 <= len(openings(hosts[0])) <= 4


def test_probes_load_nothing(serve, hosts):
    ready(serve(fleet(*hosts)))
    paths = {request.path for host in hosts for request in host.requests}
    assert {"/api/tags", "/api/ps"} <= paths <= {"/api/tags", "/api/ps", "/api/show", "/api/version"}


def test_ready_tells_the_truth(serve, hosts):
    providers = {name: {"type": "ollama", "base_url": host.url} for name, host in zip("ab", hosts, strict=True)}
    app = ready(serve({"providers": providers, "models": {"a": "a/fake", "either": ["a/fake", "b/fake"]}}))
    hosts[0].stop()
    eventually(lambda: app.http.get("/ready").json() == {"status": "degraded", "routes": 2, "routes_ready": 1})
    hosts[1].stop()
    eventually(lambda: app.http.get("/ready").status_code == 503)
    assert app.http.get("/health").is_success


def test_replicas_share_affinity_and_spread_together(serve, hosts, valkey):
    config = fleet(*hosts) | {"state": valkey().url}
    one, two = ready(serve(config)), ready(serve(config))
    chat(one, opening="a"), chat(two, opening="b"), chat(two, opening="a", turns=1), chat(one, opening="b", turns=1)
    assert [openings(host) for host in hosts] == [["a", "a"], ["b", "b"]]


def test_killing_a_real_host_under_load_fails_nothing_that_had_not_begun(serve, start_ollama, threads):
    first, second = start_ollama(), start_ollama()
    app, stop, numbers, outcomes = ready(serve(fleet(first, second))), threading.Event(), itertools.count(), []

    def keep_asking(stream):
        while not stop.is_set():
            outcomes.append(chat(app, "puppet-go", f"opening {next(numbers)}", stream=stream))

    workers = [threads.submit(keep_asking, stream) for stream in (False, True, False, True)]
    try:
        eventually(lambda: len(outcomes) > 20 and first.loads and second.loads, 60)
        first.kill()
        before = len(outcomes)
        eventually(lambda: len(outcomes) > before + 20, 60)
        loads = first.loads
        first.start()
        eventually(lambda: first.loaded() or first.loads > loads, 60)
    finally:
        stop.set()
    for worker in workers:
        worker.result()
    assert {response.status_code for response in outcomes} == {200}
    broken = [each for each in outcomes if each.text.startswith("data:") and "error" in last_event(each)]
    assert all('"content":"Hello"' in response.text for response in broken)


async def test_the_table_of_conversations_is_bounded_and_keeps_hosts_even():
    hosts = {"type": "ollama", "base_url": [f"127.0.0.1:{port}" for port in (1, 2, 3)]}
    pool = create_app({"providers": {"fleet": hosts}, "models": {"*": "fleet/*"}}).engine.fleet.pools["fleet"]
    chosen = [await pool.choose("m", conversation, ()) for conversation in range(MAX_CONVERSATIONS + 2000)]
    counts = [host.conversations for host in pool.hosts]
    assert MAX_CONVERSATIONS * 0.9 < sum(counts) <= MAX_CONVERSATIONS
    assert max(counts) - min(counts) <= 1
    assert await pool.choose("m", len(chosen) - 2, ()) is chosen[-2]
