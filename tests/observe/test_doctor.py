import pytest
import typer

from tests.rig.gateway import write_config
from tests.rig.upstream import Reply
from tolka.cli import app


@pytest.fixture
def doctor(tolka, tmp_path):
    def run(providers, models, *args, **sections):
        path = write_config(tmp_path / "config.yaml", {"providers": providers, "models": models, **sections})
        result = tolka("doctor", "--config", path, *args)
        assert not result.stderr
        return result.returncode, result.stdout

    return run


def local(*hosts, **settings):
    return {"local": {"type": "ollama", "base_url": [host.url for host in hosts], **settings}}


def test_a_real_ollama_is_found_healthy_and_answers(doctor, ollama):
    status, said = doctor(local(ollama), {"chat": "local/smol", "vectors": "local/minilm"}, "--ask")
    assert status == 0, said
    assert f"ok    local ({ollama.url}): Ollama 0." in said
    assert "vectors -> local/minilm: embedding" in said and "answered" in said


def test_a_missing_model_comes_with_the_command_that_pulls_it(doctor, fake_ollama):
    status, said = doctor(local(fake_ollama), {"coder": "local/qwen3:8b", "*": "local/*"})
    assert status == 1
    assert "FAIL  coder -> local/qwen3:8b" in said and f"OLLAMA_HOST={fake_ollama.url} ollama pull qwen3:8b" in said
    assert "* -> local/*: matches 2 " in said
    assert not fake_ollama.received("/api/chat")


def test_small_windows_and_a_host_without_the_model_only_warn(doctor, start_fake_ollama):
    first, second = start_fake_ollama(), start_fake_ollama()
    first.add_model("tiny", context_length=2048)
    status, said = doctor(local(first, second, max_context=8192), {"a": "local/tiny", "b": "local/fake"})
    assert status == 0, said
    assert "window of 2,048 tokens is too small" in said and "Raise providers.local.max_context" in said
    assert f"warn  a -> local/tiny on {second.url}: Ollama does not have" in said


def test_each_broken_provider_is_named_with_its_remedy(doctor, fake_ollama, upstream, free_port):
    fake_ollama.version = "0.9.0"
    upstream.on("/v1/models", Reply({"error": {"message": "wrong key sk-secret-123456\x1b[2J"}}, 401))
    providers = local(fake_ollama, free_port()) | {
        "cloud": {"type": "openai", "base_url": f"{upstream.url}/v1", "api_key": "sk-secret-123456"}
    }
    status, said = doctor(
        providers, {"a": "local/fake", "b": "cloud/gpt"}, state=f"redis://127.0.0.1:{free_port().number}"
    )
    assert status == 1
    assert "Upgrade to 0.12.6" in said and "ollama serve" in said and "credentials of providers.cloud" in said
    assert "sk-secret" not in said and "\x1b" not in said
    assert said.endswith("0 ok, 0 to consider, 6 to mend.\n")


def test_without_a_list_of_models_only_asking_proves_a_route(doctor, upstream):
    upstream.on("/v1/models", {"data": []})
    upstream.on("/v1/chat/completions", Reply({"error": {"message": "wrong key"}}, 401))
    settings = {"cloud": {"type": "openai", "base_url": f"{upstream.url}/v1"}}, {"a": "cloud/gpt"}
    status, said = doctor(*settings)
    assert status == 0 and "Try them with --ask" in said
    status, said = doctor(*settings, "--ask")
    assert status == 1 and "FAIL  a -> cloud/gpt: The provider refused" in said


def test_only_routes_that_mix_embedding_models_are_flagged(doctor, fake_ollama):
    fake_ollama.add_model("other-vectors", capabilities=["embedding"])
    fake_ollama.add_model("other-chat")
    pair = ["local/fake-embed", "local/other-vectors"]
    models = {
        "mixed": pair,
        "copies": {"targets": pair, "same_model": True},
        "chat": ["local/fake", "local/other-chat"],
    }
    status, said = doctor(local(fake_ollama), models)
    assert status == 1
    assert [line.split()[1] for line in said.splitlines() if "FAIL" in line] == ["mixed:"]


def test_every_command_and_option_has_help():
    def undocumented(command):
        yield from [command.name] if not command.help else []
        yield from (f"{command.name} {each.name}" for each in command.params if not getattr(each, "help", None))
        for child in getattr(command, "commands", {}).values():
            yield from undocumented(child)

    assert list(undocumented(typer.main.get_command(app))) == []


def test_asking_proves_a_key_that_may_not_list(doctor, upstream):
    upstream.on("/v1/models", Reply({"error": {"message": "missing scope"}}, 403))
    upstream.on("/v1/chat/completions", {"choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}]})
    status, said = doctor({"cloud": {"type": "openai", "base_url": f"{upstream.url}/v1"}}, {"a": "cloud/gpt"}, "--ask")
    assert status == 0 and "answered" in said, said


def test_each_cloud_is_tried_in_its_own_dialect(doctor, upstream):
    def cloud(kind, **more):
        return {kind: {"type": kind, "base_url": f"{upstream.url}/{kind}", "api_key": "dummy-key", **more}}

    providers = cloud("gemini") | cloud("cohere") | cloud("voyage") | cloud("bedrock", region="us-east-1")
    targets = "gemini/gemini-2.5-flash", "cohere/rerank-v3.5", "voyage/voyage-3.5", "bedrock/amazon.nova-lite-v1:0"
    models = {target.partition("/")[0]: target for target in targets}
    upstream.on("*", Reply({"message": "wrong key dummy-key", "error": {"message": "wrong key dummy-key"}}, 401))
    status, said = doctor(providers, models, "--ask")
    assert status == 1 and "dummy-key" not in said
    assert [line.split()[1] for line in said.splitlines() if "FAIL" in line and "->" in line] == list(models), said

    upstream.on("*/models", {"models": []})
    upstream.on("*/foundation-models", {"modelSummaries": []})
    upstream.on("*/inference-profiles", {"inferenceProfileSummaries": []})
    upstream.on("*:generateContent", {"candidates": [{"content": {"parts": [{"text": "OK"}]}, "finishReason": "STOP"}]})
    upstream.on("*/rerank", {"results": [{"index": 0, "relevance_score": 1}]})
    upstream.on("*/embeddings", {"data": [{"index": 0, "embedding": "AACAPw=="}], "usage": {"total_tokens": 1}})
    message = {"role": "assistant", "content": [{"text": "OK"}]}
    upstream.on("*/converse", {"output": {"message": message}, "stopReason": "end_turn"})
    status, said = doctor(providers, models, "--ask")
    assert status == 0 and said.count("answered") == 4, said
