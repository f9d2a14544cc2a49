"""A tool loop with reasoning, from every frontend to every chat backend."""

import pytest

from tests.laws import clients, providers
from tests.laws.providers import ANSWER, CITY, SEALS, THOUGHT
from tests.rig.upstream import Reply
from tolka_codecs.seals import wrap

SEALING = list(SEALS)
# How every envelope around a seal begins.
ENVELOPE = wrap(None, "")[:8]
each_client = pytest.mark.parametrize(
    "loop", [clients.chat, clients.responses, clients.anthropic, clients.gemini, clients.ollama]
)


@pytest.fixture(scope="module")
def fake(start_fake_ollama_module):
    return start_fake_ollama_module()


@pytest.fixture(scope="module")
def app(serve_module, fake):
    config = providers.script(fake)
    models = config["models"]
    for issuer, another in zip(SEALING, SEALING[-1:] + SEALING, strict=False):
        models[f"{issuer}-then-another"] = {"targets": [models[name]["targets"] for name in (issuer, another)]}
    return serve_module(config, env={"AWS_EC2_METADATA_DISABLED": "true"})


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("backend", ["ollama", "openai", "azure", *SEALING])
@each_client
def test_a_tool_loop_keeps_its_reasoning_and_its_seal(app, fake, loop, backend, stream):
    assert list(loop(app, backend, stream)) == [(THOUGHT, "get_weather", CITY), ANSWER]
    second = fake.last.body.decode()
    assert second.count("Oslo") == 2
    assert [second.count(seal) for seal in SEALS.values()] == [issuer == backend for issuer in SEALS]


@pytest.mark.parametrize("issuer", SEALING)
@each_client
def test_a_seal_never_reaches_another_issuer(app, fake, loop, issuer):
    turns = loop(app, f"{issuer}-then-another", stream=False)
    next(turns)
    path = fake.last.path
    fake.on(path, Reply({"error": {"message": "No such model."}}, 404))
    try:
        assert next(turns) == ANSWER
    finally:
        fake.on(path, getattr(providers, issuer.removeprefix("openai-")))
    assert fake.last.path != path
    assert not any(trace in fake.last.body.decode() for trace in (SEALS[issuer], ENVELOPE))
