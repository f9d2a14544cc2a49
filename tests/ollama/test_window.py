"""The window sizes itself, on a real Ollama. A puppet's prompt costs a token a byte, and `[user]` six more."""

import random
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.rig.waiting import eventually

RUNNERS = ["puppet", "puppet-go"]


@pytest.fixture(scope="module")
def shared_host(start_ollama_module):
    return start_ollama_module()


@pytest.fixture
def host(shared_host):
    shared_host.unload()
    return shared_host


def ask(app, model, size=2, cue="", **fields):
    messages = [{"role": "user", "content": "x" * size + cue}]
    return app.openai.chat.completions.with_raw_response.create(model=model, messages=messages, **fields)


def prompt_tokens(app, model, size=2):
    return ask(app, model, size).parse().usage.prompt_tokens


def reach(app, model):
    return app.http.get(f"/v1/models/{model}").json()["context_length"]


@pytest.mark.parametrize("model", RUNNERS)
def test_grows_for_a_long_prompt_and_refuses_one_past_the_cap(serve, config, host, model):
    app = serve(config(host, max_context=8192))
    ask(app, model)
    assert host.loaded() == {model: 4096}
    assert prompt_tokens(app, model, 5000) == 5006
    loads = host.loads
    ask(app, model)
    with pytest.raises(openai.BadRequestError, match=r"tokens > 8192 maximum.*max_context") as refusal:
        ask(app, model, 9000, stream=True)
    assert refusal.value.code == "context_length_exceeded"
    assert (host.loaded(), host.loads, reach(app, model)) == ({model: 8192}, loads, 8192)


def test_concurrent_prompts_of_mixed_sizes_cause_few_loads_and_none_is_cut(serve, config, host):
    app = serve(config(host))
    sizes = [10, 300, 900, 2000] * 5 + [4200, 5000, 8300, 9000]
    random.Random(1).shuffle(sizes)
    loads = host.loads
    with ThreadPoolExecutor(24) as pool:
        counted = list(pool.map(lambda size: prompt_tokens(app, "puppet-go", size), sizes))
    assert counted == [size + 6 for size in sizes]
    assert host.loads - loads <= 4


def test_names_that_share_weights_share_a_window_which_outlives_a_reload(serve, config, host):
    app = serve(config(host, {"wide": {"targets": "local/puppet", "options": {"num_ctx": 6000}}}))
    ask(app, "wide")
    loads = host.loads
    app.configure(config(host, {"new": "local/puppet-plain"}, idle_seconds=99))
    eventually(lambda: app.http.get("/v1/models/new").is_success)
    ask(app, "new")
    assert (host.loaded(), host.loads) == ({"puppet": 6000}, loads)


def test_a_route_sets_a_window_past_the_cap_and_keep_alive(serve, config, host):
    options = {"num_ctx": 16384, "keep_alive": -1}
    app = serve(config(host, {"wide": {"targets": "local/puppet", "options": options}}, max_context=8192))
    assert (reach(app, "wide"), reach(app, "puppet")) == (16384, 8192)
    ask(app, "wide")
    (running,) = host.call("/api/ps")["models"]
    assert running["context_length"] == 16384
    assert running["expires_at"] > "2200"


def test_the_listed_window_is_the_reachable_one(serve, config, host):
    app = serve(config(host, max_context=65536))
    listed = {model["id"]: model for model in app.http.get("/v1/models").json()["data"]}
    assert listed["puppet:latest"]["context_length"] == 32768
    assert listed["puppet-long:latest"]["context_length"] == 65536
    assert listed["puppet:latest"]["capabilities"] == ["completion", "tools", "thinking"]


def test_a_larger_window_that_is_loaded_is_kept_until_the_model_leaves(serve, config, host):
    host.call("/api/generate", {"model": "puppet", "options": {"num_ctx": 12000}})
    app, loads = serve(config(host, max_context=8192)), host.loads
    assert reach(app, "puppet") == 12000
    ask(app, "puppet-plain")
    assert host.loads == loads
    host.unload()
    eventually(lambda: (ask(app, "puppet") and host.loaded() == {"puppet": 4096}) or host.unload())


def test_a_larger_default_is_kept_when_the_first_prompt_is_long(serve, config, start_ollama):
    host = start_ollama(env={"OLLAMA_CONTEXT_LENGTH": 20000})
    app = serve(config(host, max_context=8192))
    ask(app, "puppet-go", 10000, max_tokens=2000)
    assert (host.loaded(), host.loads, reach(app, "puppet-go")) == ({"puppet-go": 20000}, 1, 20000)


@pytest.mark.parametrize("model", RUNNERS)
def test_a_reply_that_fills_the_window_is_redone_or_reported(serve, config, host, model):
    app = serve(config(host, {"small": {"targets": f"local/{model}", "options": {"num_ctx": 256}}}, max_context=1024))
    limited = ask(app, "small", cue="@loop", max_tokens=150)
    assert limited.parse().choices[0].finish_reason == "length"
    assert ("x-tolka-notes" in limited.headers, host.loaded()) == (False, {model: 256})

    last = list(ask(app, "small", cue="@loop", stream=True).parse())[-1]
    assert last.choices[0].finish_reason == "length"
    assert [note["path"] for note in last.x_tolka["notes"]] == ["context_window"]
    ask(app, "small")
    assert host.loaded() == {model: 512}

    redone = ask(app, "small", cue="@loop", max_tokens=700)
    assert (redone.parse().usage.completion_tokens, host.loaded()) == (700, {model: 1024})


def test_a_larger_target_takes_over_from_a_full_one(serve, config, host):
    app = serve(config(host, {"both": ["local/puppet", "fake/big"]}, max_context=4096))
    assert ask(app, "both", 5000).headers["x-tolka-target"] == "fake/big"


def test_penalties_are_noted_only_where_the_runner_ignores_them(serve, config, host):
    app = serve(config(host))
    notes = [ask(app, model, frequency_penalty=0.5).headers.get("x-tolka-notes") for model in RUNNERS]
    assert notes == [None, "frequency_penalty=dropped"]
